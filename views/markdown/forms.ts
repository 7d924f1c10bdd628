import type { Walk } from "./rule.ts";
import type { Element } from "./tree.ts";
import { closest, collapse, HOLDS, isUnshown, textOf } from "./tree.ts";
import type { Links } from "./urls.ts";

const FLAGS = ["checked", "multiple", "required", "readonly", "disabled"];
const SETTINGS = ["min", "max", "accept", "form", "formmethod", "formenctype"];
/** A list with more options than this is cut to its first few and the chosen ones. */
const MAX_OPTIONS = 20;
const FIRST_OPTIONS = 5;

const quoted = (text: string) => JSON.stringify(text);
const bare = (name: string) => (/^[^\s"=]+$/.test(name) ? name : quoted(name));
const bracketed = (words: (string | false | undefined)[]) => `[${words.filter(Boolean).join(" ")}]`;

export function writeForm(
	walk: Walk,
	{ attributes: { method, action = "", enctype, id }, children, isClosed }: Element,
) {
	const encoding = !/urlencoded/i.test(enctype ?? "") && enctype;
	const name = id && walk.page.namedForms.has(id) && `id=${bare(id)}`;
	walk.out.endParagraph();
	walk.word(bracketed(["form", method?.trim().toUpperCase() || "GET", walk.links.actionOf(action), encoding, name]));
	walk.nodes(children);
	// A form that its parent's end tag closed still owns the fields that follow.
	if (isClosed) walk.word("[/form]");
	walk.out.endParagraph();
}

export function writeField(walk: Walk, field: Element) {
	const description = describeField(field, walk.links);
	if (description?.endsWith(" more]")) walk.notices.add('Long lists of options are cut; mode "text" has them whole.');
	if (description) return walk.word(description);
	walk.out.gap(" ");
	walk.nodes(field.children);
	walk.out.gap(" ");
	if (field.holds & HOLDS.text && "disabled" in field.attributes) walk.word("(disabled)");
}

/** A field as `[type name="value" "label" flags]`. Nothing for one that neither submits nor shows a value. */
export function describeField(field: Element, links: Links) {
	const { name: tag, attributes } = field;
	const isInForm = attributes.form !== undefined || closest(field, ({ name }) => name === "form") !== undefined;
	const type =
		tag === "input" || tag === "button" ? attributes.type?.toLowerCase() || (tag === "input" ? "text" : "submit") : tag;
	const isToggle = type === "checkbox" || type === "radio";
	if (tag === "button" && (type !== "submit" || !(isInForm || attributes.name))) return undefined;
	if (isToggle && !attributes.name)
		return field.role === "button" ? undefined : "checked" in attributes ? "[x]" : "[ ]";
	const value = tag === "textarea" ? textOf(field).replace(/^\n/, "") : (attributes.value ?? (isToggle ? "on" : ""));
	if (tag !== "select" && !isInForm && !attributes.name && !value) return undefined;
	const caption = tag === "button" && collapse(textOf(field));
	const label = caption || attributes["aria-label"] || attributes.placeholder || attributes.alt;
	const isOff = closest(field, (outer) => outer.name === "fieldset" && "disabled" in outer.attributes);
	const name = attributes.name && bare(attributes.name);
	return bracketed([
		type,
		value || (name && type === "hidden") ? `${name ? `${name}=` : ""}${quoted(value)}` : name,
		label && quoted(label),
		...FLAGS.filter((flag) => flag in attributes || (flag === "disabled" && isOff)),
		...SETTINGS.map((setting) => attributes[setting] && `${setting}=${bare(attributes[setting])}`),
		attributes.formaction && `formaction=${links.resolve(attributes.formaction)}`,
		tag === "select" && `options: ${listOf(optionsOf(field))}`,
	]);
}

function listOf(options: ReturnType<typeof optionsOf>) {
	const shown = options.filter(({ isChosen }, at) => options.length <= MAX_OPTIONS || at < FIRST_OPTIONS || isChosen);
	const texts = shown.map(({ text, group }, at) =>
		group && group !== shown[at - 1]?.group ? `${group}: ${text}` : text,
	);
	return texts.join(", ") + (shown.length < options.length ? `, and ${options.length - shown.length} more` : "");
}

function optionsOf(parent: Element, group?: string): { text: string; group?: string; isChosen?: boolean }[] {
	return parent.children.flatMap((child) => {
		if (typeof child === "string") return collapse(child) ? { text: collapse(child), group } : [];
		if (isUnshown(child)) return [];
		const { label: given, value, selected, disabled } = child.attributes;
		if (child.name !== "option") return optionsOf(child, given ? collapse(given).slice(0, 100) : group);
		const text = collapse(textOf(child));
		const label = collapse(given || text);
		const isChosen = selected !== undefined;
		const notes = [label !== (value ?? text) && label, isChosen && "selected", disabled !== undefined && "disabled"];
		const note = notes.filter(Boolean).join(", ");
		return { text: quoted(value ?? text) + (note && ` (${note})`), group, isChosen };
	});
}
