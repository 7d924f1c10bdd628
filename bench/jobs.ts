import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../test/support/pi.ts";
import { userTable } from "../test/support/samples.ts";
import { scratchFolder } from "../test/support/scratch.ts";
import { bash, comparison, cwd, http, ms, race, table, times, tool } from "./rig.ts";

const eachOf = (count) => ({
	url: `${http}/items/{{item}}`,
	each: Array.from({ length: count }, (_, n) => `${n + 1}`),
});

/** A job that fails is a result like any other, and would be timed as a quick one. */
export async function whole(args, count) {
	const { results } = (await tool(args)).structuredContent;
	if (results.filter(({ status }) => status === 200).length !== count) throw new Error(`Not all of ${count} succeeded`);
}

async function inOneCall(compare) {
	for (const count of [100, 1000]) {
		const rounds = count > 100 ? 3 : 7;
		const ours = () => whole(eachOf(count), count);
		const flags = "-sS -w ' %{http_code} %{time_total}\\n'";
		await compare(
			`\`each\` over ${count} URLs, against a loop`,
			ours,
			() => bash(`for n in {1..${count}}; do curl ${flags} ${http}/items/$n; done`),
			rounds,
		);
		await compare(
			"The same, against one curl with a range",
			ours,
			() => bash(`curl ${flags} '${http}/items/[1-${count}]'`),
			rounds,
		);
	}

	const step = (id) => ({ url: `${http}/items/${id}`, response: { jq: ".next" } });
	await compare(
		"A `chain` of five dependent calls with jq",
		() => whole({ ...step(1), chain: [1, 2, 3, 4].map((number) => step(`{{${number}}}`)) }, 5),
		() => bash(`id=1; for n in {1..5}; do id=$(curl -sS ${http}/items/$id | jq .next); done; echo $id`),
		41,
	);
}

/** The peak memory of a call above idle, in a process of its own. */
function memoryOf(args) {
	const script = join(ROOT, "test/support/call-alone.ts");
	const printed = execFileSync(process.execPath, ["--no-warnings", script], { cwd, input: JSON.stringify(args) });
	const { error, addedMiB } = JSON.parse(printed);
	return error?.message ?? `${addedMiB.toFixed(0)} MiB`;
}

function memoryOfEach() {
	const row = table("Peak memory of `each` above idle", "Job", "100 items", "1000 items");
	for (const [title, fields] of [
		["Small replies", {}],
		["jq on 14 KB", { url: `${http}/json/100`, response: { jq: "length" } }],
		["40 KB, unfiltered", { url: `${http}/json/270` }],
	])
		row(title, ...[100, 1000].map((count) => memoryOf({ ...eachOf(count), ...fields })));
}

