// What the rules for elements may ask of the walk that calls them.
import type { Element, Node } from "./tree.ts";
import type { Links } from "./urls.ts";
import type { Writer } from "./writer.ts";

/** How one kind of element is written. */
export type Rule = (walk: Walk, element: Element, next?: Node) => void;

export interface PageFacts {
	links: Links;
	/** The ids of the forms that a field names from outside them. */
	namedForms: Set<string | undefined>;
	hasTexScripts: boolean;
}

export interface Walk {
	readonly page: PageFacts;
	readonly links: Links;
	/** Whether a link to this place in the page needs no target. */
	readonly isShown: (id: string) => boolean;
	out: Writer;
	notices: Set<string>;
	/** Whether anything but headings was written. */
	hasBody: boolean;
	indents: number;
	nodes(nodes: Node[]): void;
	paragraphs(nodes: Node[]): void;
	/** Writes text that is no page text, such as a form's field, as a word of its own. */
	word(text: string | undefined): void;
	/** Whether a link adds too little to those before it. */
	isRepeat(text: string, target: string, isCode: boolean): boolean;
	/** Writes an element by a rule, and adds what its style and attributes say. */
	styled(element: Element, rule: Rule, next?: Node): void;
}
