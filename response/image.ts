import { promisify } from "node:util";
import { crc32, inflate } from "node:zlib";
import type { Image } from "../request-types.ts";
import type { ShrinkImage } from "../support/host-types.ts";

// One bad image makes a provider reject the whole conversation, and every later turn of it. So an image is walked from
// its first byte to its last, and must be within the tightest common limits: 2,000 pixels a side applies once a
// conversation has many images, and 4.5 MiB is what Pi allows itself in base64.
const MAX_SIDE = 2000;
const MAX_BYTES = (4.5 * 1024 * 1024 * 3) / 4;

/** A small file can hold a picture that takes gigabytes to decode. */
const MAX_PIXELS_TO_SHRINK = 50_000_000;

type Size = [width: number, height: number];

/** Each measure gives nothing, or throws by reading past the end, when the image is cut or damaged. */
const FORMATS: { type: string; magic: RegExp; measure(data: Buffer): Promise<Size | undefined> | Size | undefined }[] =
	[
		{ type: "png", magic: /^89504e470d0a1a0a/, measure: measurePng },
		{ type: "jpeg", magic: /^ffd8ff/, measure: measureJpeg },
		{ type: "gif", magic: /^474946383[79]61/, measure: measureGif },
		{ type: "webp", magic: /^52494646.{8}57454250/, measure: measureWebp },
	];

const formatOf = (data: Buffer) => FORMATS.find(({ magic }) => magic.test(data.toString("hex", 0, 12)));

export const imageTypeOf = (data: Buffer) => formatOf(data)?.type;

/** Gives the image for the model, or why it cannot have it, or nothing when the bytes are no image. */
export async function checkImage(
	data: Buffer,
	shrink: ShrinkImage | undefined,
): Promise<{ image?: Image; imageOmitted?: string; notice?: string }> {
	const format = formatOf(data);
	if (!format) return {};
	let size: Size | undefined;
	try {
		size = await format.measure(data);
	} catch {
		size = undefined;
	}
	if (!size || Math.min(...size) === 0) return { imageOmitted: "cut, damaged, animated or of a rare kind" };
	const image = { mimeType: `image/${format.type}`, data };
	if (data.length <= MAX_BYTES && Math.max(...size) <= MAX_SIDE) return { image };

	const smaller = size[0] * size[1] <= MAX_PIXELS_TO_SHRINK && (await shrink?.(image).catch(() => undefined));
	if (smaller)
		return {
			image: smaller,
			notice: `the image is ${size.join("x")}, and is shown at ${smaller.width}x${smaller.height}`,
		};
	const excess =
		data.length > MAX_BYTES ? `over ${MAX_BYTES} bytes` : `${size.join("x")} is over ${MAX_SIDE} pixels a side`;
	return { imageOmitted: `${excess}` };
}

const PNG_CHANNELS: Record<number, number> = { 0: 1, 2: 3, 3: 1, 4: 2, 6: 4 };

async function measurePng(data: Buffer): Promise<Size | undefined> {
	if (data.toString("latin1", 12, 16) !== "IHDR") return undefined;
	const size: Size = [data.readUInt32BE(16), data.readUInt32BE(20)];
	const compressed: Buffer[] = [];
	for (let offset = 8, kind = ""; kind !== "IEND"; ) {
		const end = offset + 8 + data.readUInt32BE(offset);
		if (data.readUInt32BE(end) !== crc32(data.subarray(offset + 4, end))) return undefined;
		kind = data.toString("latin1", offset + 4, offset + 8);
		if (kind === "IDAT") compressed.push(data.subarray(offset + 8, end));
		offset = end + 4;
	}
	if (Math.max(...size) > MAX_SIDE) return size;
	const bitsPerPixel = data.readUInt8(24) * (PNG_CHANNELS[data.readUInt8(25)] ?? Number.NaN);
	const leastBytes = (1 + Math.ceil((size[0] * bitsPerPixel) / 8)) * size[1];
	// Interlacing adds rows, so the exact length is not asked for.
	const pixels = await promisify(inflate)(Buffer.concat(compressed), { maxOutputLength: leastBytes * 2 + 64 });
	return pixels.length >= leastBytes ? size : undefined;
}

function measureJpeg(data: Buffer): Size | undefined {
	const [BASELINE, PROGRESSIVE, START_OF_SCAN, QUANTIZATION] = [0xc0, 0xc2, 0xda, 0xdb];
	let size: Size | undefined;
	let hasTable = false;
	for (let offset = 2; data.readUInt8(offset) === 0xff; ) {
		const marker = data.readUInt8(offset + 1);
		if (marker === START_OF_SCAN) {
			const scanStart = offset + 2 + data.readUInt16BE(offset + 2);
			return hasTable && data.indexOf("ffd9", scanStart, "hex") > scanStart ? size : undefined;
		}
		hasTable ||= marker === QUANTIZATION;
		if (marker >= BASELINE && marker <= PROGRESSIVE)
			size = [data.readUInt16BE(offset + 7), data.readUInt16BE(offset + 5)];
		offset += marker === 0xff ? 1 : 2 + data.readUInt16BE(offset + 2);
	}
	return undefined;
}

function measureGif(data: Buffer): Size | undefined {
	const [EXTENSION, FRAME, TRAILER] = [0x21, 0x2c, 0x3b];
	const paletteBytes = (flags: number) => (flags & 0x80 ? 6 << (flags & 7) : 0);
	let frames = 0;
	let offset = 13 + paletteBytes(data.readUInt8(10));
	for (let block = data.readUInt8(offset); block !== TRAILER; block = data.readUInt8(++offset)) {
		if (block !== EXTENSION && block !== FRAME) return undefined;
		if (block === FRAME) frames++;
		offset += block === FRAME ? 11 + paletteBytes(data.readUInt8(offset + 9)) : 2;
		while (data.readUInt8(offset) > 0) offset += 1 + data.readUInt8(offset);
	}
	return frames === 1 ? [data.readUInt16LE(6), data.readUInt16LE(8)] : undefined;
}

function measureWebp(data: Buffer): Size | undefined {
	if (data.readUInt32LE(4) + 8 !== data.length) return undefined;
	// An animation keeps its frames inside other chunks, so none is found here.
	for (let offset = 12; ; ) {
		const kind = data.toString("latin1", offset, offset + 4);
		const length = data.readUInt32LE(offset + 4);
		const start = offset + 8;
		if (start + length > data.length) return undefined;
		if (kind === "VP8 " && length > 10 && data.readUIntBE(start + 3, 3) === 0x9d012a) {
			return [data.readUInt16LE(start + 6) & 0x3fff, data.readUInt16LE(start + 8) & 0x3fff];
		}
		if (kind === "VP8L" && length > 5 && data.readUInt8(start) === 0x2f) {
			const bits = data.readUInt32LE(start + 1);
			return [(bits & 0x3fff) + 1, ((bits >> 14) & 0x3fff) + 1];
		}
		offset = start + length + (length % 2);
	}
}
