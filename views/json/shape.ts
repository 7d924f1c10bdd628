import { asBuffer } from "../../support/bytes.ts";
import { clip } from "../../support/text.ts";

const MAX_DEPTH = 16;
/** An object with more keys than this is taken for a map, whose keys are data. */
const MAX_FIELDS = 100;
const MAX_KEY_LENGTH = 48;

const [OBJECT, ARRAY, STRING, NUMBER, BOOLEAN, NULL] = [1, 2, 4, 8, 16, 32];
const SCALAR_NAMES: [number, string][] = [
	[STRING, "string"],
	[NUMBER, "number"],
	[BOOLEAN, "boolean"],
	[NULL, "null"],
];
/** By a value's first byte. */
const TYPE_OF = new Uint8Array(256).fill(NUMBER);
for (const [first, type] of Object.entries({ "{": OBJECT, "[": ARRAY, '"': STRING, t: BOOLEAN, f: BOOLEAN, n: NULL }))
	TYPE_OF[first.charCodeAt(0)] = type;

/**
 * All the values seen at one place in a document, merged. It is written as in
 * `{items:[250×{id:number,note?:string|null}],next:null}`, and shows no values.
 */
export class Shape {
	items: Shape | undefined;
	#depth: number;
	#types = 0;
	#values = 0;
	#objects = 0;
	#shortest = Number.POSITIVE_INFINITY;
	#longest = 0;
	#mostKeys = 0;
	/** By key, as it is written. */
	#fields = new Map<string, Shape>();
	#hasUnlistedFields = false;
	#shownFields = 0;
	/** The field that came at each position in the last object, which spares decoding a key to look it up. */
	#expected: Shape[] = [];
	#key = new Uint8Array(0);
	#map: { like: string; type: number; entries: Shape } | undefined;

	constructor(depth = 0) {
		this.#depth = depth;
	}

	/** Gives the shape that is to be shown what the value holds. */
	enter(firstByte: number) {
		const type = TYPE_OF[firstByte] ?? 0;
		this.#types |= type;
		this.#values++;
		if (this.#depth === MAX_DEPTH) return undefined;
		if (type === ARRAY) this.items ??= new Shape(this.#depth + 1);
		return this;
	}

	leave(isArray: boolean, length: number): void {
		if (isArray) {
			if (length < this.#shortest) this.#shortest = length;
			if (length > this.#longest) this.#longest = length;
		} else {
			this.#objects++;
			if (length > this.#mostKeys) this.#mostKeys = length;
		}
	}

	field(bytes: Uint8Array, start: number, end: number, index: number, firstByte: number): Shape | undefined {
		if (index === MAX_FIELDS && !this.#map) this.#becomeMap();
		// A list among a hundred strings is a field of its own.
		if (this.#map && this.#map.type === TYPE_OF[firstByte]) return this.#map.entries;
		const expected = this.#expected[index];
		if (expected && isSame(expected.#key, bytes, start, end)) return expected;
		const field = this.#fieldFor(bytes.subarray(start, end));
		if (field && index < MAX_FIELDS) this.#expected[index] = field;
		return field;
	}

	#fieldFor(keyBytes: Uint8Array) {
		const key = asBuffer(keyBytes).toString();
		let field = this.#fields.get(key);
		if (field) return field;
		this.#hasUnlistedFields ||= this.#fields.size === MAX_FIELDS;
		if (this.#fields.size === MAX_FIELDS) return undefined;
		field = new Shape(this.#depth + 1);
		field.#key = new Uint8Array(keyBytes);
		this.#fields.set(key, field);
		return field;
	}

	#becomeMap() {
		const [like, typical] = [...this.#fields][this.#fields.size >> 1] ?? ["", this];
		const entries = new Shape(this.#depth + 1);
		// The lowest bit, should the typical field have had several types.
		this.#map = { like, type: typical.#types & -typical.#types, entries };
		this.#expected = [];
		for (const [key, field] of this.#fields) {
			if (field.#types === this.#map.type && this.#fields.delete(key)) entries.#absorb(field);
		}
	}

	#absorb(other: Shape) {
		this.#types |= other.#types;
		this.#values += other.#values;
		this.#objects += other.#objects;
		this.#shortest = Math.min(this.#shortest, other.#shortest);
		this.#longest = Math.max(this.#longest, other.#longest);
		this.#mostKeys = Math.max(this.#mostKeys, other.#mostKeys);
		this.#hasUnlistedFields ||= other.#hasUnlistedFields;
		if (this.#map && other.#map) this.#map.entries.#absorb(other.#map.entries);
		this.#map ??= other.#map;
		if (this.items && other.items) this.items.#absorb(other.items);
		this.items ??= other.items;
		for (const field of other.#fields.values()) {
			const own = this.#fieldFor(field.#key);
			if (own) own.#absorb(field);
		}
	}

	get #labelled(): [label: string, field: Shape][] {
		const fields: [string, Shape][] = [...this.#fields].map(([key, field]) => [
			labelOf(key) + (field.#values < this.#objects ? "?" : ""),
			field,
		]);
		if (this.#map) fields.unshift([`<${this.#mostKeys} keys like ${labelOf(this.#map.like)}>`, this.#map.entries]);
		return fields;
	}

	/** Breadth first: when room runs out, outer keys are the ones that a filter cannot do without. */
	describe(maxBytes: number) {
		let room = maxBytes - Buffer.byteLength(this.#write());
		const queue: Shape[] = [this];
		for (const shape of queue) {
			if (shape.items) queue.push(shape.items);
			for (const [label, field] of shape.#labelled) {
				const cost = Buffer.byteLength(`${label}:${field.#write()},`);
				if (cost > room) break;
				room -= cost;
				shape.#shownFields++;
				queue.push(field);
			}
		}
		return this.#write();
	}

	#write(): string {
		const kinds = SCALAR_NAMES.flatMap(([type, name]) => (this.#types & type ? name : []));
		if (this.#types & ARRAY) {
			const length = this.#shortest === this.#longest ? this.#longest : `${this.#shortest}-${this.#longest}`;
			kinds.unshift(!this.items ? "[…]" : this.#longest === 0 ? "[]" : `[${length}×${this.items.#write()}]`);
		}
		if (this.#types & OBJECT) {
			const fields = this.#labelled;
			const parts = fields.slice(0, this.#shownFields).map(([label, field]) => `${label}:${field.#write()}`);
			if (this.#hasUnlistedFields) parts.push("…more");
			else if (parts.length < fields.length) parts.push(`…${fields.length - parts.length} more`);
			kinds.unshift(this.#depth === MAX_DEPTH ? "{…}" : `{${parts.join(",")}}`);
		}
		return kinds.join("|");
	}
}

function isSame(key: Uint8Array, bytes: Uint8Array, start: number, end: number): boolean {
	if (key.length !== end - start) return false;
	for (let index = 0; index < key.length; index++) if (key[index] !== bytes[start + index]) return false;
	return true;
}

function labelOf(written: string) {
	const key: string = JSON.parse(`"${written}"`);
	if (key.length > MAX_KEY_LENGTH) return JSON.stringify(clip(key, MAX_KEY_LENGTH));
	return /^[a-z_]\w*$/i.test(key) ? key : JSON.stringify(key);
}
