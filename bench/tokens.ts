import { rmSync } from "node:fs";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { tool as definition } from "../test/support/tool.ts";
import { bash, http, https, table, tool } from "./rig.ts";

const textOf = (outcome) => outcome.content?.[0].text ?? outcome.message;

/** The tokens that the model writes and reads. A step may be a function of the result before it. */
async function cost(steps, call, argumentsOf) {
	let total = 0;
	let previous = "";
	for (const step of [steps].flat()) {
		const args = typeof step === "function" ? step(JSON.parse(previous)) : step;
		const outcome = await call(args).catch((error) => error);
		if (outcome.details?.fullOutputPath) rmSync(outcome.details.fullOutputPath);
		previous = textOf(outcome);
		total += countTokens(JSON.stringify(argumentsOf(args))) + countTokens(previous);
	}
	return total;
}

export async function tokens() {
	const row = table("Tokens (o200k), call and result", "Job", "Tool", "Plain curl", "curl with the best pipeline");
	const [one, list, page] = [`${http}/json/1`, `${http}/json/14000`, `${http}/html/70`];
	const jq = ".[7] | {id, name, email}";
	const post = `-H 'Content-Type: application/json' -d '{"name":"Ada"}' ${one}`;
	const jobs = [
		["GET a small JSON object", { url: one }, `curl -s ${one}`, `curl -s ${one}`],
		[
			"POST JSON and see the status",
			{ url: one, body: { type: "json", value: { name: "Ada" } } },
			`curl -si ${post}`,
			`curl -s -w '%{http_code}' ${post}`,
		],
		[
			"See why a call gets 404",
			{ url: `${http}/missing` },
			`curl -si ${http}/missing`,
			`curl -s -w '%{http_code}' ${http}/missing`,
		],
		["Read 14 KB of JSON whole", { url: `${http}/json/100` }, `curl -s ${http}/json/100`, `curl -s ${http}/json/100`],
		[
			"Read the same JSON, indented",
			{ url: `${http}/indented/100` },
			`curl -s ${http}/indented/100`,
			`curl -s ${http}/indented/100 | jq -c .`,
		],
		[
			"Three fields of 2 MB, shape known",
			{ url: list, response: { jq } },
			`curl -s ${list}`,
			`curl -s ${list} | jq -c '${jq}'`,
		],
		[
			"Three fields of 2 MB, shape unknown",
			[{ url: list }, ({ body }) => ({ url: `file://${body.path}`, response: { jq } })],
			`curl -s ${list}`,
			[`curl -s -o list ${list}; head -c 300 list`, `jq -c '${jq}' list`],
		],
		[
			"Read a 40 KB page (the pipeline loses links and tables)",
			{ url: page, response: { mode: "markdown" } },
			`curl -s ${page}`,
			`curl -s ${page} | sed 's/<[^>]*>//g'`,
		],
		[
			"Find a fact in a 700 KB page",
			{ url: `${http}/html/1200`, response: { mode: "markdown", find: "limit \\| 777 " } },
			`curl -s ${http}/html/1200`,
			`curl -s ${http}/html/1200 | sed 's/<[^>]*>/ /g' | grep -B3 'limit  *777 '`,
		],
		[
			"Three events of an endless stream",
			{ url: `${http}/events`, response: { maxEvents: 3 } },
			`curl -sN -m 2 ${http}/events`,
			`curl -sN ${http}/events | head -n 6`,
		],
		[
			"Fetch a 22 KB image (text only; curl then needs `read`)",
			{ url: `${http}/png/150` },
			`curl -s ${http}/png/150 | base64`,
			`curl -s -o a.png ${http}/png/150`,
		],
		[
			"Download and hash a file",
			{ url: `${http}/bytes/99999`, download: { path: "file" } },
			`curl -o a ${http}/bytes/99999; sha256sum a`,
			`curl -fsS -o a ${http}/bytes/99999 && sha256sum a`,
		],
		["Find why a certificate fails", { url: https }, `curl -v ${https}`, `curl -sS ${https} 2>&1 | head -n 1`],
	];
	for (const [title, args, ...commands] of jobs) {
		const theirs = [];
		for (const steps of commands) theirs.push(await cost(steps, bash, (command) => ({ command })));
		row(title, await cost(args, tool, (given) => given), ...theirs);
	}
	const { parameters, description, promptSnippet, promptGuidelines } = definition;
	const standing = [JSON.stringify(parameters), description, promptSnippet, ...promptGuidelines].join("\n");
	console.log(
		`\nThe schema and prompt add ${countTokens(standing)} tokens (${Buffer.byteLength(standing)} bytes) to every turn.`,
	);
}
