import { closest, collapse, isUnshown, roleOf, textOf } from "./tree.js";

/**
 * @import { Links } from "./links.js"
 * @import { Element } from "./tree.js"
 */

export const FORM_END = "[/form]";

const FLAGS = ["checked", "multiple", "required", "disabled"];
const SETTINGS = ["min", "max", "accept", "form", "formmethod", "formenctype"];

/** @param {string} text */
const quoted = (text) => JSON.stringify(text);
/** @param {string} name */
const bare = (name) => (/^[^\s"=]+$/.test(name) ? name : quoted(name));
/** @param {(string | false | undefined)[]} words */
const bracketed = (words) => `[${words.filter(Boolean).join(" ")}]`;

/**
 * @param {Element} form
 * @param {Links} links
 * @param {Set<string | undefined>} namedForms The ids by which fields elsewhere name their form.
 */
export function formStart({ attributes: { method, action = "", enctype, id } }, links, namedForms) {
	return bracketed([
		"form",
		method?.trim().toUpperCase() || "GET",
		links.actionOf(action),
		!/urlencoded/i.test(enctype ?? "") && enctype,
		id && namedForms.has(id) && `id=${bare(id)}`,
	]);
}

/**
 * A field as `[type name="value" "label" flags]`. Nothing for one that neither submits nor shows a value.
 * @param {Element} field
 * @param {Links} links
 */
export function describeField(field, links) {
	const { name: tag, attributes } = field;
	const isInForm = attributes.form !== undefined || closest(field, ({ name }) => name === "form") !== undefined;
	const type =
		tag === "input" || tag === "button" ? attributes.type?.toLowerCase() || (tag === "input" ? "text" : "submit") : tag;
	const isToggle = type === "checkbox" || type === "radio";
	if (tag === "button" && (type !== "submit" || !(isInForm || attributes.name))) return undefined;
	if (isToggle && !attributes.name) {
		return roleOf(field) === "button" ? undefined : attributes.checked === undefined ? "[ ]" : "[x]";
	}
	const value = tag === "textarea" ? textOf(field).replace(/^\n/, "") : (attributes.value ?? (isToggle ? "on" : ""));
	if (tag !== "select" && !isInForm && !attributes.name && !value) return undefined;
	const label =
		(tag === "button" && collapse(textOf(field))) ||
		attributes["aria-label"] ||
		attributes.placeholder ||
		attributes.alt;
	const name = attributes.name && bare(attributes.name);
	return bracketed([
		type,
		value || (name && type === "hidden") ? `${name ? `${name}=` : ""}${quoted(value)}` : name,
		label && quoted(label),
		...FLAGS.filter((flag) => flag in attributes),
		...SETTINGS.map((setting) => attributes[setting] && `${setting}=${bare(attributes[setting])}`),
		attributes.formaction && `formaction=${links.resolve(attributes.formaction)}`,
		tag === "select" && `options: ${optionsOf(field).join(", ")}`,
	]);
}

/**
 * @param {Element} parent
 * @returns {string[]}
 */
function optionsOf(parent) {
	return parent.children.flatMap((child) => {
		if (typeof child === "string") return collapse(child) || [];
		if (isUnshown(child)) return [];
		const { label: given, value, selected, disabled } = child.attributes;
		if (child.name !== "option")
			return optionsOf(child).map((option, at) => (at === 0 && given ? `${given}: ${option}` : option));
		const text = collapse(textOf(child));
		const label = given || text;
		const notes = [
			label !== (value ?? text) && label,
			selected !== undefined && "selected",
			disabled !== undefined && "disabled",
		].filter(Boolean);
		return quoted(value ?? text) + (notes.length > 0 ? ` (${notes.join(", ")})` : "");
	});
}