/** Jobs of several requests, against the loops and pipelines that do them in a shell. */
export async function jobs() {
	const compare = comparison("Jobs of several requests");
	const one = `${http}/json/1`;

	const project = { cwd: scratchFolder() };
	const logIn = (name) => ({ url: `${http}/login`, session: "api", secrets: [{ name, capture: ".token" }] });
	await compare(
		"Log in, and keep the token and the cookie",
		() => tool(logIn("token"), project),
		() => bash(`curl -sS -c jar ${http}/login | jq -r .token > token`),
		41,
	);
	for (let count = 1; count < 100; count++) await tool({ ...logIn(`token${count}`), session: undefined }, project);
	await tool({ url: one, session: "api", auth: { type: "bearer", token: "{{token}}" } }, project);
	await compare(
		"A small GET in a session, with 100 captures in the project",
		() => tool({ url: "/json/1", session: "api" }, project),
		() => bash(`curl -sS -b jar -H "Authorization: Bearer $(<token)" ${one}`),
		301,
	);

	const response = { jq: "[.[].items[] | select(.active)] | length" };
	for (const count of [50, 500]) {
		const url = `${http}/pages/${count}`;
		const loop = `next=/pages/${count}; while [ $next != null ]; do curl -sS ${http}$next | tee -a out > page; next=$(jq -r .next page); done; jq -s '${response.jq}' out`;
		for (const [how, next] of [
			["Link header", undefined],
			["`pages.next`", ".next"],
		])
			await compare(
				`${count} pages by ${how}, filtered`,
				() => tool({ url, pages: { max: 1000, next }, response }),
				() => bash(loop),
				count > 50 ? 1 : 7,
			);
	}

	await inOneCall(compare);

	const late = () => `${http}/ready/400/${Math.random()}`;
	await compare(
		"Wait for a server that is ready after 400 ms, against `sleep 1` in a loop",
		() => tool({ url: late(), poll: { until: "$status == 200" } }),
		() => bash(`until curl -sf ${late()}; do sleep 1; done`),
		3,
	);

	writeFileSync(join(cwd, "upload"), randomBytes(100 << 20));
	const hashHeader = `-H "x-amz-content-sha256: $(sha256sum upload | cut -c-64)"`;
	for (const [title, auth, url, flags, uploadFlags] of [
		["Digest", { type: "digest" }, `${http}/digest/1`, "--digest", ""],
		["AWS", { type: "aws", region: "r", service: "s3" }, one, "--aws-sigv4 aws:amz:r:s3", hashHeader],
	]) {
		const args = { url, auth: { ...auth, username: "user", password: "password" } };
		const command = `curl -sS -u user:password ${flags} ${url}`;
		await compare(
			`${title}, a small GET`,
			() => tool(args),
			() => bash(command),
			41,
		);
		const upload = { ...args, method: "PUT", body: { type: "file", path: "upload" } };
		await compare(
			`${title}, a 100 MiB upload`,
			() => tool(upload),
			() => bash(`${command} ${uploadFlags} -T upload`),
			5,
		);
	}

	memoryOfEach();
}

/** Each job on a table has two sizes, so that its growth can be seen. */
export async function csv() {
	const row = table("CSV", "Job", "Tool, ms", "Shell, ms", "Speed against the shell", "Tool's peak memory above idle");
	async function compare(title, args, hasWorked, command) {
		const ours = async () => {
			const { structuredContent, content } = await tool(args);
			if (!hasWorked(structuredContent)) throw new Error(`${title}: ${content[0].text.slice(0, 400)}`);
		};
		const [toolMs, shellMs] = await race([ours, () => bash(command)], 3);
		row(title, ms(toolMs), ms(shellMs), times(shellMs / toolMs), memoryOf(args));
	}

	for (const count of [100, 1000]) {
		writeFileSync(join(cwd, "users.csv"), userTable(count));
		const body = { type: "json", value: { name: "{{item.name}}", email: "{{item.email}}" } };
		const post = `curl -sS -w ' %{http_code}\\n' --json "{\\"name\\":\\"$name\\",\\"email\\":\\"$email\\"}" ${http}/items/$id`;
		await compare(
			`A POST for each of ${count} rows of a file, against a loop`,
			{ url: "file://users.csv", chain: [{ url: `${http}/items/{{item.id}}`, each: ["{{1}}"], body }] },
			({ results }) => results[1].results.filter(({ status }) => status === 200).length === count,
			`tail -n +2 users.csv | while IFS=, read -r id name email _; do ${post}; done`,
		);
	}

	// Like the tool, and unlike awk, Python's reader knows quotes.
	const python = `import csv, sys; print(sum(row["active"] == "true" for row in csv.DictReader(sys.stdin)))`;
	for (const [size, count] of [
		["1 MB", 21_000],
		["10 MB", 201_000],
	])
		await compare(
			`jq counts rows in a reply of ${size}, against Python's \`csv\``,
			{ url: `${http}/csv/${count}`, response: { jq: 'map(select(.active == "true")) | length' } },
			({ body }) => body.json === count / 3,
			`curl -sS ${http}/csv/${count} | python3 -c '${python}'`,
		);
}
