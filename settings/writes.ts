// What the settings say of one write. It is judged by where it goes, whichever session or token it has.
import { isSameFile } from "../support/file-names.ts";
import { hasDotSegment, READINGS, type Reading, restOf } from "../support/paths.ts";
import type { Api, Settings, WritePolicy, WriteRule } from "../support/settings-types.ts";
import { bareHost, isLoopback, portOf } from "../support/url.ts";

/** A place that a request names or reaches. */
export interface Destination {
	host: string;
	port: number;
	path: string;
	socketPath?: string | undefined;
}

export interface Decision {
	policy: WritePolicy;
	/** The API whose setting this is. With none, it is the top-level `writes`. */
	api?: Api;
	/** Whether the destination is under that API's base, and not only on its host. */
	isUnderBase?: boolean;
}

const STRICTNESS: Record<WritePolicy, number> = { allow: 0, ask: 1, deny: 2 };

const strictest = (decisions: Decision[]) =>
	decisions.toSorted((one, other) => STRICTNESS[other.policy] - STRICTNESS[one.policy]).slice(0, 1);

const nameOf = (host: string) => bareHost(host).replace(/\.$/, "");

/** A server that listens on every address is reached by the unspecified one too. */
function machineOf(name: string): string {
	const host = nameOf(name);
	return isLoopback(host) || /^(0\.0\.0\.0|::|::ffff:(7f[\da-f]{2}|0):[\da-f]+)$/.test(host) ? "localhost" : host;
}

export function apisAt(apis: Api[], { host, port, socketPath }: Destination): Api[] {
	return apis.filter(({ base: { site }, input }) => {
		const socket = input.connection?.socketPath;
		const isAtSocket = socketPath !== undefined && socket !== undefined && isSameFile(socketPath, socket);
		return isAtSocket || (machineOf(site.hostname) === machineOf(host) && portOf(site) === port);
	});
}

/**
 * One decision for each way in which a server may read the path. All must let the write go. `methods` are the write
 * methods that the request has or names, and `own` is the API that the call is in.
 */
export function decide(settings: Settings, to: Destination, methods: string[], own: Api | undefined): Decision[] {
	const apis = apisAt(settings.apis, to);
	if (apis.length === 0) return [{ policy: settings.writes }];
	// Two names of loopback may be one server or two, so an API at one never loosens an API at the other.
	const atThisName = apis.filter(({ base }) => nameOf(base.site.hostname) === nameOf(to.host));
	return [apis, atThisName].flatMap((group) => decideAmong(group, to, methods, own));
}

function decideAmong(apis: Api[], to: Destination, methods: string[], own: Api | undefined): Decision[] {
	const byHost = strictest(apis.map((api) => ({ policy: api.writes, api })));
	if (hasDotSegment(to.path)) return byHost;
	return READINGS.flatMap((read) => {
		const covering = apis.flatMap((api) => {
			const rest = restOf(to.path, api.base.path, read);
			return rest ? { api, rest } : [];
		});
		const shortestRest = Math.min(...covering.map(({ rest }) => rest.length));
		const nearest = covering.filter(({ rest }) => rest.length === shortestRest);
		const deciders = nearest.some(({ api }) => api === own) ? nearest.filter(({ api }) => api === own) : nearest;
		const decisions = deciders.map(({ api, rest }): Decision => {
			const isListed = methods.every((method) => api.allow.some((rule) => matches(rule, method, rest, read)));
			return { policy: isListed ? "allow" : api.writes, api, isUnderBase: true };
		});
		return decisions.length > 0 ? strictest(decisions) : byHost;
	});
}

function matches(rule: WriteRule, method: string, segments: string[], read: Reading): boolean {
	if (rule.method !== method) return false;
	const pattern = read(rule.path);
	const fixed = pattern.at(-1) === "**" ? pattern.slice(0, -1) : pattern;
	// "/items/**" must not cover the collection itself, while "/**" covers all.
	const isLongEnough =
		fixed === pattern
			? segments.length === fixed.length
			: fixed.length === 0 || segments.slice(fixed.length).some(Boolean);
	return (
		isLongEnough && fixed.every((each, index) => (each === "*" ? segments[index] !== "" : each === segments[index]))
	);
}
