import net from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { listen } from "../test-server.ts";

export const ROUND_TRIP_MS = 40;

/** Passes on bytes and the close in their order, each half a round trip after it came, or after `notBefore`. */
function relay(from, to, notBefore) {
	let last = Promise.resolve();
	const later = (act) => {
		const arrival = sleep(Math.max(0, notBefore - performance.now()) + ROUND_TRIP_MS / 2);
		last = Promise.all([last, arrival]).then(act);
	};
	from.on("data", (chunk) => later(() => to.write(chunk)));
	from.on("end", () => later(() => to.end()));
	from.on("error", () => later(() => to.destroy()));
}

/** Puts an https server on loopback a round trip away. */
export function startDelayingProxy(port) {
	const options = { noDelay: true, allowHalfOpen: true };
	const server = net.createServer(options, (client) => {
		const target = net.connect({ ...options, host: "127.0.0.1", port });
		// The kernel accepts at once, so the round trip of TCP's handshake is added to the client's first bytes.
		relay(client, target, performance.now() + ROUND_TRIP_MS);
		relay(target, client, 0);
	});
	return listen(server, { scheme: "https" });
}
