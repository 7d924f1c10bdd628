import { randomBytes } from "node:crypto";
import { appendFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createSecureContext } from "node:tls";
import { initTheme } from "@mariozechner/pi-coding-agent";
import { Agent } from "undici";
import { tool as definition } from "../test/support/tool.ts";
import { bash, ca, comparison, cwd, http, https, ms, race, table, times, tool } from "./rig.ts";

const LARGE = 512 << 20;
const secureContext = createSecureContext({ ca });

const clear = () => rmSync(join(cwd, "out"), { force: true });

/** The least that undici can do for one call: a fresh Agent, `dispatch`, and a cached SecureContext. */
async function floor(origin, path) {
	const agent = new Agent({ connect: { secureContext }, allowH2: false });
	const chunks = [];
	await new Promise((resolve, reject) => {
		const handler = {
			onRequestStart() {},
			onResponseStart() {},
			onResponseData: (_, chunk) => chunks.push(chunk),
			onResponseEnd: resolve,
			onResponseError: (_, error) => reject(error),
		};
		agent.dispatch({ origin, path, method: "GET" }, handler);
	});
	agent.destroy();
	return Buffer.concat(chunks).toString();
}

export async function small() {
	const row = table(
		"Small GET",
		"Scheme",
		"Tool, ms",
		"curl, ms",
		"Floor, ms",
		"Speed against curl",
		"Time against the floor",
	);
	for (const origin of [http, https]) {
		const [tls, flag] = origin === https ? [{ caFile: "ca.pem" }, "--cacert ca.pem"] : [undefined, ""];
		const url = `${origin}/json/1`;
		// The pause lets each contender's clean-up, and the server's, finish before the next is timed.
		const [ours, curl, bare] = await race(
			[() => tool({ url, tls }), () => bash(`curl -sS ${flag} ${url}`), () => floor(origin, "/json/1")],
			600,
			() => sleep(2),
		);
		row(new URL(url).protocol.slice(0, -1), ms(ours), ms(curl), ms(bare), times(curl / ours), times(ours / bare));
	}
}

export async function transfers() {
	const row = table("512 MiB", "Job", "Tool, ms", "curl, ms", "Speed against curl");
	const url = `${http}/bytes/${LARGE}`;
	const [ours, hashed, plain] = await race(
		[
			() => tool({ url, download: { path: "out" } }),
			() => bash(`curl -sS -o out ${url} && sha256sum out`),
			() => bash(`curl -sS -o out ${url}`),
		],
		7,
		clear,
	);
	clear();
	row("Download with SHA-256, against `curl -o` and `sha256sum`", ms(ours), ms(hashed), times(hashed / ours));
	row("The same, against `curl -o` alone", ms(ours), ms(plain), times(plain / ours));

	for (let written = 0; written < LARGE; written += 16 << 20) appendFileSync(join(cwd, "large"), randomBytes(16 << 20));
	await bash("sync");
	const content = { type: "file", path: "large" };
	for (const [title, body, flag] of [
		["File upload, against `curl -T`", content, "-T large"],
		["Multipart upload, against `curl -F`", { type: "multipart", parts: [{ name: "f", content }] }, "-F f=@large"],
	]) {
		const [ours, curl] = await race(
			[() => tool({ url: `${http}/json/1`, body }), () => bash(`curl -sS ${flag} ${http}/json/1`)],
			9,
		);
		row(title, ms(ours), ms(curl), times(curl / ours));
	}
	rmSync(join(cwd, "large"));
}

