const MAX_SHAPE_BYTES = 1000;
const MAX_DEPTH = 16;
/** An object with more keys than this is taken for a map, whose keys are data. */
const MAX_FIELDS = 100;
const MAX_KEY_LENGTH = 48;

/**
 * Outlines JSON or NDJSON, as in `{items:[250×{id:number,note?:string|null}],next:null}`. It shows no values.
 * @param {string} text
 */
export function shapeOf(text) {
	const root = new Shape();
	let prefix = "";
	try {
		root.add(JSON.parse(text), 0);
	} catch {
		const lines = text.split("\n").filter((line) => line.trim() !== "");
		for (const line of lines) root.add(JSON.parse(line), 0);
		prefix = `${lines.length} lines of `;
	}

	// Breadth first: when room runs out, outer keys are the ones that a filter cannot do without.
	let room = MAX_SHAPE_BYTES - Buffer.byteLength(`${root}`);
	const queue = [root];
	for (const shape of queue) {
		if (shape.items) queue.push(shape.items);
		for (const [label, field] of shape.fields) {
			const cost = Buffer.byteLength(`${label}?:${field},`);
			if (cost > room) break;
			room -= cost;
			shape.shownFields++;
			queue.push(field);
		}
	}
	return prefix + root;
}

/** All the values seen at one place in a document, merged. */
class Shape {
	/** @type {Set<string>} */
	types = new Set();
	/** @type {Map<string, Shape>} */
	fields = new Map();
	/** @type {Shape | undefined} */
	items;
	shownFields = 0;
	#values = 0;
	#objects = 0;
	#shortest = Number.POSITIVE_INFINITY;
	#longest = 0;
	#hasUnlistedFields = false;
	/** @type {Map<string, Shape>} */
	#fieldOfKey = new Map();

	/**
	 * @param {unknown} value
	 * @param {number} depth
	 */
	add(value, depth) {
		this.#values++;
		if (value === null || typeof value !== "object") this.types.add(value === null ? "null" : typeof value);
		else if (depth === MAX_DEPTH) this.types.add(Array.isArray(value) ? "[…]" : "{…}");
		else if (Array.isArray(value)) this.#addArray(value, depth);
		else this.#addObject(/** @type {Record<string, unknown>} */ (value), depth);
	}

	/**
	 * @param {unknown[]} array
	 * @param {number} depth
	 */
	#addArray(array, depth) {
		this.#shortest = Math.min(this.#shortest, array.length);
		this.#longest = Math.max(this.#longest, array.length);
		this.items ??= new Shape();
		for (const item of array) this.items.add(item, depth + 1);
	}

	/**
	 * @param {Record<string, unknown>} object
	 * @param {number} depth
	 */
	#addObject(object, depth) {
		this.#objects++;
		const keys = Object.keys(object);
		const typical = keys[keys.length >> 1] ?? "";
		const mapLabel = keys.length > MAX_FIELDS ? `<${keys.length} keys like ${labelOf(typical)}>` : undefined;
		for (const key of keys) {
			// A list among a hundred strings is a field of its own.
			const label = mapLabel && typeof object[key] === typeof object[typical] ? mapLabel : undefined;
			this.#field(label ?? key, label)?.add(object[key], depth + 1);
		}
	}

	/**
	 * @param {string} key
	 * @param {string | undefined} label
	 */
	#field(key, label) {
		let field = this.#fieldOfKey.get(key);
		if (field) return field;
		if (this.#fieldOfKey.size === MAX_FIELDS) {
			this.#hasUnlistedFields = true;
			return undefined;
		}
		field = new Shape();
		this.#fieldOfKey.set(key, field);
		this.fields.set(label ?? labelOf(key), field);
		return field;
	}

	/** @returns {string} */
	toString() {
		const kinds = [...this.types];
		if (this.items) {
			const length = this.#shortest === this.#longest ? this.#longest : `${this.#shortest}-${this.#longest}`;
			kinds.unshift(this.#longest === 0 ? "[]" : `[${length}×${this.items}]`);
		}
		if (this.#objects > 0) {
			const shown = [...this.fields].slice(0, this.shownFields);
			const parts = shown.map(([label, field]) => `${label}${field.#values < this.#objects ? "?" : ""}:${field}`);
			if (this.#hasUnlistedFields) parts.push("…more");
			else if (shown.length < this.fields.size) parts.push(`…${this.fields.size - shown.length} more`);
			kinds.unshift(`{${parts.join(",")}}`);
		}
		return kinds.join("|");
	}
}

/** @param {string} key */
function labelOf(key) {
	if (key.length > MAX_KEY_LENGTH) return JSON.stringify(`${key.slice(0, MAX_KEY_LENGTH)}…`);
	return /^[a-z_]\w*$/i.test(key) ? key : JSON.stringify(key);
}
