import { isUtf8 } from "node:buffer";
import { createRequire } from "node:module";
import { setImmediate as breathe } from "node:timers/promises";
import type { MIMEType } from "node:util";
import { getBOMEncoding, normalizeEncoding, TextDecoder } from "@exodus/bytes/encoding-lite.js";
import type { BodyNotes } from "../request-types.ts";
import { lazy } from "../support/lazy.ts";
import { joinNotices } from "../support/text.ts";
import { dropSplitCharacter } from "../support/utf8.ts";
import type { Body, BodyFormat } from "../views/body.ts";
import { isPdf } from "../views/conditions.ts";
import type { ResponsePlan } from "./plan.ts";

/** Node's own TextDecoder gets windows-1252 and GBK wrong. This import adds the multi-byte charsets to the library's. */
const loadAllCharsets = lazy(() => import("@exodus/bytes/encoding.js"));

interface SniffOptions {
	xml?: boolean;
	transportLayerEncodingLabel?: string | undefined;
	defaultEncoding?: string;
	maxPrescanBytes?: number;
}

/** Required and not imported, which is quicker for CommonJS code. */
const sniffEncoding: (bytes: Uint8Array, options: SniffOptions) => string = createRequire(import.meta.url)(
	"html-encoding-sniffer",
);

const TEXT_TYPE = /^text\/|[/+-](json|jsonl|ndjson|json-seq|xml|yaml|csv|toml|javascript|ecmascript|sh|urlencoded)$/;
const BINARY_TYPE = /^(image|audio|video|font)\/|[/+.-](pdf|zip|gzip|zstd|tar|wasm|protobuf|msgpack|cbor)$/;
const SLICE_BYTES = 256 * 1024;

const FORMAT_OF_TYPE: [RegExp, BodyFormat][] = [
	[/[/+-](json|jsonl|ndjson)$/, "json"],
	[/^text\/event-stream$/, "events"],
	[/^text\/(x-)?markdown$/, "markdown"],
	[/[/+]xml$/, "xml"],
	[/[/+-]ya?ml$/, "yaml"],
	[/[/+-](csv|comma-separated-values)$/, "csv"],
	[/[/-](tsv|tab-separated-values)$/, "tsv"],
];

/** For a Content-Type that names none of those formats. */
const FORMAT_OF_PATH: [RegExp, BodyFormat][] = [
	[/^[^?]*\.ya?ml(\?|$)/i, "yaml"],
	[/^[^?]*\.csv(\?|$)/i, "csv"],
	[/^[^?]*\.tsv(\?|$)/i, "tsv"],
];

/** A body's bytes, and what is known of them. */
interface RawBody extends Pick<Body, "cut" | "isWholeEvents" | "notes"> {
	bytes: Buffer;
	type: MIMEType | undefined;
	isCompressed: boolean;
	/** The URL's path and query. */
	path?: string;
}

