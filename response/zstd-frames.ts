const FRAME_MAGIC = 0xfd2fb528;
const SKIPPABLE_MAGIC = 0x184d2a50;
const END_OF_FRAME = Symbol("end of frame");

type Step = { read: number } | { skip: number } | typeof END_OF_FRAME;

/** The layout of RFC 8878, section 3.1. A `read` step is answered with that many bytes, as a little-endian number. */
function* layout(): Generator<Step, never, number> {
	for (;;) {
		const magic = yield { read: 4 };
		if (magic >>> 4 === SKIPPABLE_MAGIC >>> 4) {
			yield { skip: yield { read: 4 } };
		} else {
			if (magic !== FRAME_MAGIC) throw new Error("not a zstd frame");
			const descriptor = yield { read: 1 };
			const isSingleSegment = (descriptor >> 5) & 1;
			const dictionaryIdBytes = [0, 1, 2, 4][descriptor & 3] ?? 0;
			const contentSizeBytes = [isSingleSegment, 2, 4, 8][descriptor >> 6] ?? 0;
			yield { skip: 1 - isSingleSegment + dictionaryIdBytes + contentSizeBytes };
			for (let isLast = false; !isLast; ) {
				const block = yield { read: 3 };
				isLast = (block & 1) === 1;
				const isOneByteRepeated = ((block >> 1) & 3) === 1;
				yield { skip: isOneByteRepeated ? 1 : block >> 3 };
			}
			yield { skip: descriptor & 4 };
		}
		yield END_OF_FRAME;
	}
}

/**
 * Passes a zstd stream on, split where frames end, and fails if it ends inside one. Node's decoder takes a cut frame
 * for a whole one, and drops a second frame that shares a chunk with the first.
 */
export async function* wholeZstdFrames(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
	const steps = layout();
	let step = steps.next().value;
	let taken = 0;
	let number = 0;
	let insideFrame = false;
	for await (const chunk of chunks) {
		let start = 0;
		for (let offset = 0; ; ) {
			if (step === END_OF_FRAME) {
				yield chunk.subarray(start, offset);
				start = offset;
				insideFrame = false;
			} else {
				const wanted = "read" in step ? step.read : step.skip;
				const count = Math.min(wanted - taken, chunk.length - offset);
				if ("read" in step && count > 0) number += chunk.readUIntLE(offset, count) * 256 ** taken;
				insideFrame ||= count > 0;
				offset += count;
				taken += count;
				if (taken < wanted) break;
			}
			step = steps.next(number).value;
			taken = number = 0;
		}
		if (start < chunk.length) yield chunk.subarray(start);
	}
	if (insideFrame) throw Object.assign(new Error("unexpected end of file"), { code: "Z_BUF_ERROR" });
}
