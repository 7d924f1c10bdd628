import { isAbsolute } from "node:path";
import type { Report } from "../request/report.ts";
import type { BodyResult, DownloadResult, HttpResult } from "../request-types.ts";
import { namesBelow, startsAsInShell } from "../support/file-names.ts";
import { clip } from "../support/text.ts";
import { compactValues } from "../views/json/compact.ts";
import { mayBeJson } from "../views/survey.ts";
import { minimalHeaders } from "./headers.ts";

/** Indented JSON of up to this size may fit once its white space is gone. */
const MAX_EMBEDDED_BYTES = 256 * 1024;
export const MAX_VIA_LENGTH = 400;

/** The body as the last field of its object, `"json":…` or `"values":[…]`, if it is JSON and is shown whole. */
export function embeddedJson({ body, asked }: Report, maxBytes = MAX_EMBEDDED_BYTES): string | undefined {
	if (!body || (body.cut && !body.isWholeEvents) || body.data.length > maxBytes || !mayBeJson(body)) return undefined;
	const isFiltered = body.format === "values";
	if (!isFiltered && (asked.mode === "text" || asked.mode === "base64")) return undefined;
	const values = compactValues(body.data);
	if (!values || (values.length === 0 && !isFiltered)) return undefined;
	return values.length === 1 ? `"json":${values[0]}` : `"values":[${values.join()}]`;
}

/**
 * A compact result, or its summary, without what the caller knows already. The JSON is spliced in as text, since
 * parsing it would round its numbers and drop its repeated keys.
 */
export function minimalText(report: Report, shown: HttpResult, json: string | undefined, cwd: string): string {
	const { status, url, requestState, headers, headersOmitted, body, download, resultFile, ...notices } = shown;
	const near = <File extends object>(file: File) => withNearPaths(file, cwd);
	const facts = body && near(minimalBody(body, json !== undefined, report.body?.cut === true));
	const hasBody = json !== undefined || Object.keys(facts ?? {}).length > 0;
	const isEmpty = !hasBody && !download?.saved && (report.asked.mode !== "discard" || report.asked.method !== "GET");
	const isOutputSaved = download?.saved === true && download.lines !== undefined;
	const impliesType =
		isOutputSaved || isEmpty || json !== undefined || report.body?.isViewed === true || body?.shape !== undefined;
	const isBytes = (download?.saved === true && !isOutputSaved) || report.body?.format === "binary";
	const essential = minimalHeaders(shown, report, { impliesType, isBytes });
	const text = JSON.stringify({
		status,
		url: report.asked.isRedirected ? url : undefined,
		// Which redirect went wrong is the next thing that a model would ask.
		via: (status ?? 0) >= 400 ? viaOf(report) : undefined,
		headers: essential.length > 0 ? essential : undefined,
		...near(notices),
		download: download && near(minimalDownload(download, report)),
		body: json === undefined ? (hasBody ? facts : undefined) : { ...facts, json: 0 },
		resultFile: resultFile && near(resultFile),
	});
	return json === undefined ? text : `${text.slice(0, -'"json":0}}'.length)}${json}}}`;
}

const viaOf = ({ display: { redirects } }: Report) =>
	redirects && clip(redirects.map((hop) => `${hop.status} ${hop.location}`).join(", "), MAX_VIA_LENGTH);

function minimalDownload(download: DownloadResult, { asked }: Report): object {
	if (download.saved && asked.gaveHash) return { ...download, sha256: undefined, verified: true };
	// Nobody has a hash to compare a filter's output with.
	return download.saved && download.lines !== undefined ? { ...download, sha256: undefined } : download;
}

function minimalBody(body: BodyResult, isEmbedded: boolean, isCut: boolean): BodyResult {
	const { encoding, content, bytes, captureTruncated, outputTruncated, ...notes } = body;
	const hasContent = !isEmbedded && content !== undefined && content !== "";
	const isAllThere = !isCut && (isEmbedded || content !== undefined);
	// What the result has no room for is in the file, unless the body itself was cut.
	const lacksSome = isCut || (captureTruncated === true && !isEmbedded && !notes.path);
	return {
		...(!isAllThere && bytes !== undefined && { bytes }),
		...(lacksSome && { captureTruncated: true }),
		...notes,
		...(encoding === "base64" && content !== "" && { encoding }),
		...(hasContent && { content }),
	};
}

export function withNearPaths<Fields extends object>(fields: Fields, cwd: string): Fields {
	const near = { ...fields } as Record<string, string | undefined>;
	for (const name in near) {
		const path = name === "path" || name.endsWith("Path") ? near[name] : undefined;
		// Windows takes forward slashes too, and they need no escape in JSON or in a shell.
		const rest = path && isAbsolute(path) && namesBelow(cwd, path)?.join("/");
		// Without ./ such a path would be refused when it is given back.
		if (rest) near[name] = startsAsInShell(rest) ? `./${rest}` : rest;
	}
	return near as Fields;
}
