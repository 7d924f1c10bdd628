import { isUtf8 } from "node:buffer";
import { setImmediate as breathe } from "node:timers/promises";
import type { MIMEType } from "node:util";
import { getBOMEncoding, TextDecoder } from "@exodus/bytes/encoding-lite.js";
import sniffEncoding from "html-encoding-sniffer";
import { lazy } from "../support/lazy.ts";
import { dropSplitCharacter } from "../support/utf8.ts";

/** Node's own TextDecoder gets windows-1252 and GBK wrong. This import adds the multi-byte charsets to the library's. */
const loadAllCharsets = lazy(() => import("@exodus/bytes/encoding.js"));

const TEXT_TYPE = /^text\/|[/+-](json|jsonl|ndjson|json-seq|xml|yaml|toml|javascript|ecmascript|sh|urlencoded)$/;
const BINARY_TYPE = /^(image|audio|video|font)\/|[/+.-](pdf|zip|gzip|zstd|tar|wasm|protobuf|msgpack|cbor)$/;
const SLICE_BYTES = 256 * 1024;

/** When a body counts as text. */
export type TextRule = "never" | "by type and bytes" | "by bytes" | "always";

export interface Text {
	/** With no BOM. */
	utf8: Buffer;
	/** The bytes that it was decoded from. */
	original: Buffer;
}

export const isHtmlType = (type: MIMEType | undefined) => /^text\/html$|\/xhtml\+xml$/.test(type?.essence ?? "");

/** Servers label HTML as plain text, and JSON as HTML, so the first characters have a say. */
export function isHtml(bytes: Buffer, type: MIMEType | undefined): boolean {
	const start = bytes.toString("latin1", 0, 1024);
	if (start.includes("\0")) return false;
	if (isHtmlType(type)) return !/^\s*[[{]/.test(start) || /<(html|body|div|p)\b/i.test(start);
	return /^\s*(<\?xml[^>]*>\s*)?(<!--[^>]*>\s*)*<(!doctype html|html|head|body)[\s>]/i.test(start);
}

/** Gives the body as text, or nothing when it is not. UTF-8 is not copied. */
export async function decodeText(
	bytes: Buffer,
	type: MIMEType | undefined,
	complete: boolean,
	rule: TextRule,
): Promise<Text | undefined> {
	const essence = type?.essence ?? "";
	const isTextType = TEXT_TYPE.test(essence);
	if (rule === "never" || (rule === "by type and bytes" && !isTextType && BINARY_TYPE.test(essence))) return undefined;

	const xml = /[/+]xml$/.test(essence);
	const encoding = sniffEncoding(bytes, {
		transportLayerEncodingLabel: type?.params.get("charset") ?? undefined,
		defaultEncoding: "UTF-8",
		...(xml ? { xml } : { maxPrescanBytes: isHtml(bytes, type) ? 4096 : 0 }),
	});
	const whole = complete ? bytes : dropSplitCharacter(bytes);
	// Many servers put ISO-8859-1 on everything, and text that really is Latin-1 is all but never valid UTF-8.
	const isAlreadyUtf8 = encoding === "UTF-8" || (encoding === "windows-1252" && isUtf8(whole));
	const utf8 = isAlreadyUtf8
		? whole.subarray(getBOMEncoding(bytes) ? 3 : 0)
		: await transcode(bytes, encoding, complete, rule !== "always");
	const text = { utf8: utf8 ?? bytes, original: isAlreadyUtf8 ? whole : bytes };
	if (rule === "always") return text;
	if (!utf8 || !isUtf8(utf8)) return undefined;
	// Text has no NULs, and unlabelled bytes with other control codes are more likely data that happens to be valid.
	const start = utf8.toString("latin1", 0, 1024);
	// biome-ignore lint/suspicious/noControlCharactersInRegex: logs have colour codes
	return (isTextType ? start.includes("\0") : /[^\t-\r\x1b\x20-\xff]/.test(start)) ? undefined : text;
}

/** In slices, so that a large body does not stall Pi. */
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
