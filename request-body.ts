import { randomBytes } from "node:crypto";
import { basename, extname, resolve } from "node:path";
import { CHUNK_BYTES, checkUploadFile, readSmallFile, streamFile, type UploadFile } from "./file-stream.ts";
import type { BodyInput, PartInput } from "./input/schema.ts";
import type { Pair } from "./request-types.ts";
import { checkHeaders, checkHeaderText, headerValue, isToken, parseContentType } from "./support/headers.ts";
import type { BodySource } from "./support/hop.ts";
import type { Issues } from "./support/issues.ts";
import { percentEncode } from "./support/url.ts";

type Segment = Buffer | UploadFile;

interface Builder {
	cwd: string;
	issues: Issues;
	/** Throws with the reason if the file cannot be sent. */
	openFile?(path: string): UploadFile;
}

const BINARY = "application/octet-stream";
const NOTHING = Buffer.alloc(0);

/** The types that curl gives a part by its file name. */
const TYPE_OF_EXTENSION = new Map([
	[".gif", "image/gif"],
	[".jpg", "image/jpeg"],
	[".jpeg", "image/jpeg"],
	[".png", "image/png"],
	[".svg", "image/svg+xml"],
	[".txt", "text/plain"],
	[".htm", "text/html"],
	[".html", "text/html"],
	[".pdf", "application/pdf"],
	[".xml", "application/xml"],
]);

/** `givenType` is the caller's Content-Type header, which wins over the body's own. */
export function buildBody(body: BodyInput, givenType: string | undefined, builder: Builder): BodySource {
	switch (body.type) {
		case "multipart":
			return buildMultipart(body, givenType, builder);
		case "json":
			return sourceOf([Buffer.from(body.text ?? JSON.stringify(body.value))], givenType ?? "application/json");
		case "form": {
			const form = new URLSearchParams(body.entries?.map(({ name, value }) => [name, value]));
			return sourceOf([Buffer.from(form.toString())], givenType ?? "application/x-www-form-urlencoded");
		}
		default: {
			const ownType = body.type === "text" ? "text/plain; charset=utf-8" : BINARY;
			return sourceOf([segmentOf(body, "body", builder)], givenType ?? ownType);
		}
	}
}

function segmentOf(
	content: BodyInput | PartInput["content"],
	path: string,
	{ cwd, issues, openFile = checkUploadFile }: Builder,
): Segment {
	if (content.type === "file") {
		const check = () => openFile(resolve(cwd, content.path ?? ""));
		return issues.attempt(`${path}.path`, check, "HTTP_FILE_ERROR") ?? NOTHING;
	}
	const [field, value = ""] = "text" in content ? ["text", content.text] : ["value", String(content.value)];
	if (content.type === "text") return Buffer.from(value);
	// Buffer skips what it cannot decode, so the proof of valid base64 is that it encodes back the same.
	const digits = value.replace(/[\r\n]/g, "").replace(/={1,2}$/, "");
	const bytes = Buffer.from(digits, "base64");
	if (bytes.toString("base64").replace(/=+$/, "") !== digits) {
		issues.add(`${path}.${field}`, 'is not valid base64; use A-Z, a-z, 0-9, + and /, as in "AAEC/w=="');
	}
	return bytes;
}

function buildMultipart(body: BodyInput, givenType: string | undefined, builder: Builder): BodySource {
	const { issues } = builder;
	const given = parseContentType(givenType ?? "");
	const givenBoundary = given?.params.get("boundary");
	const boundary = body.boundary ?? (givenBoundary || `pi-http-${randomBytes(16).toString("hex")}`);
	if (!/^[\w'()+,./:=? -]{0,69}[\w'()+,./:=?-]$/.test(boundary)) {
		issues.add("body.boundary", "must be 1 to 70 letters, digits or '()+_,-./:=? and spaces, with no space last");
	}
	if (givenBoundary && givenBoundary !== boundary) {
		issues.add("body.boundary", "differs from the one in the Content-Type header, so no server could read the body");
	}
	const eol = body.lineEnding === "lf" ? "\n" : "\r\n";
	const delimiter = `--${boundary}`;
	const partEnd = Buffer.from(eol);

	const segments = (body.parts ?? []).flatMap((part, index) => {
		const path = `body.parts[${index}]`;
		const head = [delimiter, ...partHeaderLines(part, path, issues), "", ""].join(eol);
		const content = segmentOf(part.content, `${path}.content`, builder);
		if (Buffer.isBuffer(content) && startsALine(delimiter, content)) {
			issues.add(
				`${path}.content`,
				"has a line that starts with the boundary, which would end the part; change boundary",
			);
		}
		return [Buffer.from(head), content, partEnd];
	});
	if (body.closeBoundary !== false) segments.push(Buffer.from(`${delimiter}--${eol}`));

	const needsBoundary = givenType === undefined || (given?.type === "multipart" && !givenBoundary);
	const parameter = needsBoundary ? `; boundary=${isToken(boundary) ? boundary : `"${boundary}"`}` : "";
	return sourceOf(segments, (givenType?.replace(/[;\s]+$/, "") ?? "multipart/form-data") + parameter);
}

