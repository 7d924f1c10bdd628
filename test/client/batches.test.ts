import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { startServer } from "../../test-server.ts";
import { capturing, usingToken } from "../support/fields.ts";
import { output, pairs, property, sha256 } from "../support/harness.ts";
import { scratchFolder } from "../support/scratch.ts";

/** Each user's calls keep their order. Two share an origin, and each origin also has one with no session. */
const USERS = [
	{ site: 0, session: "alice" },
	{ site: 0, session: "bob" },
	{ site: 1, session: "carol" },
	{ site: 0 },
	{ site: 1 },
];

/** `isWrite` is for the order, and `args` is the call. A kind that `needs` the token is refused without one. */
const KINDS = {
	read: { args: () => ({}) },
	write: { isWrite: true, args: () => ({ method: "DELETE", response: { jq: "." } }) },
	login: { isWrite: true, args: () => ({ method: "POST", secrets: capturing() }) },
	failedLogin: { isWrite: true, status: 401, args: () => ({ method: "POST", secrets: capturing() }) },
	cookieLogin: { isWrite: true, args: () => ({ method: "POST" }) },
	auth: { isWrite: true, needs: true, args: () => usingToken() },
	rejectedAuth: { isWrite: true, status: 403, args: (id) => ({ auth: { type: "bearer", token: `wrong-${id}` } }) },
	readWithToken: { needs: true, args: () => usingToken() },
	tokenInQuery: { needs: true, args: () => ({ query: pairs(["t", "{{token}}"]), secrets: usingToken().secrets }) },
};

const credential = (id) => `Z${btoa(sha256(`${id}`)).slice(0, 23)}`;

/** The nearest kind for which the rules leave one outcome, given what the user has so far. */
function fittingKind(kind, { session }, state) {
	if (!session) return kind === "login" || kind === "failedLogin" ? kind : "readWithToken";
	if (kind !== "auth" || state.token) return kind;
	// A session that has not tried to log in would rightly get the token of its origin.
	return state.hasTried ? "tokenInQuery" : "login";
}

/** A call with no effect may be aborted at any time. A login is aborted only where the server cannot have answered. */
function fittingAbort(abort, kind) {
	if (kind === "read" || kind === "write") return abort;
	return (kind === "login" || kind === "cookieLogin") && abort !== "sometime" ? abort : undefined;
}

/** What must become of a call, as if each user's calls ran one by one. Moves `state` on. */
function plan(step, id, state) {
	const user = USERS[step.user];
	const kind = fittingKind(step.kind, user, state);
	const abort = fittingAbort(step.abort, kind);
	const { isWrite, needs, status = 200 } = KINDS[kind];
	const isStopped = (isWrite && state.hasFailed && user.session) || (needs && !state.token);
	const ownAuth = kind === "rejectedAuth" ? `wrong-${id}` : needs && "{{token}}";
	const auth = (ownAuth || state.auth)?.replace("{{token}}", state.token);
	const planned = {
		...step,
		id,
		kind,
		abort,
		isWrite,
		status,
		isStopped,
		// The read that turns out to make the session is a write too.
		mayBeStopped: user.session && !state.isMade && state.hasFailed,
		credentials: { authorization: auth && `Bearer ${auth}`, cookie: state.cookie && `sid=${state.cookie}` },
	};
	const isAnswered = !isStopped && !abort && (isWrite || !planned.mayBeStopped);
	if (kind === "login" && !isAnswered) state.hasFailed = true;
	if (!isAnswered) return planned;
	state.isMade = true;
	if (kind === "login") state.token = credential(id);
	if (kind === "failedLogin") Object.assign(state, { hasTried: true, hasFailed: true });
	if (kind === "cookieLogin") state.cookie = credential(id);
	if (kind === "auth") state.auth = ownAuth;
	if (kind === "rejectedAuth") Object.assign(state, { auth: state.auth ?? ownAuth, hasFailed: true });
	return planned;
}

