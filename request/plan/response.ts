import { lstatSync } from "node:fs";
import { resolve } from "node:path";
import { captureRequestsOf, type HttpInput } from "../../input/schema.ts";
import type { DownloadPlan, ResponsePlan } from "../../response/plan.ts";
import { isCharset } from "../../response-body.ts";
import { checkPathToWrite, isSameFile, realTarget } from "../../support/file-names.ts";
import { isToken } from "../../support/headers.ts";
import type { Issues } from "../../support/issues.ts";
import { MAX_CONTENT_BYTES } from "../../support/limits.ts";
import { checkWritable } from "../../support/local-file.ts";
import { isFileUrl } from "../../support/url.ts";
import { asksForView, chooseViews } from "../../views/choose.ts";
import type { CallContext } from "../context.ts";

export const savesOutput = (input: HttpInput) => asksForView(input) || input.pages !== undefined;

export async function planResponse(
	input: HttpInput,
	method: string,
	{ cwd, settings, isRaw }: CallContext,
	hasSecrets: boolean,
	issues: Issues,
): Promise<ResponsePlan> {
	const {
		mode = "auto",
		details = settings.details ?? "minimal",
		maxBytes,
		maxEvents,
		charset,
		headers,
	} = input.response ?? {};
	const decompress = input.transfer?.decompress ?? true;
	issues.checkRange("response.maxBytes", maxBytes, 0, MAX_CONTENT_BYTES);
	issues.checkRange("response.maxEvents", maxEvents, 1);
	if (charset !== undefined && !isCharset(charset))
		issues.add("response.charset", 'must be a charset that browsers know, such as "utf-8", "windows-1252" or "gbk"');
	if (charset !== undefined && (mode === "base64" || mode === "discard"))
		issues.add("response.charset", `cannot be given with mode "${mode}"`);
	const views = await chooseViews(input, issues, isRaw === true || input.download !== undefined);
	if (maxEvents !== undefined && mode === "markdown")
		issues.add("response.maxEvents", 'cannot be given with mode "markdown": events come as text');
	const mustRedact = hasSecrets || captureRequestsOf(input).length > 0;
	if (mustRedact && !decompress && !input.download && mode !== "discard") {
		issues.add("transfer.decompress", "cannot be false with secrets: a compressed body cannot be redacted");
	}
	// "etag, link" is a list as people write one.
	const names = headers?.flatMap((entry) => entry.trim().toLowerCase().split(/ *, */));
	if (names?.some((name) => !isToken(name)))
		issues.add("response.headers", 'must be ["all"], ["none"] or a list of header names');
	const expect =
		input.expect === undefined ? undefined : { filter: input.expect, readsBody: !input.download && mode !== "discard" };
	const isJudged = expect?.readsBody && expect.filter.trim() !== "true";
	const isFiltered = Boolean(input.poll ?? input.pages ?? captureRequestsOf(input)[0] ?? isJudged);
	return {
		mode,
		details,
		isDetailsGiven: input.response?.details !== undefined,
		charset,
		maxBytes,
		maxEvents,
		views,
		filter: input.response?.jq,
		expect,
		needsWholeBody: views.length > 0 || isFiltered || isFileUrl(input.url),
		headers: (["all", "none"] as const).find((word) => names?.includes(word)) ?? names,
		// With a download this applies only to a body that is shown instead of saved.
		decompress: decompress || (input.download !== undefined && mustRedact),
		keepSource: method !== "GET" || input.pages !== undefined,
		download: planDownload(input, method, cwd, issues),
	};
}

function planDownload(input: HttpInput, method: string, cwd: string, issues: Issues): DownloadPlan | undefined {
	const { download, response = {}, transfer, cookies } = input;
	if (!download) return undefined;
	const { overwrite = false, maxBytes } = download;
	const path = resolve(cwd, download.path);
	const sha256 = download.sha256?.toLowerCase().replace(/^sha256:/, "");

	if (method === "HEAD") issues.add("download", "cannot be given with HEAD, which has no body");
	const shaping = savesOutput(input)
		? (["maxBytes"] as const)
		: (["mode", "maxBytes", "charset", "maxEvents"] as const);
	for (const field of shaping.filter((each) => (response[each] ?? "auto") !== "auto"))
		issues.add(
			`response.${field}`,
			"cannot be given with download, which saves all of the body or of a filter's output",
		);
	if (captureRequestsOf(input).length > 0) issues.add("download", "cannot be given with a capture");
	if (cookies?.jarPath && isSameFile(resolve(cwd, cookies.jarPath), path)) {
		issues.add("download.path", "is also cookies.jarPath");
	}
	if (sha256 !== undefined && issues.knows("download.sha256") && !/^[\da-f]{64}$/.test(sha256))
		issues.add("download.sha256", "must be 64 hexadecimal digits");
	issues.checkRange("download.maxBytes", maxBytes, 0);
	if (/[\\/]$/.test(download.path)) issues.add("download.path", "must name a file, not a folder");

	const faults = issues.list.length;
	issues.attempt("download.path", () => checkPathToWrite(download.path));
	const checkTarget = () => {
		checkWritable(realTarget(path));
		if (!overwrite && lstatSync(path, { throwIfNoEntry: false }))
			throw new Error(`${path} exists, and overwrite is not set`);
	};
	if (issues.list.length === faults) issues.attempt("download.path", checkTarget, "HTTP_DOWNLOAD_FAILED");
	return {
		path,
		overwrite,
		maxBytes,
		sha256,
		decompress: transfer?.decompress === true,
		savesOutput: savesOutput(input),
	};
}
