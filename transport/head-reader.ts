import type { Socket } from "node:net";
import { Fault } from "../support/errors.ts";
import { MAX_HEADER_BYTES } from "./client.ts";
import { type MendedHead, mendHead, noStatusLine } from "./mend-head.ts";

const MAX_INTERIM_RESPONSES = 100;
/** A program that prints CRLF through Windows' text mode ends its lines with two CRs. */
const HEAD_END = /\n\r{0,2}\n/;
const LONGEST_HEAD_END = 4;
const PROTOCOL = "HTTP/";

export const TOO_LARGE = `the response's headers are over the limit of ${MAX_HEADER_BYTES / 1024} KiB`;

export const faultOfInterimCount = (count: number) =>
	count > MAX_INTERIM_RESPONSES
		? new Fault("HTTP_RESPONSE_FAILED", `the server sent over ${MAX_INTERIM_RESPONSES} interim responses`)
		: undefined;

export interface FinalHead extends MendedHead {
	/** Whether `text` is other than what came. */
	isMended: boolean;
	/** What came after it in the same chunk. */
	rest: Buffer;
}

/** Finds the final head of an HTTP/1 response in chunks of any size, and skips the interim ones. It does no I/O. */
export class HeadReader {
	readonly #method: string;
	#text = "";
	/** The end of `text`. Searching all of it for each chunk would take quadratic time. */
	#tail = "";
	#blankBytes = 0;
	#interimResponses = 0;

	constructor(method: string) {
		this.#method = method;
	}

	get hasBegun(): boolean {
		return this.#text !== "";
	}

	/** Blank lines and interim responses count too. */
	get hasSeenBytes(): boolean {
		return this.hasBegun || this.#blankBytes + this.#interimResponses > 0;
	}

	/** Gives the head once it is whole. Throws a Fault when there will be none. */
	take(chunk: Buffer): FinalHead | undefined {
		for (let unread = chunk.toString("latin1"); unread !== ""; ) {
			if (this.#text === "") unread = this.#skipBlankLines(unread);
			const end = HEAD_END.exec(this.#tail + unread);
			const taken = end ? end.index + end[0].length - this.#tail.length : unread.length;
			this.#append(unread.slice(0, taken));
			unread = unread.slice(taken);
			if (!end) break;

			const head = mendHead(this.#text, this.#method);
			if (head.status >= 200) {
				const isMended = head.text !== this.#text || this.#blankBytes + this.#interimResponses > 0;
				return { ...head, isMended, rest: chunk.subarray(chunk.length - unread.length) };
			}
			this.#skipInterim(head.status);
		}
		return undefined;
	}

	#skipBlankLines(text: string): string {
		const rest = text.replace(/^[\r\n]+/, "");
		this.#blankBytes += text.length - rest.length;
		return rest;
	}

	#append(text: string): void {
		// Another protocol's greeting may be followed by silence, so it is refused at its first bytes.
		const isStart = this.#text.length < PROTOCOL.length;
		this.#text += text;
		this.#tail = (this.#tail + text).slice(1 - LONGEST_HEAD_END);
		if (isStart && !PROTOCOL.startsWith(this.#text.slice(0, PROTOCOL.length).toUpperCase())) throw noStatusLine();
		if (this.#blankBytes + this.#text.length > MAX_HEADER_BYTES) throw new Fault("HTTP_RESPONSE_FAILED", TOO_LARGE);
	}

	#skipInterim(status: number): void {
		if (status === 101)
			throw new Fault("HTTP_RESPONSE_FAILED", "the server switched protocols, which was not asked for");
		const fault = faultOfInterimCount(++this.#interimResponses);
		if (fault) throw fault;
		this.#text = this.#tail = "";
	}
}

/**
 * Makes the socket's `read`, by which undici's parser gets its bytes, give the next response's head mended. Then it
 * steps aside, so that the body costs nothing more. After a fault the parser gets no bytes at all.
 */
export function mendNextHead(
	socket: Socket,
	reader: HeadReader,
	onHead: (head: FinalHead) => void,
	onFault: (fault: unknown) => void,
): void {
	const { read } = socket;
	socket.read = (size) => {
		// Node asks for no bytes to keep the socket reading.
		if (size === 0) return read.call(socket, size);
		try {
			for (let chunk = read.call(socket); chunk !== null; chunk = read.call(socket)) {
				const head = reader.take(chunk);
				if (!head) continue;
				socket.read = read;
				onHead(head);
				return Buffer.concat([Buffer.from(head.text, "latin1"), head.rest]);
			}
		} catch (fault) {
			socket.read = () => null;
			onFault(fault);
		}
		return null;
	};
}
