import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import { dirname } from "node:path";
import type { DownloadResult } from "../request-types.ts";
import { AtomicFile, removeAbandoned } from "../support/atomic-file.ts";
import { codeOf, Fault, messageOf } from "../support/errors.ts";
import { realTarget } from "../support/file-names.ts";
import { headerValue, isSuccess } from "../support/headers.ts";
import type { AnsweredHop, HopResponse } from "../support/hop.ts";
import type { FileLock } from "../support/host-types.ts";
import { hiddenTextRefusal, standInsIn } from "../support/stand-ins.ts";
import type { Body } from "../views/body.ts";
import { codingsOf, decompress, refuseBomb } from "./decompress.ts";
import type { DownloadPlan } from "./plan.ts";
import type { Viewed } from "./present.ts";
import { rangeAskedIn, rangeMismatch } from "./range.ts";
import type { Reply } from "./reply.ts";

const BATCH_BYTES = 1024 * 1024;
const BATCH_CHUNKS = 512;

/** These say that the file is not ready, or that there is none. */
const WITHOUT_THE_FILE = new Set([202, 204, 205]);

/** An error page, a receipt, or a part of the file that nobody asked for, must not replace a good file. */
export function isTheFile(record: AnsweredHop): boolean {
	const { status } = record.head;
	return isSuccess(status) && !WITHOUT_THE_FILE.has(status) && (status !== 206 || rangeAskedIn(record) !== undefined);
}

export async function saveDownload(
	response: HopResponse,
	plan: DownloadPlan,
	withFileLock: FileLock,
	signal: AbortSignal,
): Promise<DownloadResult> {
	const { record } = response;
	const decodes = plan.decompress && codingsOf(record.head, "content-encoding").length > 0;
	if (!decodes) checkSize(Number(headerValue(record.head.headers, "content-length")), plan);

	async function* chunks() {
		for await (const chunk of decompress(response, decodes, signal)) {
			record.decodedBytes += chunk.length;
			if (plan.maxBytes === undefined) refuseBomb(record);
			yield chunk;
		}
		const mismatch = record.head.status === 206 && rangeMismatch(record, record.receivedBytes);
		if (mismatch) throw new Fault("HTTP_DOWNLOAD_FAILED", `${mismatch}; nothing was saved`);
	}
	return writeTarget(chunks(), plan, withFileLock, signal);
}

/** Saves what the views made of a body, but only if that is all that was asked for. */
export async function saveOutput(
	{ record, repeats, isIncomplete }: Reply,
	viewed: Viewed | undefined,
	plan: DownloadPlan,
	withFileLock: FileLock,
	signal: AbortSignal,
): Promise<Pick<Reply, "download" | "failure">> {
	const { source, output, failure, errors } = viewed ?? {};
	const isCut = source?.notes.fileTruncated || (output?.cut && !output.isWholeEvents);
	const isWanted = !record || repeats?.pages !== undefined || isTheFile(record);
	if (!output || failure || errors || isIncomplete || isCut || !isWanted) return { download: { saved: false } };
	const [standIn] = output.standIns ? standInsIn(output.data.toString(), output.standIns) : [];
	if (standIn)
		return {
			download: { saved: false },
			failure: new Fault("HTTP_DOWNLOAD_FAILED", `the output ${hiddenTextRefusal(standIn)}`),
		};
	// A copy, since the write frees what it is given.
	const bytes = Buffer.concat([outputBytes(output)]);
	let lines = 0;
	for (let at = bytes.indexOf(0x0a); at >= 0; at = bytes.indexOf(0x0a, at + 1)) lines++;
	if (bytes.length > 0 && bytes.at(-1) !== 0x0a) lines++;
	return writeTarget([bytes], plan, withFileLock, signal).then(
		(download) => ({ download: { ...download, lines } }),
		(cause: unknown) => ({ download: { saved: false }, failure: cause }),
	);
}

