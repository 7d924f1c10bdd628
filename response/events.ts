import { createParser } from "eventsource-parser";

/** Makes a function that is fed each chunk, and gives the offset at which the last wanted event ends, once it does. */
export function eventLimit(maxEvents: number): (chunk: Buffer) => number | undefined {
	let seen = 0;
	const parser = createParser({ onEvent: () => seen++ });
	return (chunk) => {
		// The parser reports no offsets, so it gets a line at a time, with a character for each byte.
		for (const { 0: line, index } of chunk.toString("latin1").matchAll(/[^\r\n]*(?:\r\n?|\n|$)/g)) {
			parser.feed(line);
			if (seen >= maxEvents) return index + line.length;
		}
		return undefined;
	};
}
