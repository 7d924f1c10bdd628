import type { Body } from "./body.ts";

/** What a view may know of where its body came from. */
export interface ViewScope {
	url: string;
	/** The `#fragment` that a redirect gave, which replaces the one that was typed. */
	redirectFragment?: string | undefined;
	/** A saved body has none. */
	status: number | undefined;
	/** What a filter gets as `$status` and the like. */
	variables(filter: string): Promise<Record<string, unknown>>;
	/** The stand-ins for secrets that a filter may get from earlier calls, as in `$prev`. */
	standIns?: string[];
	/** The secrets in a body. A view must not cut one apart, since the gate could not find its halves. */
	secretsIn?: ((body: Body) => Promise<string[]>) | undefined;
	/** In mode `text`, a filter gets XML, YAML or CSV as one string. */
	isAsText?: boolean;
	signal: AbortSignal;
}

/** A way to read a body. It sees the true bytes, and the gate redacts what it gives. */
export interface View {
	/** The input field that asked for it, under `response`. */
	field: string;
	/** When it fails, its reason is the notice `<name>Error`. */
	name: string;
	/** Whether it can use text in which bytes that are not valid have become U+FFFD. */
	takesLossyText?: boolean;
	/** Runs before anything is sent, and gives what is wrong with the field, if anything. */
	prepare?(signal: AbortSignal): Promise<string | undefined>;
	/** Gives the body itself if there is nothing to do, and throws with the reason when it cannot be done. */
	apply(body: Body, scope: ViewScope): Promise<Body>;
}
