const MAX_DEPTH = 100;

/** Members are JSON. */
interface Element {
	name: string;
	members: Map<string, string[]>;
	text: string;
	hasChildren: boolean;
}

const withoutPrefix = (name: string) => name.slice(name.indexOf(":") + 1);

function addMember({ members }: Element, key: string, json: string): void {
	if (!members.get(key)?.push(json)) members.set(key, [json]);
}

function jsonOf({ members, text, hasChildren }: Element) {
	if (members.size === 0) return JSON.stringify(text);
	const fields = [...members].map(
		([key, values]) => `${JSON.stringify(key)}:${values.length > 1 ? `[${values.join()}]` : values[0]}`,
	);
	if (text.trim() !== "") fields.push(`"#text":${JSON.stringify(hasChildren ? text.trim() : text)}`);
	return `{${fields.join()}}`;
}

/**
 * XML as JSON: `@name` for an attribute, `#text` beside them, and a list for a repeated element. Throws if it is broken.
 */
export async function xmlToJson(source: string) {
	const { Parser } = await import("htmlparser2");
	const xml = source.replace(/\r\n?/g, "\n");
	const document: Element = { name: "", members: new Map(), text: "", hasChildren: true };
	const open = [document];
	const top = () => open.at(-1) ?? document;
	const fail = (why: string): never => {
		throw new Error(`the body is not XML: ${why}, at line ${xml.slice(0, parser.startIndex).split("\n").length}`);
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
				open.push({ name, members: new Map(), text: "", hasChildren: false });
				for (const [key, value] of Object.entries(attributes))
					if (!/^xmlns(:|$)/.test(key)) addMember(top(), `@${withoutPrefix(key)}`, JSON.stringify(value));
			},
			ontext(text) {
				top().text += text;
			},
			onclosetag() {
				const element = open.pop() ?? document;
				addMember(top(), withoutPrefix(element.name), jsonOf(element));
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
	if (!/^[\s\]>]*$/.test(document.text)) fail("it has text outside its root element");
	return jsonOf({ ...document, text: "" });
}
