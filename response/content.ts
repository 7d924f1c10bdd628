import { randomBytes, webcrypto } from "node:crypto";
import type { MIMEType } from "node:util";
import type { BodyResult, Reading, WholeBody } from "../request-types.ts";
import { messageOf } from "../support/errors.ts";
import { lazy } from "../support/lazy.ts";
import { saveResultFile } from "../support/results-folder.ts";
import { startOfText } from "../support/utf8.ts";
import type { Collected } from "./collect.ts";
import { checkImage, imageTypeOf } from "./image.ts";
import type { Reader } from "./reader.ts";
import { decodeText, isHtml, type TextRule } from "./text.ts";
import { Views } from "./views.ts";

export const SAVED_BODY_PREFIX = "http-body-";
const MAX_INLINE_BINARY = 4096;

export interface Source extends Collected {
	status: number;
	url: string;
	type: MIMEType | undefined;
	/** Whether the bytes are still compressed. */
	encoded: boolean;
	/** Where these very bytes are saved already. */
	savedAt?: string;
}

/** A body that is fit to be shown: decoded and redacted. */
export interface Content extends WholeBody {
	/** What `bytes` and `sha256` describe: the server's bytes, unless a view or a redaction has changed them. */
	measured: Buffer;
	/** Writes the same file as `save`, without the cost of a shape. */
	write(): Promise<string>;
}

/** The source as it is, up to `limit` of its bytes. */
export async function contentOf(source: Source, reader: Reader, rule: TextRule, limit?: number): Promise<Content> {
	const raw = source.bytes.subarray(0, limit);
	const complete = source.complete && raw.length === source.bytes.length;
	const text = await decodeText(raw, source.type, complete, source.encoded && rule !== "always" ? "never" : rule);
	const decoded = text?.utf8 ?? raw;
	const data = (await reader.secrets?.redactBytes(decoded, complete)) ?? decoded;
	const isAsSent = data === decoded;
	const measured = isAsSent ? (text?.original ?? raw) : data;
	const extension = () => (text ? textExtension(data, source.type) : (imageTypeOf(data) ?? "bin"));
	const savedAt = isAsSent && complete ? source.savedAt : undefined;
	return {
		data,
		measured,
		encoding: text ? "utf8" : "base64",
		cut: !complete,
		...saving(data, extension, reader, savedAt),
	};
}

/** The output of a view. It is redacted again, because a view can decode what hid a secret. */
export async function viewContent(output: Buffer, extension: string, reader: Reader): Promise<Content> {
	const whole = (await reader.secrets?.redactBytes(output, true)) ?? output;
	const data = startOfText(whole, reader.plan.maxBytes ?? whole.length);
	return {
		data,
		measured: data,
		encoding: "utf8",
		cut: data.length < whole.length,
		...saving(data, () => extension, reader),
	};
}

export async function describe(content: Content, { plan, context }: Reader): Promise<Reading & { body: BodyResult }> {
	const { data, measured, encoding, cut } = content;
	const isAutoBinary = encoding === "base64" && plan.mode !== "base64";
	const saved = isAutoBinary && data.length > MAX_INLINE_BINARY ? await trySave(content) : undefined;
	const limit = context.outputBudget;
	const captured = encoding === "utf8" ? startOfText(data, limit) : data.subarray(0, limit);
	const body: BodyResult = saved?.path
		? { ...saved, bytes: measured.length, captureTruncated: cut }
		: {
				encoding,
				content: captured.toString(encoding),
				bytes: measured.length,
				captureTruncated: cut || captured.length < data.length,
				outputTruncated: false,
				...saved,
			};
	if (plan.details !== "compact") {
		// Web Crypto hashes in the thread pool.
		body.sha256 = Buffer.from(await webcrypto.subtle.digest("SHA-256", measured)).toString("hex");
		body.hashScope = cut ? "captured" : "full";
	}
	const image = isAutoBinary && !cut ? await checkImage(data) : undefined;
	if (typeof image === "string") body.imageOmitted = image;
	return { body, whole: content, ...(typeof image === "object" && { image }) };
}

export function trySave(content: Content): Promise<BodyResult> {
	return content.save().catch((error: unknown) => ({ saveError: messageOf(error) }));
}

function textExtension(text: Buffer, type: MIMEType | undefined): string {
	if (/^\s*[[{]/.test(text.toString("latin1", 0, 1024))) return "json";
	return isHtml(text, type) ? "html" : "txt";
}

function saving(
	data: Buffer,
	extension: () => string,
	{ context }: Reader,
	savedAt?: string,
): Pick<Content, "write" | "save"> {
	const write = lazy(async () => {
		// The name is short because the model pays for it, and types it back.
		const name = `${SAVED_BODY_PREFIX}${randomBytes(6).toString("hex")}.${extension()}`;
		return savedAt ?? saveResultFile(context.cwd, () => name, data);
	});
	const save = lazy(async () => {
		// Saving can happen after the call's own views are closed.
		const views = new Views(context.signal);
		try {
			const [path, shape] = await Promise.all([
				write(),
				extension() === "json" ? views.shape(data).catch(() => undefined) : undefined,
			]);
			return shape === undefined ? { path } : { path, shape };
		} finally {
			views.close();
		}
	});
	return { write, save };
}
