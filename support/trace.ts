import type { Phase, Progress, RedirectRecord, RequestState } from "../request-types.ts";

/** Milliseconds since `start`, to a tenth. */
export const msSince = (start: number) => Math.round((performance.now() - start) * 10) / 10;

/** The one record of what a call has done so far. */
export class Trace {
	readonly startedAt = performance.now();
	phase: Phase = "prepare";
	networkStartedAt = this.startedAt;
	firstByteMs: number | null = null;
	uploadedBytes = 0;
	/** What is left of the last hop's body. */
	unsentBytes = 0;
	/** Set from an early answer until the last byte of the upload has left Node. */
	uploadPending = false;
	receivedBytes = 0;
	decodedBytes = 0;
	readonly redirects: RedirectRecord[] = [];
	readonly droppedHeaders = new Set<string>();
	/** Called whenever bytes move. */
	onMovement: (() => void) | undefined;

	#hopsWritten = 0;
	#answered = false;
	#activity: { stage: Progress["stage"]; total: number | undefined; startedAt: number; done: number } | undefined;

	delaying(delayMs: number): void {
		this.phase = "delay";
		this.#begin("delay", delayMs);
	}

	connecting(): void {
		this.phase = "connect";
		this.#activity = undefined;
	}

	hopWritten(bodyLength: number): void {
		this.#hopsWritten++;
		this.#answered = false;
		this.unsentBytes = bodyLength;
		this.phase = "upload";
		if (bodyLength > 0) this.#begin("upload", bodyLength);
	}

	sent(bytes: number): void {
		this.uploadedBytes += bytes;
		this.unsentBytes -= bytes;
		this.#moved(this.#answered ? 0 : bytes);
	}

	hopSent(): void {
		if (this.#answered) return;
		this.phase = "headers";
		this.#activity = undefined;
	}

	headersArrived(bodyLength: number | undefined): void {
		this.#answered = true;
		this.phase = "headers";
		this.firstByteMs = msSince(this.networkStartedAt);
		this.receivedBytes = 0;
		this.#begin("receive", bodyLength);
	}

	downloading(): void {
		this.phase = "download";
		if (this.#activity) this.#activity.stage = "download";
	}

	received(bytes: number): void {
		this.receivedBytes += bytes;
		this.#moved(bytes);
	}

	/** Whether the last hop was answered before all of its body had gone. */
	get uploadIncomplete(): boolean {
		return this.unsentBytes > 0 || this.uploadPending;
	}

	get requestState(): RequestState {
		const written = this.#hopsWritten > 0;
		return {
			outcome: !written ? "not_sent" : this.#answered ? "response_received" : "sent_no_response",
			networkTransactions: this.#hopsWritten,
			initialRequestStarted: written,
			uploadedBytes: this.uploadedBytes,
			responseHeadersReceived: this.#answered,
		};
	}

	get progress(): Progress | undefined {
		if (!this.#activity) return undefined;
		const { stage, total, startedAt, done } = this.#activity;
		const elapsedMs = Math.round(msSince(startedAt));
		return { stage, total, elapsedMs, done: stage === "delay" ? elapsedMs : done };
	}

	#begin(stage: Progress["stage"], total: number | undefined): void {
		this.#activity = { stage, total, startedAt: performance.now(), done: 0 };
		this.onMovement?.();
	}

	#moved(bytes: number): void {
		if (this.#activity) this.#activity.done += bytes;
		this.onMovement?.();
	}
}
