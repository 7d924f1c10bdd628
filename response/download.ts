import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import type { DownloadPlan, DownloadResult, HopResponse } from "../request-types.ts";
import { AtomicFile } from "../support/atomic-file.ts";
import { codeOf, Fault, messageOf } from "../support/errors.ts";
import { headerValue } from "../support/headers.ts";
import { realTarget } from "../support/local-file.ts";
import { codingsOf, decompress, refuseBomb } from "./decompress.ts";
import { isSuccess, type Reader } from "./reader.ts";

const BATCH_BYTES = 1024 * 1024;
const BATCH_CHUNKS = 512;

/** An error page, or a part of the file that nobody asked for, must not replace a good file. */
export function isTheFile({ status }: HopResponse, { rangeAsked }: DownloadPlan): boolean {
	return isSuccess(status) && status !== 204 && status !== 205 && (status !== 206 || rangeAsked);
}

export async function saveDownload(response: HopResponse, plan: DownloadPlan, reader: Reader): Promise<DownloadResult> {
	const { trace, deadline, context } = reader;
	trace.downloading();
	const decodes = plan.decompress && codingsOf(response).length > 0;
	if (!decodes) checkSize(Number(headerValue(response.headers, "content-length")), plan);

	const target = realTarget(plan.path);
	const onDisk = <T>(step: Promise<T>) =>
		step.catch((cause: unknown) => {
			const reason = codeOf(cause) === "EEXIST" ? "it appeared during the download" : messageOf(cause);
			throw new Fault("HTTP_DOWNLOAD_FAILED", `cannot write ${plan.path}: ${reason}`, { cause });
		});
	// Made with the old file's mode, so that a private file is private while it is on its way too.
	const file = await onDisk(AtomicFile.create(target, modeOf(target) ?? 0o666));
	try {
		const hash = createHash("sha256");
		let batch: Buffer[] = [];
		let batchedAt = 0;
		let writing = Promise.resolve();
		const flush = async () => {
			await writing;
			// One batch is written while the next arrives.
			const chunks = batch;
			writing = onDisk(file.append(chunks)).then(() => chunks.forEach(free));
			writing.catch(() => {});
			batch = [];
			batchedAt = trace.decodedBytes;
		};
		for await (const chunk of decodes ? decompress(response) : response.body) {
			trace.decodedBytes += chunk.length;
			checkSize(trace.decodedBytes, plan);
			if (plan.maxBytes === undefined) refuseBomb(trace);
			deadline.signal.throwIfAborted();
			hash.update(chunk);
			batch.push(chunk);
			if (trace.decodedBytes - batchedAt >= BATCH_BYTES || batch.length >= BATCH_CHUNKS) await flush();
		}
		await flush();
		await writing;

		const sha256 = hash.digest("hex");
		if (plan.sha256 !== undefined && plan.sha256 !== sha256) {
			throw new Fault("HTTP_DOWNLOAD_FAILED", `the body's SHA-256 is ${sha256}, not ${plan.sha256}; nothing was saved`);
		}
		await context.withFileLock(target, async () => {
			deadline.signal.throwIfAborted();
			const mode = modeOf(target);
			if (mode !== undefined) await onDisk(file.setMode(mode));
			await onDisk(file.commit(plan.overwrite));
		});
		return { saved: true, path: plan.path, bytes: trace.decodedBytes, sha256 };
	} finally {
		await file.discard();
	}
}

/**
 * Left to the collector, a large download's buffers set off a full collection of Pi's heap for every 30 MB or so, which
 * doubles its time. Only a chunk that fills its memory is freed: otherwise the rest may be bytes that are still needed.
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
