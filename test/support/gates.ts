// For tests of order: a server holds one answer back, and the test sees what else arrives meanwhile.
import { setTimeout as sleep } from "node:timers/promises";
import { replyJson, startServer } from "../../test-server.ts";
import { call } from "./harness.ts";

/** A handler awaits `pass`. The test learns of that from `arrived`, and lets the handler go on with `release`. */
export function newGate() {
	const [arrival, opening] = [Promise.withResolvers(), Promise.withResolvers()];
	function pass() {
		arrival.resolve();
		return opening.promise;
	}
	return { pass, arrived: arrival.promise, release: opening.resolve };
}

/**
 * Answers a path with its handler in `routes`, or else with its own name and any `pad` bytes that the query asks for.
 * A path of three digits gets that status, and /lost no answer. `hold` puts a gate before a path.
 */
export async function startApi(ownRoutes = {}) {
	const routes = { "/lost": ({ socket }) => socket.destroy(), ...ownRoutes };
	const server = await startServer((request, response) => {
		const { pathname: path, searchParams } = new URL(request.url, server.url);
		const pad = "x".repeat(Number(searchParams.get("pad"))) || undefined;
		(routes[path] ?? replyJson({ path, pad }, {}, Number(/^\/(\d{3})$/.exec(path)?.[1] ?? 200)))(request, response);
	});
	function hold(path) {
		const gate = newGate();
		routes[path] = (request, response) => gate.pass().then(() => replyJson({ path })(request, response));
		return gate;
	}
	const sentTo = (path) => server.requests.findLast(({ url }) => url === path);
	return Object.assign(server, { routes, hold, sentTo });
}

/** Nothing shows that a call is waiting, so it gets the time of a whole call with a filter, and more, to jump the queue. */
export async function chanceToOvertake() {
	await call({ url: (await startServer()).url, response: { jq: "." } });
	await sleep(50);
}

/** The paths that reach the servers while the gate holds. It then opens, and the running calls end. */
export async function pathsWhileHeld(gate, running, ...servers) {
	await Promise.race([gate.arrived, running]);
	await chanceToOvertake();
	const paths = servers.flatMap((server) => server.paths());
	gate.release();
	await running;
	return paths;
}
