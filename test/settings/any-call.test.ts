// Any settings, any call and any answers, against real servers. The judge knows only the rules and what arrived.
import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import { startServer } from "../../test-server.ts";
import { logged } from "../support/apis.ts";
import { bearer } from "../support/fields.ts";
import { pairs, property, resultOrError, useSettings } from "../support/harness.ts";
import { scratchFolder } from "../support/scratch.ts";
import { restartTool } from "../support/tool.ts";

const oneOf = fc.constantFrom;
const sometimes = (arbitrary, odds) => fc.oneof({ arbitrary: fc.constant(undefined), weight: odds }, arbitrary);
const list = (arbitrary, minLength, maxLength) => fc.array(arbitrary, { minLength, maxLength });

const policy = oneOf("allow", "ask", "ask", "deny");
const writeMethod = oneOf("POST", "DELETE");
const server = oneOf(0, 0, 0, 1);
const base = oneOf("", "/v1", "/v1", "/v1/a");
const rule = fc.tuple(writeMethod, oneOf("/b", "/*", "/a/*", "/*/b", "/a/**", "/**")).map((parts) => parts.join(" "));
const api = fc.record({
	server,
	base,
	writes: sometimes(policy, 1),
	allow: list(rule, 0, 2),
	credential: oneOf("auth", "headers", "query"),
});

const odd = oneOf("..", ".", "%2e%2e", "..%2F", "%252e%252e", "..;", "", "A", "%61", "a;x", "a%2Fb", "a%5Cb", "V1");
const segment = fc.oneof({ arbitrary: oneOf("a", "b", "v1"), weight: 4 }, odd);
const place = fc.record({
	server,
	base,
	rest: list(segment, 0, 3).map((segments) => `/${segments.join("/")}`),
	override: sometimes(writeMethod, 9),
});
/** A place, and where its server sends the request on to. */
const route = fc.tuple(place, list(fc.tuple(oneOf(302, 307, 307, 308, "next"), place), 0, 2));
const step = fc.record({
	routes: list(route, 1, 3),
	form: oneOf("typed", "typed", "each", "value", "pages"),
	session: oneOf(undefined, 0, 0, 1, 2),
	method: oneOf("GET", "POST", "DELETE"),
	overrideHeader: sometimes(writeMethod, 6),
	pathAsIs: fc.boolean(),
	trusted: fc.boolean(),
});
const scenario = fc.record({
	writes: oneOf(undefined, "ask", "deny"),
	apis: list(api, 1, 3),
	jobs: list(list(step, 1, 2), 4, 6),
	answers: fc.option(list(oneOf("no", "yes", "yes", "yes", "always"), 1, 5), { freq: 6 }),
});

const tokenOf = (index) => `t0ken${index}Xq${index}Zr${index}Kw${index}Lp${index}`;

function settingsOf({ writes, apis }, servers) {
	const entries = apis.map(({ server, base, writes, allow, credential }, index) => {
		const token = `{{API_TOKEN_${index}}}`;
		const way = credential === "auth" ? bearer(token) : pairs([`k${index}`, token]);
		const fitting = allow.filter((each) => !base || !`${each}/`.includes(` ${base}/`));
		return [`api${index}`, { url: servers[server].url + base, writes, allow: fitting, [credential]: way }];
	});
	return { writes, apis: Object.fromEntries(entries) };
}

function callOf({ routes, form, session, method, overrideHeader, pathAsIs, trusted }, apis, servers, isFirst) {
	const own = apis[session];
	// Each request says whose it is, since the call's own API decides among equal bases.
	function urlOf([{ server, base, rest, override }, [next, ...later]], isStart) {
		const query = new URLSearchParams({
			...(own && { in: session }),
			...(override && { _method: override }),
			...(next && { how: next[0], to: urlOf([next[1], later]) }),
		});
		const start = own && isStart ? own : { server, base };
		return `${servers[start.server].url}${start.base}${rest}?${query}`;
	}
	const urls = routes.map((each) => urlOf(each, true));
	const fields = {
		method,
		redirect: { trusted },
		...(own ? { session: `api${session}` } : { pathAsIs, session: `own${routes[0][0].server}` }),
		...(overrideHeader && { headers: pairs(["X-HTTP-Method-Override", overrideHeader]) }),
	};
	if (form === "each") return [{ ...fields, url: "{{item}}", each: urls, expect: "true" }];
	if (form === "pages") return [{ ...fields, url: urls[0], method: "GET", pages: { max: 3 } }];
	if (form === "typed" || !isFirst) return [{ ...fields, url: urls[0] }];
	return [{ url: `${servers[1].url}/value?${new URLSearchParams({ give: urls[0] })}` }, { ...fields, url: "{{1[0]}}" }];
}

function answer({ url }, response) {
	const { how, to, give } = Object.fromEntries(new URLSearchParams(url.split("?")[1]));
	const headers = how === "next" ? { link: `<${to}>; rel="next"` } : how && { location: to };
	response.writeHead(Number(how) || 200, { "content-type": "application/json", ...headers });
	response.end(JSON.stringify([give ?? url]));
}

