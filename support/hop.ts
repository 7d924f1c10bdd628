import type { Pair, Phase, RequestUrl } from "../request-types.ts";

export type { RequestUrl };

export interface BodySource {
	/** Its bytes and its files, in order. */
	segments: (Buffer | { path: string; size: number })[];
	length: number;
	contentType: string;
	readsFiles: boolean;
	/**
	 * Starts from the first byte each time. To save memory, a chunk's buffer is reused once `isDrained` says that the
	 * socket has sent it.
	 */
	open(isDrained: () => boolean): Buffer | AsyncIterable<Buffer>;
}

/** A header as it travels: each character of `value` is one byte. */
export interface WireHeader extends Pair {
	holdsSecret?: boolean;
}

export interface Hop {
	method: string;
	url: RequestUrl;
	requestTarget?: string | undefined;
	headers: WireHeader[];
	body?: BodySource | undefined;
	/** Set if its call is in an API and it goes elsewhere, and so without the API's credentials and certificate. */
	isOutsideApi?: boolean;
}

export interface ResponseHead {
	status: number;
	statusText: string;
	/** Names are in lower case. */
	headers: WireHeader[];
	arrivedAt: number;
}

/** A hop that a step asks for. */
export interface Proposal {
	/** A step proposes a redirect, or the answer to a challenge. Any other reason starts a new attempt. */
	reason: "first" | "poll" | "page" | "redirect" | "challenge";
	hop: Hop;
	/** The names of the headers that stayed behind with their origin. */
	dropped?: string[];
}

/** All that is known of one hop. The transport writes it up to the response's head, and the reader from there. */
export interface HopRecord extends Proposal {
	/** `hop`, as the steps changed it. */
	sent: Hop;
	startedAt: number;
	/** How far it has got. */
	phase: Phase;
	/** When its first byte was written. Without this, nothing was sent. */
	writtenAt?: number;
	/** Whether it went to a peer whose certificate failed verification. */
	unverified?: boolean;
	sentBytes: number;
	/** Set from an early answer until the last byte of the upload has left Node. */
	uploadPending?: boolean;
	head?: ResponseHead;
	receivedBytes: number;
	decodedBytes: number;
	/** The end of what has arrived of an event stream or of NDJSON. */
	tail?: Buffer;
	/** Why a write could not be logged. */
	logFailure?: string | undefined;
	/** Why a step did not act on the response. */
	notice?: string;
}

export type AnsweredHop = HopRecord & { head: ResponseHead };

export interface HopResponse {
	record: AnsweredHop;
	body: AsyncIterable<Buffer>;
	/** Stops reading. It has no effect once the whole body has arrived. */
	cancel(): void;
}
