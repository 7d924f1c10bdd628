const ATTRIBUTES = `[^>=]*(?:=\\s*(?:"[^"]*"|'[^']*')?[^>=]*)*`;
/** Every tag is matched, so that markup inside an attribute, a comment or a script is not taken for one. */
const TAG = new RegExp(
	`<!--.*?(?:-->|$)|<(script|style)\\b.*?(?:</\\1|$)|<(/?)([a-z][^\\s/>]*)(${ATTRIBUTES})>?`,
	"gis",
);
const TIDIED = /^(a|img|base|dl|dt|dd|details|summary|em|p|table|tbody|tfoot|tr|td|th)$/i;

const VALUE_OF = Object.fromEntries(
	["href", "alt", "colspan", "rowspan"].map((name) => [
		name,
		new RegExp(`\\s${name}\\s*=\\s*(?:["']\\s*)?([^"'\\s]+)`, "i"),
	]),
);

/** mdream leaves these, and all that is inside them, as raw HTML. @type {Record<string, string>} */
const PLAIN_TAGS = { dl: "div", dt: "p", dd: "div", details: "div", summary: "p" };

const MAX_COLUMNS = 100;
const EMPTY_CELL = "<td></td>";

/**
 * Rewrites, in one pass, the markup that the converter would garble or waste tokens on.
 * @param {string} html
 */
export function tidyHtml(html) {
	/** @type {string[]} */
	const out = [];
	/** @type {Table[]} */
	const tables = [];
	const open = { a: false, dt: false };
	let baseHref;
	let copied = 0;
	for (const { 0: whole, 2: slash, 3: typedName, 4: attributes = "", index } of html.matchAll(TAG)) {
		if (!typedName || !TIDIED.test(typedName)) continue;
		const name = typedName.toLowerCase();
		const table = tables.at(-1);
		out.push(html.slice(copied, index));
		copied = index + whole.length;
		let tag = whole;
		if (name === "a" || name === "dt") open[name] = !slash;
		if (name === "dd" || name === "dl") open.dt = false;

		if (name in PLAIN_TAGS) tag = `<${slash}${PLAIN_TAGS[name]}${attributes}>`;
		// In a signature, the stars of emphasis cannot be told from those of *args.
		else if (name === "em" && open.dt) tag = "";
		else if (name === "base") baseHref ??= attribute(attributes, "href");
		else if (name === "a") tag = whole.replace(/\stitle="[^"]*"/i, "");
		else if (name === "img") tag = tidyImage(attributes, open.a);
		else if (name === "table" && !slash) tables.push(new Table(out));
		else if (name === "table") tables.pop()?.end();
		else if (!slash) table?.before(name, attributes);
		out.push(tag);
	}
	return { html: out.join("") + html.slice(copied), baseHref };
}

/**
 * @param {string} attributes
 * @param {string} name
 */
function attribute(attributes, name) {
	return VALUE_OF[name]?.exec(attributes)?.[1];
}

/**
 * @param {string} attributes
 * @param {boolean} isInLink
 */
function tidyImage(attributes, isInLink) {
	// An inline image is thousands of tokens that a model cannot see.
	const kept = attributes.replace(/(data:[\w/+.-]+;base64,)[\w+/=\s]{64}[\w+/=\s]*/g, "$1…");
	// An image with no text is dropped, and would take its link with it.
	return isInLink && !attribute(kept, "alt")
		? `<img alt="image"${kept.replace(/\salt=(""|'')/i, "")}>`
		: `<img${kept}>`;
}

/** Markdown has no spans, so a table gets empty cells to keep each value in its column. */
class Table {
	#out;
	/** For each column, the last row that a cell from above covers. @type {number[]} */
	#coveredUntil = [];
	#row = 0;
	#column = 0;
	#width = 0;
	#paragraphs = 0;
	/** @type {{ end: number, width: number } | undefined} */
	#firstRow;

	/** @param {string[]} out */
	constructor(out) {
		this.#out = out;
	}

	/**
	 * Adds what must come before an opening tag.
	 * @param {string} name
	 * @param {string} attributes
	 */
	before(name, attributes) {
		if (name === "p" && this.#paragraphs++ > 0) this.#out.push("<br>");
		if (name === "tbody" || name === "tfoot") this.#coveredUntil = [];
		if (name === "tr") {
			if (this.#row++ === 1) this.#firstRow = { end: this.#lastRowEnd(), width: this.#column };
			this.#column = 0;
		}
		if (name !== "td" && name !== "th") return;
		for (; (this.#coveredUntil[this.#column] ?? -1) >= this.#row; this.#column++) this.#out.push(EMPTY_CELL);
		const end = Math.min(this.#column + (Number(attribute(attributes, "colspan")) || 1), MAX_COLUMNS);
		const lastRow = this.#row + (Number(attribute(attributes, "rowspan")) || 1) - 1;
		this.#width = Math.max(this.#width, this.#column + 1);
		while (this.#column < end) this.#coveredUntil[this.#column++] = lastRow;
		this.#paragraphs = 0;
	}

	/** The converter merges the cells that lie beyond the first row's. */
	end() {
		if (!this.#firstRow) return;
		const { end, width } = this.#firstRow;
		this.#out[end] = EMPTY_CELL.repeat(Math.max(0, this.#width - width)) + this.#out[end];
	}

	/** Where the row ends: at its closing tag, or with none, at an empty piece added here. */
	#lastRowEnd() {
		const closing = this.#out.findLastIndex((piece) => /^<\/?tr\b/i.test(piece));
		return this.#out[closing]?.startsWith("</") ? closing : this.#out.push("") - 1;
	}
}