function featureJobs() {
	const one = `${http}/json/1`;
	process.env.BENCH_TOKEN = randomBytes(20).toString("hex");
	const both = (sizes, job) => sizes.map((size) => job(size));
	const megabytes = (count) => (count < 1000 ? `${Math.round(count * 0.145)} KB` : `${Math.round(count / 7000)} MB`);
	return [
		...both([2, 20], (hops) => [
			`${hops} redirects, https`,
			{ url: `${https}/redirect/${hops}`, tls: { caFile: "ca.pem" } },
			`curl -sSL --cacert ca.pem ${https}/redirect/${hops}`,
		]),
		...both([10, 3000], (count) => {
			const lines = Array.from(
				{ length: count },
				(_, n) =>
					`${n % 100 ? `site${n % 300}.test` : "127.0.0.1"}\tFALSE\t/\tFALSE\t0\tname${n}\t${randomBytes(16).toString("hex")}\n`,
			);
			for (const owner of ["ours", "curl"]) writeFileSync(join(cwd, `${owner}${count}`), lines.join(""));
			return [
				`A jar of ${count} cookies, read and written`,
				{ url: one, cookies: { file: `ours${count}`, jarPath: `ours${count}` } },
				`curl -sS -b curl${count} -c curl${count} ${one}`,
			];
		}),
		...both([3, 1000], (count) => {
			const names = Array.from({ length: count }, (_, n) => `p${n}`);
			for (const name of names) writeFileSync(join(cwd, name), randomBytes(1000));
			const parts = names.map((name) => ({ name, content: { type: "file", path: name } }));
			return [
				`${count} multipart files`,
				{ url: one, body: { type: "multipart", parts } },
				`curl -sS ${names.map((name) => `-F ${name}=@${name}`).join(" ")} ${one}`,
			];
		}),
		...["gzip", "deflate", "br", "zstd"].flatMap((coding) =>
			both([100, 140_000], (count) => {
				const url = `${http}/json/${count}/${coding}`;
				if (count < 1000) return [`${coding}, ${megabytes(count)}, read`, { url }, `curl -sS --compressed ${url}`];
				return [
					`${coding}, ${megabytes(count)}, saved`,
					{ url, download: { path: "out" }, transfer: { decompress: true } },
					`curl -sS --compressed -o out ${url}`,
				];
			}),
		),
		...both([14_000, 140_000], (count) => [
			`${megabytes(count)} of JSON, saved with its shape`,
			{ url: `${http}/json/${count}` },
			`curl -sS ${http}/json/${count}`,
		]),
		...both([100, 14_000, 140_000], (count) => [
			`jq on ${megabytes(count)}`,
			{ url: `${http}/json/${count}`, response: { jq: ".[7] | {id, name}" } },
			`curl -sS ${http}/json/${count} | jq -c '.[7] | {id, name}'`,
		]),
		...both([100, 1700, 17_000], (count) => [
			`Markdown of ${count < 1000 ? "60 KB" : `${count / 1700} MB`}, against raw HTML`,
			{ url: `${http}/html/${count}`, response: { mode: "markdown" } },
			`curl -sS ${http}/html/${count}`,
		]),
		...both([1000, 160_000], (lines) => [
			`find in ${lines < 2000 ? "60 KB" : "10 MB"}, against grep`,
			{ url: `${http}/log/${lines}`, response: { find: "file 777 " } },
			`curl -sS ${http}/log/${lines} | grep -Ein -C2 'file 777 '`,
		]),
		...both([2, 300], (count) => [
			`A PDF of ${count} pages, against pdftotext`,
			{ url: `${http}/pdf/${count}`, response: { mode: "markdown" } },
			`curl -sS ${http}/pdf/${count} | pdftotext - -`,
		]),
		...both([100, 17_000], (count) => [
			`A secret, redacted from ${count < 1000 ? "60 KB" : "10 MB"}, against none`,
			{
				url: `${http}/html/${count}`,
				auth: { type: "bearer", token: "{{t}}" },
				secrets: [{ name: "t", env: "BENCH_TOKEN" }],
			},
			`curl -sS -H "Authorization: Bearer $BENCH_TOKEN" ${http}/html/${count}`,
		]),
	];
}

export async function features() {
	const compare = comparison("Features");
	for (const [title, args, command] of featureJobs()) {
		// Pi's bash tool leaves long output in a temp file.
		const curl = async () =>
			rmSync((await bash(command)).details?.fullOutputPath ?? join(cwd, "none"), { force: true });
		await compare(title, () => tool(args), curl, / MB/.test(title) ? 7 : 41);
		rmSync(join(cwd, ".pi-http-results"), { recursive: true, force: true });
	}
	const atOnce = (call) => () => Promise.all(Array.from({ length: 64 }, call));
	await compare(
		"64 calls at once",
		atOnce(() => tool({ url: `${http}/json/1` })),
		atOnce(() => bash(`curl -sS ${http}/json/1`)),
		11,
	);
}

export async function rendering() {
	const row = table("Drawing a result at 120 columns", "Body", "Collapsed, ms", "Expanded, ms");
	initTheme("dark");
	const theme = { fg: (_colour, text) => `\x1b[37m${text}\x1b[39m`, bold: (text) => text };
	for (const count of [1, 270]) {
		const result = await tool({ url: `${http}/json/${count}` });
		const draw = (expanded) => () => definition.renderResult(result, { expanded }, theme, {}).render(120);
		row(`${result.details.body.bytes} bytes of JSON`, ...(await race([draw(false), draw(true)], 31)).map(ms));
	}
}
