// Checks all calls of a job before the first is sent, by preparing each with stand-ins for what only a response can give.
import { originPartOf, Placeholders } from "../input/placeholders.ts";
import { captureRequestsOf, type HttpInput } from "../input/schema.ts";
import { Values } from "../input/values.ts";
import type { CallContext } from "../request/context.ts";
import { type Preparation, prepare } from "../request/prepare.ts";
import { Session } from "../request/session/session.ts";
import type { HttpIssue } from "../request-types.ts";
import { capturedSecret } from "../secrets/load.ts";
import { Deadline } from "../support/deadline.ts";
import { Fault } from "../support/errors.ts";
import { Issues } from "../support/issues.ts";
import { memoized } from "../support/memoized.ts";
import { isFileUrl, siteOf } from "../support/url.ts";
import { JobState, MAX_ITEMS, sessionInMemory } from "./job-state.ts";

const STAND_IN = "http://stand-in.invalid";

const NAMES_A_FILE = /(path|file|clientCert|clientKey)$/i;
/** Fields with a strict format, such as a checksum, which a stand-in value may fail where the real one would pass. */
const HAS_A_FORM = /(path|file|clientCert|clientKey|sha256|proxy|cookies\.value|requestTarget)$/i;
const DEPENDS_ON_ORIGIN = /^(url|session|secrets\[\d+\])$/;

/** Throws with all the faults that it finds. */
export async function rehearse(calls: HttpInput[], context: CallContext): Promise<void> {
	const issues = new Issues();
	const copyOfSession = memoized((name: string) =>
		sessionInMemory(
			name,
			issues.attempt("session", () => context.store.session(name).read()),
		),
	);
	const quiet = { ...context, runCommand: async () => STAND_IN };
	const state = new JobState(quiet, calls, copyOfSession);
	const deadline = new Deadline(() => "prepare", context.signal);
	try {
		for (const index of calls.keys()) {
			for (const { code, path, message } of await faultsOf(calls, index, state, { context: quiet, deadline }))
				issues.add(index === 0 ? path : `chain[${index - 1}].${path}`, message, code);
		}
	} finally {
		deadline.dispose();
	}
	const fault = issues.toFault();
	if (fault) throw fault;
}

/** Prepares one call, and then leaves in `state` what the real call would leave for the next. */
async function faultsOf(
	calls: HttpInput[],
	index: number,
	state: JobState,
	{ context, deadline }: Preparation,
): Promise<HttpIssue[]> {
	const { each, ...given } = calls[index] as HttpInput;
	const before = calls.slice(0, index);
	const earlier = calls.length > 1 ? before.map(() => () => STAND_IN) : undefined;
	const issues = new Issues();
	const item = each && {
		value: "1",
		isFromResponse: checkEach(each, given, new Values(earlier, undefined, true), issues),
	};
	const values = new Values(earlier, item, true);

	const isUnknown = (name: string) =>
		values.owns(name) ||
		state.secrets.some((secret) => secret.name === name && secret.value === STAND_IN) ||
		context.settings.secrets.some((secret) => secret.name === name);
	const inOrigin = [...originPartOf(given.url).matchAll(/\{\{(\w+)/g)].map(([, name = ""]) => name);
	// If the origin is not known yet, check the call as if it went to the latest session's origin. `enter` chooses that
	// session for a URL that starts with an unfilled placeholder, hence "{{}}".
	const entered = await state.enter(inOrigin.some(isUnknown) ? { ...given, url: "{{}}" } : given, values);
	const job = { ...entered.job, origins: new Map(), isRehearsal: true, hasLaterCall: index < calls.length - 1 };
	const origin = job.session?.read()?.origin;
	const isOriginUnknown = inOrigin.some(isUnknown) || origin === STAND_IN;
	if (isOriginUnknown) job.earlierSecrets = job.earlierSecrets.map((secret) => ({ ...secret, binding: undefined }));

	const input = { ...entered.input, url: given.url };
	const call: Preparation = {
		context: { ...context, job },
		deadline,
		session: job.session && new Session(job.session, input),
	};
	const plan = await prepare(input, call).catch((fault: unknown) => {
		if (!(fault instanceof Fault && fault.facts.issues)) throw fault;
		issues.list.push(...fault.facts.issues.filter((issue) => !isFromStandIn(issue, given, before, isOriginUnknown)));
	});

	const reached = plan && "firstHop" in plan ? plan.firstHop.url.site : siteOf(given.url);
	const owner = { origin: origin ?? ((!isOriginUnknown && reached?.origin) || STAND_IN), session: input.session };
	call.session?.keepInput(owner.origin, undefined, []);
	const loaded = call.filler?.secrets.loaded ?? new Map();
	const notLoaded = (given.secrets ?? [])
		.filter(({ name }) => !loaded.has(name))
		.map(({ name }) => ({ name, value: STAND_IN, isCaptured: false, origin: owner.origin, declaration: { name } }));
	state.leave(job, {
		secrets: [
			...loaded.values(),
			...notLoaded,
			...captureRequestsOf(given).map(({ name }) => capturedSecret(name, STAND_IN, owner)),
		],
		toHide: [],
	});
	return issues.list;
}

/** Whether an issue may be gone when the real values, origin and files are there. */
function isFromStandIn(
	{ path, message }: HttpIssue,
	call: HttpInput,
	before: HttpInput[],
	isOriginUnknown: boolean,
): boolean {
	// An issue that starts with a placeholder is about its name, as in "{{3}} names no earlier call".
	if (message.startsWith("{{")) return false;
	if (isOriginUnknown && DEPENDS_ON_ORIGIN.test(path)) return true;
	if (path === "pages" && /^"\{\{[^{}]+\}\}"$/.test(call.body?.text ?? "")) return true;
	const field = textAt(call, path);
	const isFileSource = path === "url" && isFileUrl(call.url);
	if ((HAS_A_FORM.test(path) || isFileSource || field.includes('"encoding"')) && field.includes("{{")) return true;
	const readsFile = NAMES_A_FILE.test(path) ? path !== "download.path" : isFileSource || field.includes('"file"');
	return readsFile && before.some(({ download, cookies }) => download || cookies?.jarPath);
}

/** Adds the faults of an `each` to `issues`, and returns whether any of its items comes from a response. */
function checkEach(each: string[], call: HttpInput, values: Values, issues: Issues): boolean {
	if (each.length > MAX_ITEMS) issues.add("each", `has ${each.length} items, over the limit of ${MAX_ITEMS}`);
	if (captureRequestsOf(call).length > 0)
		issues.add("each", "takes no capture; log in first, and put each in chain", "HTTP_INVALID_AUTH");
	if (call.download && !call.download.path.includes("{{item"))
		issues.add("download.path", "needs {{item}}, or each row would replace the file of the one before");
	const survey = new Placeholders({ get: () => undefined, isActive: ({ name }) => values.isFromResponse(name) });
	for (const text of each) survey.fill(text, "other");
	const uses = survey.uses.filter(({ name }) => values.isFromResponse(name));
	for (const use of uses) issues.attempt("each", () => values.lookUp(use), undefined, `{{${use.name}}} `);
	return uses.length > 0;
}

/** The JSON of the field at an issue's path. */
const textAt = (call: HttpInput, path: string) =>
	JSON.stringify(
		(path.match(/\w+/g) ?? []).reduce((value: unknown, key) => Reflect.get(Object(value), key), call) ?? "",
	);
