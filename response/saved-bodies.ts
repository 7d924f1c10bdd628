import { randomInt } from "node:crypto";
import { readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { BodyNotes } from "../request-types.ts";
import { writePrivateFile } from "../support/atomic-file.ts";
import { codeOf, messageOf } from "../support/errors.ts";
import { foldName, realTarget } from "../support/file-names.ts";
import { MAX_BODY_BYTES } from "../support/limits.ts";
import { statRegularFile } from "../support/local-file.ts";
import { isResultFile, saveResultFile } from "../support/results-folder.ts";
import { likelyStandIns, standInsIn } from "../support/stand-ins.ts";
import { joinNotices } from "../support/text.ts";
import type { Body, BodyFormat } from "../views/body.ts";
import { mayBeJson } from "../views/survey.ts";
import { imageTypeOf } from "./image.ts";
import type { ResponsePlan } from "./plan.ts";
import { decodeBody } from "./text.ts";

const PREFIX = "http-body-";
const WAS_REDACTED = "secrets were hidden in this saved body, so filters see {{name}} in their place";

/** Where a body came from. The URL is fit to be shown, and has no query. */
export interface Provenance {
	origin: string;
	session?: string | undefined;
	url: string;
	/** A hash of the path that a POST was sent to, by which a session knows its login again. */
	postedTo?: string | undefined;
}

/** What a saved body remembers, in a file beside it. One that 0.2 saved has none. */
interface About extends Provenance {
	version: 1;
	format: BodyFormat;
	/** Whether it is withheld, as a login's reply is. */
	sealed?: boolean | undefined;
	/** What the tool wrote in place of secrets. 0.4 and earlier did not record this. */
	standIns?: string[] | undefined;
	notes: Pick<BodyNotes, "fileTruncated" | "truncationCause" | "redactions" | "notice">;
}

export interface SavedBody {
	path: string;
	size: number;
	about: Partial<About>;
}

const aboutPathOf = (path: string) =>
	join(dirname(path), foldName(basename(path)).replace(/^http-body-([^.]*).*/, "http-about-$1.json"));

export const isNamedAsSavedBody = (path: string) => foldName(basename(path)).startsWith(PREFIX);

/** Throws unless the file is one that the tool saved. */
export function findSavedBody(path: string, cwd: string): SavedBody {
	if (!isResultFile(cwd, path)) throw new Error(`${path} is not a body.path or body.sourcePath that this tool saved`);
	// Redaction and transcoding can leave a saved body larger than the one that was read.
	const { size } = statRegularFile(path);
	if (size > MAX_BODY_BYTES) throw new Error("the saved body is over the limit of 32 MiB");
	return { path, size, about: readAbout(aboutPathOf(path)) };
}

function readAbout(path: string): Partial<About> {
	try {
		const about: Partial<About> = JSON.parse(readFileSync(path, "utf8"));
		if (about.version === 1) return about;
	} catch (error) {
		if (codeOf(error) === "ENOENT") return {};
	}
	throw new Error(`${path}, which says whether the body is whole and may be shown, is damaged or from a later version`);
}

export const holdsText = ({ path }: SavedBody, text: string) => readFileSync(path).includes(text);

/** Such a file has `{{name}}` where the server sent a value, so sending it would store false data. */
export function refuseRedactedUpload(typedPath: string): void {
	const path = realTarget(typedPath);
	const { notes, standIns } = isNamedAsSavedBody(path) ? readAbout(aboutPathOf(path)) : {};
	if (standIns?.length ?? notes?.redactions)
		throw new Error(`${typedPath} is a saved body in which secrets were hidden; use download to get its true bytes`);
}

export async function openSavedBody({ path, about }: SavedBody, plan: ResponsePlan): Promise<Body> {
	const bytes = await readFile(path);
	const { format = "binary", sealed, notes = {} } = about;
	// A binary body is decoded afresh, so its old notice, which can only be about its charset, is dropped.
	const earlier = format === "binary" ? undefined : notes.notice?.replace(WAS_REDACTED, "").replace(/; $/, "");
	const notice = joinNotices(earlier, notes.redactions ? WAS_REDACTED : undefined) || undefined;
	// What there is of a cut body may be filtered. Its notes still say that it was cut.
	const known = { cut: false, notes: { ...notes, notice } };
	const body: Body =
		format === "binary"
			? await decodeBody({ ...known, bytes, type: undefined, isCompressed: false }, plan)
			: { ...known, data: bytes, format };
	const standIns = about.standIns ?? (notes.redactions ? likelyStandIns(body.data.toString()) : undefined);
	return { ...body, isWithheld: sealed, standIns };
}

/** Writes one call's bodies to the results folder. None is written twice. */
export class SavedBodies {
	readonly #cwd: string;
	readonly #provenance: Provenance;
	readonly #paths = new Map<Buffer, string>();

	/** `opened` is the file that the call has read, which needs no copy. */
	constructor(cwd: string, provenance: Provenance, opened?: { path: string; body: Body | undefined }) {
		this.#cwd = cwd;
		this.#provenance = provenance;
		if (opened?.body) this.#paths.set(opened.body.data, opened.path);
	}

	/** Gives the path in this field, or else why it could not be written. */
	async write<Field extends string>(body: Body, field: Field) {
		// The name is short, and of digits, because the model pays for it and types it back.
		const name = `${PREFIX}${randomInt(1e11, 1e12)}.${extensionOf(body)}`;
		const written: Partial<Record<Field | "saveError", string>> = {};
		try {
			written[field] =
				this.#paths.get(body.data) ?? (await this.#note(await saveResultFile(this.#cwd, name, body.data), body));
		} catch (error) {
			written.saveError = messageOf(error);
		}
		return written;
	}

	async replace({ path }: SavedBody, body: Body): Promise<void> {
		await writePrivateFile(path, body.data);
		await this.#note(path, body);
	}

	async #note(path: string, body: Body): Promise<string> {
		await writeAbout(path, body, this.#provenance);
		this.#paths.set(body.data, path);
		return path;
	}
}

function writeAbout(
	path: string,
	{ data, format, isWithheld: sealed = false, cut, notes, standIns: possible }: Body,
	provenance: Provenance,
): Promise<void> {
	const { redactions, notice, truncationCause = cut ? "only its start was read" : undefined } = notes;
	const kept = { ...(truncationCause && { fileTruncated: true as const, truncationCause }), redactions, notice };
	const standIns = possible && standInsIn(data.toString(), possible);
	const about: About = { version: 1, ...provenance, format, sealed, standIns, notes: kept };
	return writePrivateFile(aboutPathOf(path), Buffer.from(JSON.stringify(about)));
}

function extensionOf(body: Body): string {
	if (body.format === "binary") return imageTypeOf(body.data) ?? "bin";
	if (mayBeJson(body)) return "json";
	return /^(html|xml|yaml|csv|tsv)$/.test(body.format) ? body.format : body.format === "markdown" ? "md" : "txt";
}
