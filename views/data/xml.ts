import { type Conversion, lineAt, MAX_JSON_LENGTH } from "./conversion.ts";

const MAX_DEPTH = 100;

interface Element {
	name: string;
	/** As JSON. */
	members: Map<string, string[]>;
	/** Without that of the elements inside it. */
	ownText: string;
	/** How many pieces of text the document has before it. */
	textStart: number;
	hasChildren: boolean;
}

const withoutPrefix = (name: string) => name.slice(name.indexOf(":") + 1);

function addMember({ members }: Element, key: string, json: string): void {
	if (!members.get(key)?.push(json)) members.set(key, [json]);
}

function jsonOf({ members, hasChildren }: Element, text: string) {
	if (members.size === 0) return JSON.stringify(text);
	const fields = [...members].map(
		([key, values]) => `${JSON.stringify(key)}:${values.length > 1 ? `[${values.join()}]` : values[0]}`,
	);
	if (text.trim() !== "") fields.push(`"#text":${JSON.stringify(hasChildren ? text.trim() : text)}`);
	return `{${fields.join()}}`;
}

/**
 * XML as JSON: `@name` for an attribute, `#text` for text beside attributes or elements, and a list for a repeated
 * element. Throws if it is broken.
 */
export async function xmlToJson(source: string): Promise<Conversion> {
	const { Parser } = await import("htmlparser2");
	const xml = source.replace(/\r\n?/g, "\n");
	const document: Element = { name: "", members: new Map(), ownText: "", textStart: 0, hasChildren: true };
	const open = [document];
	const top = () => open.at(-1) ?? document;
	const fail = (why: string): never => {
		throw new Error(`the body is not XML: ${why}, at line ${lineAt(xml, parser.startIndex)}`);
	};
	const pieces: string[] = [];
	let textLength = 0;
	/** An element with words of its own is prose, and the text of the elements inside it is a part of that. */
	const textOf = ({ ownText, textStart, hasChildren }: Element) => {
		if (!hasChildren || ownText.trim() === "") return ownText;
		const text = pieces.slice(textStart).join("");
		textLength += text.length;
		if (textLength > MAX_JSON_LENGTH) throw new Error("the XML is over the limit of 64 MiB as JSON");
		return text;
	};

	// The library mends what it can in silence, and a filter would then give a plausible, wrong answer.
	class StrictParser extends Parser {
		onclosetag(start: number, end: number) {
			if (xml.slice(start, end) !== top().name) fail("an end tag does not match the open element");
			super.onclosetag(start, end);
		}

		onend() {
			if (open.length > 1) fail("it ends inside an element");
			super.onend();
		}
	}
	const parser = new StrictParser(
		{
			onopentag(name, attributes) {
				if (open.length > MAX_DEPTH) fail(`it is nested over ${MAX_DEPTH} levels deep`);
				if (open.length === 1 && document.members.size > 0) fail("it has a second root element");
				top().hasChildren = true;
				open.push({ name, members: new Map(), ownText: "", textStart: pieces.length, hasChildren: false });
				for (const [key, value] of Object.entries(attributes))
					if (!/^xmlns(:|$)/.test(key)) addMember(top(), `@${withoutPrefix(key)}`, JSON.stringify(value));
			},
			ontext(text) {
				top().ownText += text;
				pieces.push(text);
			},
			onclosetag() {
				const element = open.pop() ?? document;
				addMember(top(), withoutPrefix(element.name), jsonOf(element, textOf(element)));
			},
			onprocessinginstruction(_name, declaration) {
				if (/(^|<)!ENTITY\b/.test(declaration))
					throw new Error('the XML declares entities, which are not expanded; mode "text" gives it as one string');
			},
		},
		{ xmlMode: true },
	);
	parser.end(xml);
	if (document.members.size === 0) fail("it has no element");
	// The end of a DOCTYPE's inner part reaches us as text.
	if (!/^[\s\]>]*$/.test(document.ownText)) fail("it has text outside its root element");
	return { json: jsonOf(document, "") };
}
