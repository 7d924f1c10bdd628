import { createParser } from "eventsource-parser";
import type { HopResponse } from "../support/hop.ts";
import { MAX_BODY_BYTES } from "../support/limits.ts";
import type { Body } from "../views/body.ts";
import { compactValues } from "../views/json/compact.ts";
import { decompress } from "./decompress.ts";
import { keepTail } from "./stream-tail.ts";

interface StreamEvent {
	data: Buffer;
	/** Where it ends in the chunk that completed it. */
	end: number;
}

const oneJsonValue = (data: Buffer) => {
	const values = compactValues(data);
	return values?.length === 1 ? values[0] : undefined;
};

/** Makes a function that is fed each chunk, and gives the server-sent events or the lines of NDJSON that it completes. */
function eventSplitter(contentType = ""): (chunk: Buffer) => StreamEvent[] {
	const isEventStream = /event-stream/i.test(contentType);
	// With another label, only an object or an array on a line of its own is taken for a line of NDJSON.
	const startOfLine = /ndjson|jsonl/i.test(contentType) ? /\S/ : /^[[{]/;
	let [events, end, unfinished] = [[] as StreamEvent[], 0, ""];
	const parser = createParser({ onEvent: ({ data }) => events.push({ data: Buffer.from(data, "latin1"), end }) });
	return (chunk) => {
		events = [];
		// The parser reports no offsets, so it gets a line at a time, with a character for each byte.
		for (const { 0: piece, index } of chunk.toString("latin1").matchAll(/[^\r\n]*(?:\r\n?|\n|$)/g)) {
			end = index + piece.length;
			parser.feed(piece);
			unfinished = piece.endsWith("\n") || piece.endsWith("\r") || !isEventStream ? unfinished + piece : "";
			if (!/[\r\n]$/.test(piece)) continue;
			const line = Buffer.from(unfinished.trim(), "latin1");
			if (!isEventStream && startOfLine.test(unfinished) && oneJsonValue(line)) events.push({ data: line, end });
			unfinished = "";
		}
		return events;
	};
}

/** Makes a function that is fed each chunk, and gives the offset at which the last wanted event ends, once it does. */
export function eventLimit(maxEvents: number, contentType?: string): (chunk: Buffer) => number | undefined {
	const split = eventSplitter(contentType);
	let seen = 0;
	return (chunk) => split(chunk).find(() => ++seen === maxEvents)?.end;
}

/** Is given events as JSON, one to a line, and says which is the first that ends the wait. -1 is none. */
export type EventTest = (events: Body) => Promise<number>;

/** Reads a stream up to the first event that passes the test, and gives that event. Failing that, it gives the last. */
export async function watchEvents(
	response: HopResponse,
	contentType: string,
	test: EventTest,
	signal: AbortSignal,
	maxEvents = Number.POSITIVE_INFINITY,
): Promise<{ body: Body; failure?: unknown }> {
	const split = eventSplitter(contentType);
	let [latest, left, sinceEvent] = [Buffer.alloc(0) as Buffer, maxEvents, 0];
	const asBody = (): Body => ({ data: latest, format: oneJsonValue(latest) ? "json" : "text", cut: false, notes: {} });
	const isMetIn = async (chunk: Buffer) => {
		const events = split(chunk)
			.map(({ data }) => Buffer.from(data.toString()))
			.filter((data) => data.toString() !== "[DONE]")
			.slice(0, left);
		if (events.length === 0) return false;
		const lines = events.map((data) => oneJsonValue(data) ?? JSON.stringify(data.toString()));
		const index = await test({ data: Buffer.from(lines.join("\n")), format: "values", cut: false, notes: {} });
		[latest, left, sinceEvent] = [events.at(index) ?? latest, left - events.length, 0];
		return index >= 0 || left === 0;
	};
	try {
		for await (const chunk of decompress(response, true, signal)) {
			response.record.decodedBytes += chunk.length;
			keepTail(response.record, chunk);
			sinceEvent += chunk.length;
			if (sinceEvent > MAX_BODY_BYTES) throw new Error("an event is over the limit of 32 MiB");
			if (await isMetIn(chunk)) return { body: asBody() };
		}
		// Many servers leave out the line ends after the last event.
		await isMetIn(Buffer.from("\n\n"));
		return { body: asBody() };
	} catch (failure) {
		return { body: { ...asBody(), cut: true }, failure };
	} finally {
		response.cancel();
	}
}
