import type { Element } from "./tree.ts";
import { closest, collapse, find, HOLDS, hasContent, setOf, textOf } from "./tree.ts";

/** These have no box of their own, or their rule writes their label. */
const NOT_ICONS = setOf("a link meta form input select textarea img iframe frame embed object video audio");
export const ICON_CLASS = /(?:^|\s)(?:fa|bi|mdi|lucide|\w{0,9}icon)-(?!solid|regular|light|fw|lg|sm|\dx)([\w-]+)/;
/** Beside a feature's name, such an icon is all that says whether it is included. */
const VERDICT = /^(?:circle-)?(check|times|x|xmark|close|cross|ban)(?:-(?:circle|square|lg|fill|o))*$/;
const STATES = ["selected", "pressed", "disabled"];

const iconNameOf = ({ attributes }: Element) => ICON_CLASS.exec(attributes.class ?? "")?.[1];

/** The label of an element that shows a picture or a symbol in place of words. */
function iconLabelOf(element: Element) {
	const { name, attributes, holds, parent } = element;
	const label = attributes["aria-label"] || attributes.title;
	if (NOT_ICONS.has(name) || (holds & HOLDS.object && name !== "button")) return undefined;
	const verdict = !(holds & HOLDS.text) && VERDICT.exec(iconNameOf(element) ?? "")?.[1];
	if (!label) return verdict && !closest(element, ({ name }) => /^(a|button)$/.test(name)) ? `[icon ${verdict}]` : "";
	if (/[\p{L}\p{N}]/u.test(textOf(element, 200)) && element.role !== "img") return undefined;
	// Outside a table, buttons such as "Copy" are noise. An icon that is hidden from screen readers repeats its text.
	if (closest(element, ({ name }) => name === "button") && !closest(element, ({ name }) => name === "td")) return "";
	return attributes["aria-hidden"] === "true" && (parent?.holds ?? 0) & HOLDS.text ? undefined : collapse(label);
}

/**
 * What an element says only in its attributes, to be written after its text.
 * `explained` has the abbreviations so far.
 */
export function noteOf(element: Element, explained: Set<string>): string | undefined {
	const { name, attributes } = element;
	const { title, datetime, value, role } = attributes;
	if (name === "progress" || name === "meter") return value && `[${name} ${value} of ${attributes.max ?? 1}]`;
	const now = role && attributes["aria-valuenow"];
	if (now) return `[${role} ${attributes["aria-valuetext"] ?? `${now} of ${attributes["aria-valuemax"] ?? 100}`}]`;
	const checked = role && attributes["aria-checked"];
	if (checked && name !== "input") return checked === "true" ? "[x]" : checked === "mixed" ? "[-]" : "[ ]";
	let note = iconLabelOf(element);
	if (title && (name === "abbr" || name === "acronym") && !explained.has(title)) {
		explained.add(title);
		note = title;
	} else if (datetime && name.includes("time")) note = textOf(element, 100).includes(datetime) ? undefined : datetime;
	else if (role || name === "button")
		note = [note, ...STATES.filter((state) => attributes[`aria-${state}`] === "true")].filter(Boolean).join(", ");
	return note && element.holds & HOLDS.text ? `(${note})` : note;
}

/** What stands for an unlabelled icon that is alone in a cell: an empty cell would read as "no". */
export function bareIconOf(cell: Element) {
	if (speaks(cell)) return undefined;
	const named = find(cell, iconNameOf);
	return named ? `[icon ${iconNameOf(named)}]` : find(cell, ({ name }) => name === "svg") && "[icon]";
}

const saysSomething = (element: Element) =>
	noteOf(element, new Set()) || (element.name === "a" && element.attributes.href);
const speaks = (cell: Element) => hasContent(cell) || Boolean(saysSomething(cell) || find(cell, saysSomething));
export const isFilled = (cell: Element) => speaks(cell) || bareIconOf(cell) !== undefined;
