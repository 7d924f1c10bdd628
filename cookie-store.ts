import { createHash } from "node:crypto";
import { existsSync, mkdirSync } from "node:fs";
import { isIP } from "node:net";
import { basename, dirname, join, resolve } from "node:path";
import { formatCookieFile, isLive, keyOf, readCookieFile, type StoredCookie } from "./cookies/netscape-file.ts";
import type { CookieScope } from "./cookies/rules.ts";
import type { HttpInput } from "./input/schema.ts";
import { writePrivateFile } from "./support/atomic-file.ts";
import { Fault, messageOf } from "./support/errors.ts";
import { checkPathToWrite, isSameFile, realTarget } from "./support/file-names.ts";
import { fromWire, headerValue, headerValues, isNamed } from "./support/headers.ts";
import type { Hop, WireHeader } from "./support/hop.ts";
import type { FileLock } from "./support/host-types.ts";
import type { Issues } from "./support/issues.ts";
import { lazy } from "./support/lazy.ts";
import { checkWritable } from "./support/local-file.ts";
import { lock } from "./support/process-lock.ts";
import { bareHost, isLoopback } from "./support/url.ts";

const loadRules = lazy(() => import("./cookies/rules.ts"));

/** Later cookies replace earlier ones, and an expired one deletes. */
export function mergeCookies(...lists: StoredCookie[][]): StoredCookie[] {
	return [...new Map(lists.flat().map((cookie) => [keyOf(cookie), cookie])).values()].filter(isLive);
}

function belongsTo(host: string): (cookie: StoredCookie) => boolean {
	const hasSubdomains = isIP(host) === 0;
	return ({ domain, includeSubdomains }) =>
		domain === host || (includeSubdomains && hasSubdomains && host.endsWith(`.${domain}`));
}

export interface SessionCookies {
	jar: StoredCookie[];
	/** The cookies that the call gives itself. Any others in its request are the session's, from an earlier call. */
	ownLines: string[];
}

function takeNew(cookies: StoredCookie[], taken: WeakSet<StoredCookie>): StoredCookie[] {
	const fresh = cookies.filter((cookie) => !taken.has(cookie));
	for (const cookie of fresh) taken.add(cookie);
	return fresh;
}

const pairsIn = (lines: string[]) => lines.flatMap((line) => line.split(/; */));
const nameOf = (pair: string) => pair.replace(/=.*/, "");

/** The cookies of one call. It does nothing, and loads nothing, until a file, a session or a response gives it one. */
export class CookieStore {
	readonly jarPath: string | undefined;
	readonly #fromFile: StoredCookie[] = [];
	readonly #fromSession: StoredCookie[];
	/** The names of the cookies that the call gives itself. Undefined if the call has no session. */
	readonly #ownNames: string[] | undefined;
	readonly #fileIsJar: boolean;
	#jarAtStart: StoredCookie[] = [];
	#received: StoredCookie[] = [];
	// Each cookie is stored only once, so that a long poll cannot put back what a later login has replaced.
	readonly #inSession = new WeakSet<StoredCookie>();
	readonly #inJar = new WeakSet<StoredCookie>();
	#hasWrittenJar = false;
	readonly #unread: [hop: Hop, setCookies: string[]][] = [];

