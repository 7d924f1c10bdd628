import { readFile } from "node:fs/promises";
import { basename, resolve } from "node:path";
import type { Hop, HopResponse, Reading } from "./request-types.ts";
import { collect } from "./response/collect.ts";
import { contentOf, SAVED_BODY_PREFIX, type Source } from "./response/content.ts";
import { codingsOf } from "./response/decompress.ts";
import { isTheFile, saveDownload } from "./response/download.ts";
import { present } from "./response/present.ts";
import { hasCaptures, MAX_BODY_BYTES, type Reader } from "./response/reader.ts";
import { writePrivateFile } from "./support/atomic-file.ts";
import { headerValue, parseContentType } from "./support/headers.ts";
import { statRegularFile } from "./support/local-file.ts";
import { findResultFiles } from "./support/results-folder.ts";

export { selectHeaders } from "./response/header-selection.ts";
export { mayHoldCapture, type Reader } from "./response/reader.ts";
export { Views } from "./response/views.ts";

const STATUSES_WITH_NO_BODY = new Set([204, 205, 304]);

export async function readResponse(response: HopResponse, hop: Hop, reader: Reader): Promise<Reading> {
	const { status, headers } = response;
	const { download, decompress } = reader.plan;
	if (download && isTheFile(response, download)) return { download: await saveDownload(response, download, reader) };

	const notSaved = download && { download: { saved: false as const } };
	if (hop.method === "HEAD" || STATUSES_WITH_NO_BODY.has(status)) {
		return { ...notSaved, ...(hasCaptures(reader) && { captureError: "the response has no body" }) };
	}
	reader.trace.phase = "body";
	const source: Source = {
		...(await collect(response, reader)),
		status,
		url: hop.url.href,
		type: parseContentType(headerValue(headers, "content-type")),
		encoded: !decompress && codingsOf(response).length > 0,
	};
	return { ...(await present(source, reader)), ...notSaved };
}

/** Gives the path of the saved body that a file:// URL names. Any other file is refused: this is not a file reader. */
export function findSavedBody(url: string, cwd: string): string {
	const typed = url.trim().slice("file://".length);
	const name = basename(typed);
	const saved = name.startsWith(SAVED_BODY_PREFIX) ? findResultFiles(cwd, () => name) : [];
	// A model may write the path as it was given, or escape it as a URL.
	const path = saved.find((file) => file === resolve(cwd, typed) || encodeURI(file) === typed);
	if (!path) throw new Error("file:// takes only a body.path or body.sourcePath that this tool saved");
	// Redaction and transcoding can leave a saved body larger than the one that was read.
	if (statRegularFile(path).size > MAX_BODY_BYTES) throw new Error("the saved body is over jq's limit of 32 MiB");
	return path;
}

export async function readSavedBody(path: string, reader: Reader): Promise<Reading> {
	const bytes = await readFile(path);
	const source = { bytes, complete: true, status: 200, url: path, type: undefined, encoded: false, savedAt: path };
	const reading = await present(source, reader);
	// A body that was saved because a capture failed still holds the value that has now been captured.
	if (hasCaptures(reader) && !reading.captureError)
		await writePrivateFile(path, (await contentOf(source, reader, "never")).data);
	return reading;
}