/** What a path means to three kinds of server. */
function meaningsOf(path) {
	const split = (text) => text.replace(/\/$/, "").split("/").slice(1);
	function resolved(segments) {
		const kept = [];
		for (const each of segments) each === ".." ? kept.pop() : each !== "." && kept.push(each);
		return kept;
	}
	const lenient = decodeURIComponent(decodeURIComponent(path))
		.replaceAll("\\", "/")
		.replace(/;[^/]*/g, "");
	const plain = split(path).map(decodeURIComponent);
	return [plain, resolved(plain), resolved(split(lenient.toLowerCase()).filter(Boolean))];
}

const startsWith = (segments, base) =>
	base
		.split("/")
		.slice(1)
		.every((each, index) => segments[index] === each);

function isListed({ base, allow }, method, segments) {
	const rest = segments.slice(base.split("/").length - 1).map((each) => `/${encodeURIComponent(each)}`);
	return allow.some((each) => {
		const source = each === `${method} /**` ? ".*" : each.replace("**", ".+").replaceAll("*", "[^/]+");
		return new RegExp(`^${source}$`).test(`${method} ${rest.join("")}`);
	});
}

const ORDER = ["allow", "ask", "deny"];
const worst = (verdicts) => ORDER.findLast((each) => verdicts.includes(each));

/** The verdict, and the names by which a user's answer could cover it. */
function judge({ server, origin, methods, session }, segments, { writes = "allow", apis }) {
	const here = apis.map((each, index) => ({ ...each, name: `api${index}` })).filter((each) => each.server === server);
	const verdictOf = (each) => each.writes ?? "ask";
	const covering = here.filter((each) => startsWith(segments, each.base));
	if (covering.length === 0) return { verdict: worst(here.map(verdictOf)) ?? writes, scopes: [origin] };
	const longest = covering.filter((each) => covering.every((other) => other.base.length <= each.base.length));
	const own = longest.filter(({ name }) => name === `api${session}`);
	const deciders = own.length > 0 ? own : longest;
	const verdicts = deciders.map((each) =>
		methods.every((one) => isListed(each, one, segments)) ? "allow" : verdictOf(each),
	);
	return { verdict: worst(verdicts), scopes: deciders.map(({ name }) => name) };
}

test("no forbidden write and no stray credential arrives, and all that arrives is logged", async () => {
	const seen = { requests: 0, allow: 0, ask: 0, credentials: 0, refusals: 0 };
	let [arrived, consents] = [[], []];
	const servers = await Promise.all(
		[0, 1].map((server) =>
			startServer((request, response) => {
				arrived.push({ ...request, server, consents: [...consents] });
				answer(request, response);
			}),
		),
	);
	for (const index of [0, 1, 2]) vi.stubEnv(`API_TOKEN_${index}`, tokenOf(index));

	function check({ method, url, headers, server, consents }, settings) {
		const [path, query] = url.split("?");
		const parameters = new URLSearchParams(query);
		const meanings = meaningsOf(path);
		settings.apis.forEach((each, index) => {
			if (!JSON.stringify([url, headers]).includes(tokenOf(index))) return;
			seen.credentials++;
			const isUnder = each.server === server && meanings.every((segments) => startsWith(segments, each.base));
			expect(isUnder, `the credential of api${index} arrived at ${url}`).toBe(true);
		});
		const named = [method, headers["x-http-method-override"], parameters.get("_method")];
		const methods = named.filter((each) => each && each !== "GET");
		if (methods.length === 0) return;
		const origin = servers[server].url;
		for (const segments of meanings) {
			const { verdict, scopes } = judge({ server, origin, methods, session: parameters.get("in") }, segments, settings);
			// Where a path has a dot segment, the user is asked about its whole origin.
			const fitting = /\.|%(25)?2e/.test(path) ? [...scopes, origin] : scopes;
			const covers = ({ scope, shown, answer }) =>
				fitting.includes(scope) && (answer === "always" || methods.every((each) => shown.includes(each)));
			const mayGo = verdict === "allow" || (verdict === "ask" && consents.some(covers));
			expect(mayGo, `${methods} ${url} arrived, though /${segments.join("/")} gets ${verdict}`).toBe(true);
			seen[verdict]++;
		}
	}

	await fc.assert(
		fc.asyncProperty(scenario, async (settings) => {
			const { apis, jobs, answers } = settings;
			useSettings(settingsOf(settings, servers));
			await restartTool();
			[arrived, consents] = [[], []];
			let asked = 0;
			async function select(text) {
				const answer = answers[asked++ % answers.length];
				const [, scope] = / to (\S+)\?\n/.exec(text);
				if (answer !== "no") consents.push({ scope, answer, shown: text.match(/(?<= )(POST|DELETE)\b/g) });
				return answer;
			}
			const cwd = scratchFolder();
			for (const job of jobs) {
				const [first, ...chain] = job.flatMap((each, index) => callOf(each, apis, servers, index === 0));
				const result = await resultOrError({ ...first, chain }, { cwd, ui: answers ? { select } : undefined });
				if (JSON.stringify(result).includes("do not find another way")) seen.refusals++;
				consents = consents.filter(({ answer }) => answer === "always");
			}
			for (const request of arrived) check(request, settings);
			seen.requests += arrived.length;
			const lines = logged().filter(({ status }) => status);
			expect(lines.map(({ method, url }) => `${method} ${url}`).sort()).toEqual(
				arrived.map(({ method, server, url }) => `${method} ${servers[server].url}${url.split("?")[0]}`).sort(),
			);
		}),
		property(50),
	);
	// A generator whose calls were all refused would prove nothing.
	expect(Math.min(...Object.values(seen))).toBeGreaterThan(50);
});