/** Servers label HTML as plain text, and JSON as HTML, so the first characters have a say. */
function isHtml(bytes: Buffer, essence: string): boolean {
	const start = bytes.toString("latin1", 0, 1024);
	if (start.includes("\0")) return false;
	if (/^text\/html$|\/xhtml\+xml$/.test(essence)) return !/^\s*[[{]/.test(start) || /<(html|body|div|p)\b/i.test(start);
	return /^\s*(<\?xml[^>]*>\s*)?(<!--[^>]*>\s*)*<(!doctype html|html|head|body)[\s>]/i.test(start);
}

export const isCharset = (label: string) => (normalizeEncoding(label) ?? "replacement") !== "replacement";

/** Gives the body as text if it is text, or is wanted as text. UTF-8 is not copied. */
export async function decodeBody(raw: RawBody, plan: ResponsePlan): Promise<Body> {
	const { bytes, type, cut, notes } = raw;
	const { mode, charset, needsWholeBody, views } = plan;
	const binary: Body = { data: bytes, asSent: bytes, format: "binary", cut, notes };
	const essence = type?.essence ?? "";
	const isTextType = TEXT_TYPE.test(essence) || charset !== undefined;
	// If a filter needs the body, try it as text even under a binary Content-Type, which servers often get wrong.
	const isWantedAsBytes = !needsWholeBody && (mode === "base64" || (!isTextType && BINARY_TYPE.test(essence)));
	if (mode !== "text" && (raw.isCompressed || isWantedAsBytes)) return binary;

	const encoding = charset ? (normalizeEncoding(charset) ?? "") : encodingOf(raw);
	const whole = cut ? dropSplitCharacter(bytes) : bytes;
	const asText = (data: Buffer, more?: BodyNotes): Body => ({
		data,
		asSent: encoding === "utf-8" ? whole : bytes,
		format: formatOf(data, raw, plan),
		cut,
		isWholeEvents: raw.isWholeEvents,
		notes: { ...notes, ...more },
	});
	const utf8 =
		encoding === "utf-8"
			? isUtf8(whole) && whole.subarray(getBOMEncoding(bytes) === "utf-8" ? 3 : 0)
			: await transcode(bytes, encoding, !cut, true);
	if (utf8 && (mode === "text" || readsAsText(utf8, isTextType))) return asText(utf8);
	const seemsText = readsAsText(bytes, isTextType);
	if (mode !== "text" && (utf8 || !seemsText)) return binary;

	const notice = joinNotices(notes.notice, `the text is not valid ${encoding}; give its charset in response.charset`);
	// One stray byte should not cost a whole page, while JSON with one is not JSON.
	const takesLoss = mode === "text" || (needsWholeBody && views.every((view) => view.takesLossyText));
	const lossy = takesLoss && (await transcode(bytes, encoding, !cut, false));
	return lossy ? { ...asText(lossy, { notice }), isLossy: true } : { ...binary, notes: { ...notes, notice } };
}

function formatOf(data: Buffer, { type, path = "" }: RawBody, { maxEvents }: ResponsePlan): BodyFormat {
	const essence = type?.essence ?? "";
	if (isHtml(data, essence)) return "html";
	const start = data.toString("latin1", 0, 100);
	const [, labelled] =
		FORMAT_OF_TYPE.find(([types]) => types.test(essence)) ?? FORMAT_OF_PATH.find(([paths]) => paths.test(path)) ?? [];
	// An export that has failed, or is not ready, often answers in JSON, which would read as a header with no rows.
	if ((labelled === "csv" || labelled === "tsv") && /^\s*(\{\s*["}]|\[\s*[[\]{"])/.test(start)) return "text";
	return labelled ?? (maxEvents && !/^\s*[[{]/.test(start) ? "events" : "text");
}

function encodingOf({ bytes, type, cut }: RawBody): string {
	// Most bodies are this, and the search for a declaration is slow.
	if (type?.essence === "application/json" && !type.params.has("charset") && !getBOMEncoding(bytes)) return "utf-8";
	const xml = /[/+]xml$/.test(type?.essence ?? "");
	const encoding = sniffEncoding(bytes, {
		transportLayerEncodingLabel: type?.params.get("charset") ?? undefined,
		defaultEncoding: "UTF-8",
		...(xml ? { xml } : { maxPrescanBytes: isHtml(bytes, type?.essence ?? "") ? 4096 : 0 }),
	}).toLowerCase();
	// Many servers put ISO-8859-1 on everything, and text that really is Latin-1 is all but never valid UTF-8.
	return encoding === "windows-1252" && isUtf8(cut ? dropSplitCharacter(bytes) : bytes) ? "utf-8" : encoding;
}

/** Text has no NULs, and unlabelled bytes with other control codes are more likely data that happens to be valid. */
function readsAsText(bytes: Buffer, isTextType: boolean): boolean {
	const start = bytes.toString("latin1", 0, 1024);
	if (isPdf(bytes)) return false;
	// biome-ignore lint/suspicious/noControlCharactersInRegex: logs have colour codes
	return isTextType ? !start.includes("\0") : !/[^\t-\r\x1b\x20-\xff]/.test(start);
}

/** Converts to UTF-8 in slices, so that a large body does not block the event loop. */
async function transcode(
	bytes: Buffer,
	encoding: string,
	complete: boolean,
	fatal: boolean,
): Promise<Buffer | undefined> {
	await loadAllCharsets();
	try {
		const decoder = new TextDecoder(encoding, { fatal });
		const slices: Buffer[] = [];
		for (let start = 0; start < bytes.length; start += SLICE_BYTES) {
			if (start > 0) await breathe();
			const stream = !complete || start + SLICE_BYTES < bytes.length;
			slices.push(Buffer.from(decoder.decode(bytes.subarray(start, start + SLICE_BYTES), { stream })));
		}
		return Buffer.concat(slices);
	} catch {
		return undefined;
	}
}