const step = fc.record({
	user: fc.constantFrom(0, 0, 0, 0, 1, 1, 2, 3, 3, 4),
	kind: fc.constantFrom(
		...["read", "write", "login", "auth"].flatMap((kind) => [kind, kind, kind]),
		...["cookieLogin", "cookieLogin", "failedLogin", "rejectedAuth"],
	),
	abort: fc.constantFrom(...Array(12).fill(undefined), "atOnce", "onArrival", "sometime"),
	ms: fc.nat(12),
});
const batches = fc.array(fc.array(step, { minLength: 4, maxLength: 10, size: "max" }), { minLength: 2, maxLength: 3 });

test("any batches end, in an order that is allowed, with each credential kept to its user", async () => {
	const calls = [];
	let clock = 0;
	const serve = (site) => async (request, response) => {
		const planned = calls[Number(/\d+/.exec(request.url))];
		const { authorization, cookie } = request.headers;
		planned.arrivals.push({ site, authorization, cookie });
		planned.arrivedAt = ++clock;
		await sleep(planned.ms);
		planned.endedAt = ++clock;
		if (planned.abort === "onArrival") return planned.controller.abort();
		const issued = credential(planned.id);
		response.writeHead(planned.status, planned.kind === "cookieLogin" ? { "set-cookie": `sid=${issued}; Path=/` } : {});
		// As a debug page does, every answer repeats what it was sent.
		response.end(JSON.stringify({ authorization, cookie, token: planned.kind === "login" ? issued : undefined }));
	};
	const sites = [await startServer(serve(0)), await startServer(serve(1))];

	async function run(planned, cwd) {
		const { id, kind, abort, ms, controller } = planned;
		const { site, session } = USERS[planned.user];
		const args = { url: `${sites[site].url}/${kind}/${id}`, session, timeoutMs: 10_000, ...KINDS[kind].args(id) };
		if (abort === "atOnce") queueMicrotask(() => controller.abort());
		if (abort === "sometime") setTimeout(() => controller.abort(), ms * 2);
		const outcome = await output(args, { cwd, signal: controller.signal }).catch((error) => error);
		planned.shown = outcome.message ?? JSON.stringify([outcome.content, outcome.details]);
		planned.result = JSON.parse(outcome.message ?? outcome.content[0].text);
	}

	function checkOutcome({ id, kind, user, abort, status, isStopped, mayBeStopped, credentials, arrivals, result }) {
		const label = `${kind} ${id}: ${JSON.stringify(result)}`;
		const allowed = [
			...(isStopped || mayBeStopped ? ["HTTP_INVALID_AUTH"] : []),
			...(abort ? ["HTTP_ABORTED"] : []),
			...(!isStopped && (!abort || abort === "sometime") ? [status] : []),
		];
		expect(allowed, label).toContain(result.status ?? result.error.code);
		const isUnsent = isStopped || abort === "atOnce" || result.error?.code === "HTTP_INVALID_AUTH";
		if (isUnsent) expect([arrivals, result.error.requestState.outcome], label).toEqual([[], "not_sent"]);
		else if (abort !== "sometime" || arrivals.length > 0)
			expect(arrivals, label).toEqual([{ site: USERS[user].site, ...credentials }]);
	}

	function checkOrder(batch) {
		// A request that was aborted on its way may arrive at any time.
		const arrived = batch.filter(({ arrivedAt, abort }) => arrivedAt && abort !== "sometime");
		for (const [index, later] of arrived.entries())
			for (const earlier of arrived.slice(0, index))
				if (earlier.user === later.user && (earlier.isWrite || later.isWrite))
					expect(later.arrivedAt, `${later.id} after ${earlier.id}`).toBeGreaterThan(earlier.endedAt);
	}

	async function holds(steps) {
		const [cwd, states, issued] = [scratchFolder(), USERS.map(() => ({})), []];
		for (const given of steps) {
			for (const state of states) state.hasFailed = false;
			const batch = given.map((each, index) => ({
				...plan(each, calls.length + index, states[each.user]),
				arrivals: [],
				controller: new AbortController(),
			}));
			calls.push(...batch);
			issued.push(...batch.map(({ id }) => credential(id)));
			await Promise.all(batch.map((planned) => run(planned, cwd)));
			batch.forEach(checkOutcome);
			checkOrder(batch);
			for (const { shown } of batch) expect(issued.filter((value) => shown.includes(value.slice(0, 12)))).toEqual([]);
		}
	}

	await fc.assert(fc.property(batches, holds), { ...property(40), endOnFailure: true });
});
