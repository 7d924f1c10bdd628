// Who waits for whom. A call only ever waits for calls that were given before it, so no two can wait for each other.
import { originPartOf } from "../input/placeholders.ts";
import { captureRequestsOf, type HttpInput, methodOf, type SecretInput } from "../input/schema.ts";
import type { Place } from "../jobs/context.ts";
import type { Store } from "../secrets/store.ts";
import { isSessionName } from "../support/credentials.ts";
import { Fault, orUndefined } from "../support/errors.ts";
import { isNamed } from "../support/headers.ts";
import { isPathUrl } from "../support/url.ts";
import { isReadCall } from "../support/writes.ts";

/** What a call reads and writes of the shared sessions and captures. Two calls whose claims conflict run in order. */
interface Claim {
	sessions: string[];
	/** Whether it may change a session, or what a server holds. */
	isWrite: boolean;
	/** Its sessions that do not exist yet. The first call that gets a response makes one. */
	newSessions: string[];
	/** The sessions that it names in a secret's `from`. */
	fromSessions: string[];
	/** The names that it captures with no session. */
	capturedNames: string[];
	/** The names of its secrets that may turn out to be a capture made with no session. */
	usedNames: string[];
	/** The hosts of its URLs, before placeholders are filled in, so one may be `{{host}}`. */
	hosts: string[];
}

interface Entry extends Claim {
	/** Resolves with the reason if the call was a login that failed. */
	left: Promise<string | undefined>;
}

const share = (one: string[], other: string[]) => one.some((name) => other.includes(name));

const mayShareHost = ({ hosts }: Claim, other: Claim) =>
	share(hosts, other.hosts) || `${hosts}${other.hosts}`.includes("{{");

/** The later call would use what the earlier one stores: a write in its session, or a capture that it names. */
const dependsOn = (later: Claim, earlier: Claim) =>
	(earlier.isWrite && share(earlier.sessions, [...later.sessions, ...later.fromSessions])) ||
	share(earlier.capturedNames, later.usedNames);

/** The later call would change what the earlier one still has to read or to store. */
const disturbs = (later: Claim, earlier: Claim) =>
	(later.isWrite && share(later.sessions, [...earlier.sessions, ...earlier.fromSessions])) ||
	(share(later.capturedNames, [...earlier.capturedNames, ...earlier.usedNames]) && mayShareHost(later, earlier));

/** Orders the calls of one project. */
export class Queue {
	readonly #entries = new Set<Entry>();
	readonly #store: Store;

	constructor(store: Store) {
		this.#store = store;
	}

	/** Takes one place for all of these calls. Synchronous, so that places are taken in the order in which calls are given. */
	enter(calls: HttpInput[]): Place {
		if (!calls.some(({ session, secrets }) => session ?? secrets)) return { turn: undefined, leave() {} };
		const claim = this.#claimOf(calls);
		const ahead = [...this.#entries].filter((earlier) => dependsOn(claim, earlier) || disturbs(claim, earlier));
		const makers = [...this.#entries].filter((earlier) => share(earlier.newSessions, claim.sessions));
		const { promise: left, resolve } = Promise.withResolvers<string | undefined>();
		const entry = { ...claim, left };
		this.#entries.add(entry);
		const turn = ahead.length + makers.length > 0 ? this.#awaitTurn(claim, ahead, makers) : undefined;
		// A call that was aborted or timed out no longer listens.
		turn?.catch(() => {});
		return { turn, leave: (failedLogin) => void (this.#entries.delete(entry) && resolve(failedLogin)) };
	}

	/** A login that was refused for its form has failed like any other, so the writes behind it must not be sent. */
	enterRefused(faulty: HttpInput[]): Pick<Place, "leave"> {
		const place = this.enter(faulty.flatMap(loginsIn));
		return { leave: () => place.leave("a login was refused for its form") };
	}

	async #awaitTurn(claim: Claim, ahead: Entry[], makers: Entry[]): Promise<void> {
		// Wait for the earlier calls that could create the session, but only until it exists. Reads then run in parallel.
		for (const { newSessions, left } of makers) if (!newSessions.every(this.#exists)) await left;
		for (const earlier of ahead) {
			const failedLogin = await earlier.left;
			if (failedLogin && claim.isWrite && dependsOn(claim, earlier))
				throw new Fault(
					"HTTP_INVALID_AUTH",
					`not sent, as it might act as the wrong user: in a call before it, ${failedLogin}`,
				);
		}
	}

	#claimOf(calls: HttpInput[]): Claim {
		const sessions = calls.flatMap(({ session }) => session ?? []);
		const borrowed = calls.flatMap((call) => this.#capturesOfOthersIn(call));
		return {
			sessions,
			isWrite: calls.some((call) => isWrite(call, sessions.length > 0)),
			newSessions: calls.flatMap(({ session, url }) =>
				session && !isPathUrl(url) && !this.#exists(session) ? session : [],
			),
			fromSessions: borrowed.flatMap(({ from = "" }) => (isSessionName(from) ? from : [])),
			capturedNames: calls.flatMap((call) => (call.session ? [] : captureRequestsOf(call).map(({ name }) => name))),
			usedNames: borrowed.flatMap(({ name, from = "" }) => (isSessionName(from) ? [] : name)),
			hosts: calls.map(({ url }) => originPartOf(url).replace(/.*\/\//, "")).filter(Boolean),
		};
	}

	/** The declarations, the call's own or its session's, that may stand for a capture from outside that session. */
	#capturesOfOthersIn(call: HttpInput): SecretInput[] {
		const { session, secrets = [] } = call;
		const state = session ? orUndefined(() => this.#store.session(session).read()) : undefined;
		const isSessionsOwn = (name: string) =>
			session && this.#store.captures.some((each) => each.name === name && each.session === session);
		return [...secrets, ...(state?.input.secrets ?? [])].filter(
			({ name, env, file, from, capture }) =>
				!env && !file && (from || !isSessionsOwn(name)) && (!capture || JSON.stringify(call).includes(`{{${name}}}`)),
		);
	}

	readonly #exists = (session: string) => this.#store.session(session).path !== undefined;
}

/** The calls in faulty input that were meant to log in, each with no more than its session and its captures. */
function loginsIn(faulty: HttpInput): HttpInput[] {
	return [faulty, ...((faulty.chain ?? []) as HttpInput[])].flatMap(
		({ session = faulty.session, secrets = [], auth, headers = [] }) => {
			const captures = secrets.filter((each) => each?.capture).map(({ name, capture }) => ({ name, capture }));
			return captures.length > 0 ||
				(session && (auth || headers.some((header) => /^authorization$/i.test(header?.name))))
				? { url: "/", method: "POST", session, secrets: captures }
				: [];
		},
	);
}

function isWrite(call: HttpInput, hasSession: boolean): boolean {
	if (!isReadCall(methodOf(call), call) || captureRequestsOf(call).length > 0) return true;
	const { auth, secrets, headers = [], cookies, connection, tls = {} } = call;
	const isKeptBySession = [
		auth && auth.type !== "none",
		secrets,
		headers.some((header) => header.keep || isNamed(header, "authorization") || header.value.includes("{{")),
		cookies?.file || cookies?.value?.includes("{{"),
		connection,
		Object.keys(tls).some((field) => field !== "insecure"),
	];
	return hasSession && isKeptBySession.some(Boolean);
}