const startsALine = (text: string, content: Buffer) => content.indexOf(text) === 0 || content.includes(`\n${text}`);

function partHeaderLines(part: PartInput, path: string, issues: Issues): string[] {
	const { headers = [], rawHeaderLines, content } = part;
	if (rawHeaderLines) {
		if (headers.length > 0) issues.add(`${path}.headers`, "cannot be given with rawHeaderLines");
		rawHeaderLines.forEach((line, index) => {
			if (/[\r\n]/.test(line))
				issues.add(`${path}.rawHeaderLines[${index}]`, "holds a CR or an LF; give one line each");
		});
		return rawHeaderLines;
	}
	checkHeaders(headers, `${path}.headers`, issues);
	checkHeaderText(part.contentType ?? "", `${path}.contentType`, issues);

	const filename = part.filename ?? (content.type === "file" ? basename(content.path ?? "") : undefined);
	const generated: Pair[] = [];
	if (headerValue(headers, "content-disposition") === undefined) {
		if (part.name === undefined) issues.add(`${path}.name`, "is required, unless the part gives its own headers");
		generated.push({ name: "Content-Disposition", value: disposition(part, filename) });
	}
	if (headerValue(headers, "content-type") === undefined) {
		const guessed = TYPE_OF_EXTENSION.get(extname(filename ?? "").toLowerCase());
		const contentType = part.contentType ?? guessed ?? (content.type === "file" ? BINARY : undefined);
		if (contentType) generated.push({ name: "Content-Type", value: contentType });
	} else if (part.contentType !== undefined) {
		issues.add(`${path}.contentType`, "cannot be given with a Content-Type in the part's headers");
	}
	return [...generated, ...headers].map(({ name, value }) => `${name}: ${value}`);
}

function disposition({ name = "", filenameEncoding = "raw" }: PartInput, filename: string | undefined): string {
	// As curl and browsers do: these three would end the string or the header.
	const quote = (text: string) => `"${text.replace(/["\r\n]/g, percentEncode)}"`;
	let value = `form-data; name=${quote(name)}`;
	if (filename === undefined) return value;
	if (filenameEncoding !== "rfc5987") value += `; filename=${quote(filename)}`;
	if (filenameEncoding !== "raw") value += `; filename*=UTF-8''${percentEncode(filename)}`;
	return value;
}

export const bodyOfBytes = (bytes: Buffer, contentType: string) => sourceOf([bytes], contentType);

function sourceOf(segments: Segment[], contentType: string): BodySource {
	const length = segments.reduce((sum, segment) => sum + sizeOf(segment), 0);
	const isInMemory = segments.every(Buffer.isBuffer);
	// A large body streams even from memory, so that what has been sent of it is known.
	const open: BodySource["open"] = (isDrained) =>
		isInMemory && length <= CHUNK_BYTES ? Buffer.concat(segments) : streamSegments(segments, isDrained);
	return { segments, length, contentType, readsFiles: !isInMemory, open };
}

const sizeOf = (segment: Segment) => (Buffer.isBuffer(segment) ? segment.length : segment.size);

function* slices(bytes: Buffer): Generator<Buffer> {
	for (let start = 0; start < bytes.length; start += CHUNK_BYTES) yield bytes.subarray(start, start + CHUNK_BYTES);
}

/** Small segments are joined, so that a thousand parts are not three thousand writes. */
async function* streamSegments(segments: Segment[], isDrained: () => boolean): AsyncGenerator<Buffer> {
	const batch: Buffer[] = [];
	let batchSize = 0;
	const flush = () => {
		batchSize = 0;
		return Buffer.concat(batch.splice(0));
	};
	for (const segment of segments) {
		if (sizeOf(segment) <= CHUNK_BYTES) {
			const bytes = Buffer.isBuffer(segment) ? segment : readSmallFile(segment);
			batch.push(bytes);
			batchSize += bytes.length;
			if (batchSize >= CHUNK_BYTES) yield flush();
		} else {
			if (batchSize > 0) yield flush();
			yield* Buffer.isBuffer(segment) ? slices(segment) : streamFile(segment, isDrained);
		}
	}
	if (batchSize > 0) yield flush();
}