/** A body or a view's output, as a file or a pipe gets it. */
export function outputBytes({ format, data }: Body): Buffer {
	if (format === "values") return rawLines(data);
	return format === "lines" && data.length > 0 ? Buffer.concat([data, Buffer.from("\n")]) : data;
}

/** As `jq -r` prints them. */
function rawLines(values: Buffer): Buffer {
	const lines = values.length > 0 ? values.toString().split("\n") : [];
	return Buffer.from(lines.map((line) => `${line.startsWith('"') ? JSON.parse(line) : line}\n`).join(""));
}

/**
 * Writes the file atomically. It frees each chunk's memory once that is written, so the caller must not use them again.
 */
async function writeTarget(
	chunks: AsyncIterable<Buffer> | Buffer[],
	plan: DownloadPlan,
	withFileLock: FileLock,
	signal: AbortSignal,
): Promise<DownloadResult> {
	const target = realTarget(plan.path);
	const onDisk = async <T>(step: () => Promise<T>) => {
		try {
			return await step();
		} catch (cause) {
			const reason = codeOf(cause) === "EEXIST" ? "it appeared during the download" : messageOf(cause);
			throw new Fault("HTTP_DOWNLOAD_FAILED", `cannot write ${plan.path}: ${reason}`, { cause });
		}
	};
	// Made with the old file's mode, so that a private file is private while it is on its way too.
	const file = await onDisk(() => AtomicFile.create(target, modeOf(target) ?? 0o666));
	const sweeping = removeAbandoned(dirname(target));
	try {
		const hash = createHash("sha256");
		let batch: Buffer[] = [];
		let [bytes, batchedAt] = [0, 0];
		let writing = Promise.resolve();
		const flush = async () => {
			await writing;
			// One batch is written while the next arrives.
			const full = batch;
			writing = onDisk(() => file.append(full)).then(() => full.forEach(free));
			writing.catch(() => {});
			batch = [];
			batchedAt = bytes;
		};
		for await (const chunk of chunks) {
			bytes += chunk.length;
			checkSize(bytes, plan);
			signal.throwIfAborted();
			hash.update(chunk);
			batch.push(chunk);
			if (bytes - batchedAt >= BATCH_BYTES || batch.length >= BATCH_CHUNKS) await flush();
		}
		await flush();
		await writing;

		const sha256 = hash.digest("hex");
		if (plan.sha256 !== undefined && plan.sha256 !== sha256) {
			throw new Fault("HTTP_DOWNLOAD_FAILED", `the body's SHA-256 is ${sha256}, not ${plan.sha256}; nothing was saved`);
		}
		await withFileLock(target, async () => {
			signal.throwIfAborted();
			await onDisk(async () => {
				const mode = modeOf(target);
				if (mode !== undefined) await file.setMode(mode);
				await file.commit(plan.overwrite);
			});
		});
		return { saved: true, path: plan.path, bytes, sha256 };
	} finally {
		await Promise.all([file.discard(), sweeping]);
	}
}

/**
 * Frees a chunk's memory at once. Otherwise a large download sets off a full garbage collection every 30 MB or so,
 * which doubles its time. A chunk that is only a part of its ArrayBuffer is left, since the rest may still be in use.
 */
function free({ buffer, length }: Buffer): void {
	if (length === buffer.byteLength && buffer instanceof ArrayBuffer) buffer.transfer(0);
}

function checkSize(bytes: number, { maxBytes }: DownloadPlan): void {
	if (maxBytes === undefined || !(bytes > maxBytes)) return;
	throw new Fault(
		"HTTP_RESPONSE_TOO_LARGE",
		`the body has at least ${bytes} bytes, over download.maxBytes (${maxBytes})`,
	);
}

/** Set-user-ID and its kin are left out: they were granted to the old content. */
function modeOf(path: string): number | undefined {
	const stats = statSync(path, { throwIfNoEntry: false });
	return stats && stats.mode & 0o777;
}
