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
	/** The secrets in a body, for a view that must keep each in one piece. */
	secretsIn?: ((body: Body) => Promise<string[]>) | undefined;
	/** In mode `text`, a filter gets XML, YAML or CSV as one string. */
	isAsText?: boolean;
	signal: AbortSignal;
}

/** What a view made of a body. */
export interface ViewOutput extends Pick<Body, "data" | "format" | "notes"> {
	/** Whether it is only the start of what the view found. */
	cut: boolean;
	/** Whether the model may want the body again, to read it another way. The reply to a write is then saved. */
	needsSource: boolean;
}

/** A way to read a body. The gate redacts what it gives. */
export interface View {
	/**
	 * Whether it gets the true bytes, and may show a part of a withheld reply. That is right only for a view which shows
	 * just what the model picked, and never cuts a secret in two, since the gate could not find the halves. Any other gets
	 * the body with its secrets hidden, and a withheld reply stays withheld.
	 */
	seesSecrets: boolean;
	/** The input field that asked for it, under `response`. */
	field: string;
	/** When it fails, its reason is the notice `<name>Error`. */
	name: string;
	/** Whether it can use text in which bytes that are not valid have become U+FFFD. */
	takesLossyText?: boolean;
	/** Runs before anything is sent, and gives what is wrong with the field, if anything. */
	prepare?(signal: AbortSignal): Promise<string | undefined>;
	/** Gives nothing if there is nothing to do, and throws with the reason when it cannot be done. */
	apply(body: Body, scope: ViewScope): Promise<ViewOutput | undefined>;
}
