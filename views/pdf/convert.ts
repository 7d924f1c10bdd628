import { getDocumentProxy } from "unpdf";
import { checkSize, withinLimits } from "../markdown/limits.ts";
import { selectSection } from "../markdown/select.ts";
import { layOut } from "./layout.ts";
import { linesOf } from "./lines.ts";
import type { Link } from "./links.ts";
import { addLinks } from "./links.ts";
import type { Item } from "./runs.ts";
import { runsOf } from "./runs.ts";

type Pdf = Awaited<ReturnType<typeof getDocumentProxy>>;

/** Text that would be taken for a page's heading, or hide the later ones in a code fence. */
const MARKUP_AT_START = /^(?=#{1,6} )|^ *(?:(?:[-*+]|\d+[.)]) +){0,30}(?=```|~~~)/gm;
const MAX_RANGES = 8;

export async function pdfToMarkdown(bytes: Uint8Array): Promise<{ markdown: string; notices: string[] }> {
	// Only a strict reading tells of damage, and only a lenient one reads past it.
	const strict = await read(bytes, true);
	const { damaged, lacksCharacterMap } = strict;
	const { texts } = damaged.length > 0 ? await read(bytes, false) : strict;
	const isCut = !Buffer.from(bytes.subarray(-2048)).includes("%%EOF");
	if (!texts.some(Boolean)) {
		if (lacksCharacterMap) throw new Error("the PDF's text is in a font encoding that cannot be read here");
		if (damaged.length > 0 || isCut) throw new Error("the PDF is damaged, and no text could be read");
		throw new Error("the PDF has no text; it may be a scan, which needs OCR");
	}
	const empty = texts.flatMap((text, at) => (text ? [] : at + 1));
	const notices = [
		isCut && "The PDF is cut short, so text may be missing.",
		damaged.length > 0 && `Damaged, so text may be missing or wrong: ${pageList(damaged)}.`,
		empty.length > 0 && `No text (blank, scanned or unreadable) on ${pageList(empty)}.`,
		lacksCharacterMap && "Text in a font encoding that cannot be read here is missing.",
	].filter((notice) => notice !== false);
	const sections = texts.flatMap((text, at) =>
		text ? `# Page ${at + 1}\n${text.replace(MARKUP_AT_START, "$&\\")}` : [],
	);
	return withinLimits(sections.join("\n\n"), notices);
}

async function read(bytes: Uint8Array, stopAtErrors: boolean) {
	const reading: { texts: string[]; damaged: number[]; lacksCharacterMap: boolean } = {
		texts: [],
		damaged: [],
		lacksCharacterMap: false,
	};
	/** PDF.js asks this for all that is not in the document, such as Adobe's character maps, which unpdf lacks. */
	class NoFetching {
		async fetch({ kind }: { kind: string }) {
			reading.lacksCharacterMap ||= kind === "cMapUrl";
			throw new Error("nothing is fetched");
		}
	}
	const options = { stopAtErrors, verbosity: 0, useWorkerFetch: false, BinaryDataFactory: NoFetching };
	// A copy, because PDF.js takes the buffer away from its owner.
	const pdf = await getDocumentProxy(new Uint8Array(bytes), options).catch((cause) => {
		const isLocked = cause instanceof Error && cause.name === "PasswordException";
		throw new Error(isLocked ? "the PDF is encrypted, and needs a password" : "the PDF is damaged", { cause });
	});
	try {
		let length = 0;
		for (let number = 1; number <= pdf.numPages; number++) {
			const { text, isDamaged } = await readPage(pdf, number);
			if (isDamaged) reading.damaged.push(number);
			reading.texts.push(text);
			length += text.length;
			checkSize(length);
		}
		return reading;
	} finally {
		await pdf.loadingTask.destroy();
	}
}

/** As much of a page as can be read, and then the values of its form fields, which are not part of its text. */
async function readPage(pdf: Pdf, number: number) {
	const items: Item[] = [];
	const fields: string[] = [];
	const links: Link[] = [];
	const monospacedFonts = new Set<string>();
	let isDamaged = false;
	try {
		const page = await pdf.getPage(number);
		for await (const chunk of page.streamTextContent()) {
			for (const item of chunk.items) items.push(item);
			for (const name in chunk.styles) if (chunk.styles[name].fontFamily === "monospace") monospacedFonts.add(name);
		}
		for (const { fieldName, fieldValue, url, rect } of await page.getAnnotations()) {
			if (fieldValue?.length > 0) fields.push(`[field ${fieldName}=${JSON.stringify(fieldValue)}]`);
			if (url) links.push({ url, rect });
		}
		page.cleanup();
	} catch {
		isDamaged = true;
	}
	const runs = runsOf(items, monospacedFonts);
	const otherLinks = addLinks(runs, links);
	return { text: [layOut(linesOf(runs)), ...otherLinks, ...new Set(fields)].filter(Boolean).join("\n"), isDamaged };
}

/** Such as `pages 2, 5-9`. */
function pageList(numbers: number[]) {
	const firsts = numbers.filter((number, at) => numbers[at - 1] !== number - 1);
	const lasts = numbers.filter((number, at) => numbers[at + 1] !== number + 1);
	const ranges = firsts.map((first, at) => (first === lasts[at] ? `${first}` : `${first}-${lasts[at]}`));
	const rest = ranges.length > MAX_RANGES ? `… (${numbers.length} in all)` : "";
	return `page${numbers.length > 1 ? "s" : ""} ${ranges.slice(0, MAX_RANGES).join(", ")}${rest}`;
}

/** The headings are the pages, so `#page=3` selects as it does in a browser. */
export const run = async (input: Uint8Array, { fragment }: { fragment: string }) =>
	selectSection(await pdfToMarkdown(input), fragment);
