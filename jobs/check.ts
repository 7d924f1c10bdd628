// Checks all calls of a job before the first is sent. Only what was typed is judged: a field that holds a placeholder is
// left until its request is prepared.
import { asWritten } from "../input/placeholders.ts";
import { captureRequestsOf, type SecretInput } from "../input/schema.ts";
import { filesIn } from "../input/walk.ts";
import { type CallPlan, planCall } from "../request/plan/call.ts";
import type { ApiUse } from "../secrets/api-secrets.ts";
import { loadSecrets, secretsToLoad } from "../secrets/call-secrets.ts";
import type { LoadedSecret } from "../secrets/load.ts";
import { Issues } from "../support/issues.ts";
import { isFileUrl, urlOf } from "../support/url.ts";
import { loadApiOf } from "./api.ts";
import { type JobContext, secretsContextOf } from "./context.ts";
import { asObject, MAX_ITEMS, secretsInItem, standsForList, takesItemFields, usesInItems } from "./items.ts";
import { isOpenOrigin, type TypedCall } from "./outline.ts";
import { checkPlaceholders, secretNamesIn } from "./placeholder-rules.ts";
import { checkTypedWrite } from "./typed-writes.ts";
import { mistakeInName } from "./values.ts";

/** Gives the secrets that can be known so early, which the job hides from its first result on. Throws with all faults. */
export async function checkJob(calls: TypedCall[], context: JobContext): Promise<LoadedSecret[]> {
	const all = new Issues();
	const known: LoadedSecret[] = [];
	const plans: (CallPlan | undefined)[] = [];
	for (const [index, call] of calls.entries()) {
		const before = calls.slice(0, index);
		const issues = new Issues(unknownFieldsOf(call, before));
		checkEach(call, issues);
		issues.addIfAny("session", call.sessionFault);
		if (!call.sessionFault) {
			checkPlaceholders(call.given, call, issues);
			const secrets = await loadKnownSecrets(call, before, known, context, issues);
			const api = await loadApiOf(call.input, call.session?.api, context, issues);
			known.push(...secrets, ...(api?.secrets ?? []));
			plans[index] = await checkFields(call, secrets, api, context, issues);
		}
		for (const { code, path, message } of issues.list)
			all.add(index === 0 ? path : `chain[${index - 1}].${path}`, message, code);
	}
	const fault = all.toFault();
	if (fault) throw fault;
	for (const [index, call] of calls.entries()) checkTypedWrite(call, plans[index], known, context);
	return known;
}

const writesFiles = (calls: TypedCall[]) =>
	calls.some(({ input }) => filesIn(input).some(({ use }) => use === "write"));

/** Those that hold a placeholder, and the files that an earlier call may yet write. */
function unknownFieldsOf({ input, uses, site }: TypedCall, before: TypedCall[]): string[] {
	const read = filesIn(input).filter(({ use }) => use !== "write");
	const files = writesFiles(before) ? [...read.map(({ path }) => path), ...(isFileUrl(input.url) ? ["url"] : [])] : [];
	// A placeholder is as good as any other text in the path of a URL.
	return [...uses.map(({ path }) => path).filter((path) => !(path === "url" && site)), ...files];
}

export function checkItems({ given: { each = [] }, declared }: TypedCall, issues: Issues): void {
	for (const written of each.flatMap((item) => secretsInItem(item, declared)).map(asWritten))
		issues.addOnce(
			"each",
			`an item cannot hold the secret ${written}; put it in the call, or write \\${written} for the text`,
		);
}

function checkEach(call: TypedCall, issues: Issues): void {
	const { given, position } = call;
	const { each, download } = given;
	if (!each) return;
	if (each.length > MAX_ITEMS) issues.add("each", `has ${each.length} items, over the limit of ${MAX_ITEMS}`);
	if (captureRequestsOf(given).length > 0)
		issues.add("each", "takes no capture; log in first, and put each in chain", "HTTP_INVALID_AUTH");
	if (download && !download.path.includes("{{item"))
		issues.add("download.path", "needs {{item}}, or each row would replace the file of the one before");
	for (const use of usesInItems(each, position.isChain)) {
		const mistake = mistakeInName(use, position);
		if (mistake) issues.addOnce("each", `${asWritten(use)} ${mistake}`);
	}
	checkItems(call, issues);
	if (!takesItemFields(call)) return;
	// The first item that is no object is enough to say so.
	each.every(
		(item, index) => standsForList(item, position.isChain) || issues.attempt(`each[${index}]`, () => asObject(item)),
	);
}

async function loadKnownSecrets(
	{ input, declared, uses, position, site }: TypedCall,
	before: TypedCall[],
	known: LoadedSecret[],
	context: JobContext,
	issues: Issues,
): Promise<LoadedSecret[]> {
	const secretsContext = secretsContextOf(context);
	const passedOn = known.filter(({ isLent }) => !isLent);
	const isLater = ({ name, env, file, from }: SecretInput) => {
		if (env || file) return file !== undefined && (file.includes("{{") || writesFiles(before));
		const isDeclaredBefore = before.some((call) => call.declared.own.some((each) => each.name === name));
		const isCapturedBefore = before.some((call) => captureRequestsOf(call.given).some((each) => each.name === name));
		// Which of the project's captures a name means depends on the origin.
		const isOfOrigin = !site && !from && secretsContext.captures.some((each) => each.name === name);
		return isCapturedBefore || isOfOrigin || (isDeclaredBefore && !passedOn.some((each) => each.name === name));
	};
	const needs = { declared, used: secretNamesIn(uses, position), passedOn };
	const caller = {
		input,
		url: site && urlOf(input.url),
		origin: site?.origin,
		session: input.session,
		fillPath: (file: string) => file,
	};
	const wanted = secretsToLoad(needs).filter((secret) => !isLater(secret));
	return loadSecrets(wanted, needs, caller, secretsContext, issues);
}

/** The plan's own rules judge the fields. They skip what `issues` does not know, so the plan is not one to send. */
async function checkFields(
	call: TypedCall,
	secrets: LoadedSecret[],
	api: ApiUse | undefined,
	context: JobContext,
	issues: Issues,
) {
	const { each: _, ...input } = call.input;
	const origin = call.session?.state?.origin;
	const session = call.session && { origin: origin && !isOpenOrigin(origin) ? origin : undefined, api };
	const hasSecrets = secrets.some(({ toHide }) => toHide.length > 0);
	const used = secretNamesIn(call.uses, call.position);
	const sent = secrets.filter(({ name }) => used.has(name));
	return planCall(input, { ...context, session, secrets: { hasSecrets, sent, inFields: [] } }, issues);
}