	constructor(
		{ file, jarPath }: NonNullable<HttpInput["cookies"]>,
		session: SessionCookies | undefined,
		cwd: string,
		issues: Issues,
	) {
		this.#fromSession = session?.jar ?? [];
		this.#ownNames = session && pairsIn(session.ownLines).map(nameOf);
		const filePath = file && realTarget(resolve(cwd, file));
		const target = jarPath && realTarget(resolve(cwd, jarPath));
		this.jarPath = target;
		this.#fileIsJar = !!filePath && !!target && isSameFile(filePath, target);
		if (filePath && (!this.#fileIsJar || existsSync(filePath))) {
			this.#fromFile = issues.attempt("cookies.file", () => readCookieFile(filePath)) ?? [];
		}
		if (!jarPath || !target) return;
		issues.attempt("cookies.jarPath", () => {
			checkPathToWrite(jarPath);
			checkWritable(target);
			if (!this.#fileIsJar && existsSync(target)) this.#jarAtStart = readCookieFile(target);
		});
	}

	/** The hop's headers, with the cookies that match it put before the caller's own, as curl does. */
	async headersFor(hop: Hop): Promise<WireHeader[]> {
		await this.#readReceived();
		if (this.#fromSession.length + this.#fromFile.length + this.#received.length === 0) return hop.headers;
		const { pathMatch } = await loadRules();
		const { host, path, secure } = cookieScopeOf(hop);
		const replaced = this.replacedIn(hop);
		const pairs = this.#cookiesOf(host)
			.filter((cookie) => !replaced.includes(cookie))
			.filter((cookie) => pathMatch(path, cookie.path) && (secure || !cookie.secure))
			.sort((one, other) => other.path.length - one.path.length)
			.map(({ name, value }) => (name ? `${name}=${value}` : value));
		if (pairs.length === 0) return hop.headers;
		// A cookie that an earlier call gave and the session kept is dropped if the server has since set one of that name.
		const isStale = (name: string) => !this.#ownNames?.includes(name) && pairs.some((newer) => nameOf(newer) === name);
		const given = headerValues(hop.headers, "cookie");
		const own = this.#ownNames ? pairsIn(given).filter((pair) => !isStale(nameOf(pair))) : given;
		const value = [...pairs, ...own].join("; ");
		return [...hop.headers.filter((header) => !isNamed(header, "cookie")), { name: "Cookie", value }];
	}

	/** The session's cookies that this hop does not send, because the call gave its own cookie of the same name. */
	replacedIn(hop: Hop): StoredCookie[] {
		if (!this.#ownNames?.length) return [];
		const carried = pairsIn(headerValues(hop.headers, "cookie")).map(nameOf);
		const names = this.#ownNames.filter((name) => carried.includes(name));
		return this.#fromSession.filter(belongsTo(cookieScopeOf(hop).host)).filter(({ name }) => names.includes(name));
	}

	/**
	 * For `$cookies`: the current cookies of these hops' hosts, on any path. If two have the same name, the later hop's
	 * wins, and then the newer.
	 */
	async byName(hops: Hop[]): Promise<Record<string, string>> {
		await this.#readReceived();
		const cookies = hops.flatMap((hop) => this.#cookiesOf(cookieScopeOf(hop).host));
		return Object.fromEntries(cookies.map(({ name, value }) => [fromWire(name), fromWire(value)]));
	}

	/**
	 * The cookies that the session has yet to store: those received, and those of cookies.file for the session's host.
	 * Each is returned only once.
	 */
	async takeForSession(firstHop: Hop): Promise<StoredCookie[]> {
		await this.#readReceived();
		const all = [...this.#fromFile.filter(belongsTo(cookieScopeOf(firstHop).host)), ...this.#received];
		return takeNew(all, this.#inSession);
	}

	#cookiesOf(host: string): StoredCookie[] {
		return mergeCookies(
			...[this.#fromSession, this.#fromFile, this.#received].map((list) => list.filter(belongsTo(host))),
		);
	}

	/** Cookies are parsed only once something asks for them. */
	receive(hop: Hop, responseHeaders: WireHeader[]): void {
		const lines = headerValues(responseHeaders, "set-cookie");
		if (lines.length > 0) this.#unread.push([hop, lines]);
	}

	async #readReceived(): Promise<void> {
		if (this.#unread.length === 0) return;
		const { changesFrom } = await loadRules();
		for (const [hop, lines] of this.#unread.splice(0)) {
			const known = [this.#jarAtStart, this.#fromSession, this.#fromFile, this.#received].flat();
			// A long poll may be sent the same cookie each time.
			const all = [...this.#received, ...changesFrom(lines, cookieScopeOf(hop), known)];
			this.#received = [...new Map(all.map((cookie) => [keyOf(cookie), cookie])).values()];
		}
	}

	/** Applies this call's changes to what the jar holds by now, so that parallel calls and processes lose nothing. */
	async writeBack(withFileLock: FileLock): Promise<void> {
		const { jarPath } = this;
		if (!jarPath) return;
		await this.#readReceived();
		const [received, isFirst] = [takeNew(this.#received, this.#inJar), !this.#hasWrittenJar];
		// Writes to one jar go one at a time, so needless ones would pile up behind calls that have already timed out.
		const isUpToDate = !isFirst || (this.#fileIsJar && existsSync(jarPath));
		if (isUpToDate && received.length === 0) return;
		this.#hasWrittenJar = true;
		try {
			await withFileLock(jarPath, async () => {
				const release = await lockJar(jarPath);
				try {
					const current = existsSync(jarPath) ? readCookieFile(jarPath) : [];
					const copied = this.#fileIsJar || !isFirst ? [] : this.#toCopyInto(current);
					await writePrivateFile(jarPath, formatCookieFile(mergeCookies(current, copied, received)));
				} finally {
					release();
				}
			});
		} catch (cause) {
			if (cause instanceof Fault) throw cause;
			throw new Fault("HTTP_INVALID_COOKIES", `cannot write cookies.jarPath: ${messageOf(cause)}`, { cause });
		}
	}

	/** The file's cookies replace the jar's, but not those that a parallel call has refreshed meanwhile. */
	#toCopyInto(jar: StoredCookie[]): StoredCookie[] {
		const before = new Map(this.#jarAtStart.map((cookie) => [keyOf(cookie), cookie.value]));
		return [
			...mergeCookies(this.#fromSession, this.#fromFile),
			...jar.filter((cookie) => before.get(keyOf(cookie)) !== cookie.value),
		];
	}
}

/** The host's lock holds only within its process. The name is one that no other program uses, in any case of the jar's. */
function lockJar(path: string): Promise<() => void> {
	const id = createHash("sha256").update(basename(path).toLowerCase()).digest("hex").slice(0, 16);
	mkdirSync(dirname(path), { recursive: true });
	return lock(join(dirname(path), `.pi-http-${id}.lock`));
}

function cookieScopeOf({ url, headers }: Hop): CookieScope {
	const realHost = bareHost(url.site.hostname);
	// As in curl, a caller's Host header names the site that the cookies belong to.
	const givenHost = headerValue(headers, "host");
	const host = bareHost((givenHost && URL.parse(`http://${givenHost}`)?.hostname) || realHost);
	return { host, path: url.path.replace(/\?.*/, ""), secure: url.site.protocol === "https:" || isLoopback(realHost) };
}
