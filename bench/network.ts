import { ROUND_TRIP_MS } from "./delaying-proxy.ts";
import { whole } from "./jobs.ts";
import { bash, farHttps, ms, race, table, times, tool } from "./rig.ts";

const tls = { caFile: "ca.pem" };
const CURL = "curl -fsS --cacert ca.pem";

const eachOf = (count) => ({
	url: `${farHttps}/items/{{item}}`,
	each: Array.from({ length: count }, (_, n) => `${n + 1}`),
	tls,
});
const loop = (count, command) => () => bash(`for n in {1..${count}}; do ${CURL} ${command} || exit; done`);

/** Jobs over https at a distance, where a handshake costs more than all the work on either side. */
export async function network() {
	const title = `Jobs over https, with a round trip of ${ROUND_TRIP_MS} ms`;
	const row = table(title, "Job", "Tool, ms", "curl, ms", "Speed against curl", "Target");
	const show = (job, [ours, curl], target) => row(job, ms(ours), ms(curl), times(curl / ours), `${target}x`);

	const [reads, looped, parallel] = await race(
		[
			() => whole(eachOf(100), 100),
			loop(100, `${farHttps}/items/$n`),
			() => bash(`${CURL} --parallel --parallel-max 6 '${farHttps}/items/[1-100]'`),
		],
		3,
	);
	show("`each` of 100 reads, against a loop", [reads, looped], 10);
	show("The same, against `curl --parallel --parallel-max 6`", [reads, parallel], 0.8);

	const writes = () => whole({ ...eachOf(30), body: { type: "text", value: "x" } }, 30);
	show("`each` of 30 writes, against a loop", await race([writes, loop(30, `-d x ${farHttps}/items/$n`)], 3), 2.5);

	const [first, ...chain] = [1, 2, 3, 4, 5, 6].map((id) => ({ url: `${farHttps}/items/${id}`, tls }));
	const chained = () => whole({ ...first, chain }, 6);
	show("A `chain` of six reads, against six curls", await race([chained, loop(6, `${farHttps}/items/$n`)], 7), 2);

	const paged = async () => {
		const list = { url: `${farHttps}/pages/30`, tls, pages: { max: 30 }, response: { jq: "length" } };
		if ((await tool(list)).structuredContent.pages !== 30) throw new Error("Not all of 30 pages came");
	};
	show("30 pages, against 30 curls", await race([paged, loop(30, `-o out ${farHttps}/pages/30/$n`)], 3), 2.5);
}
