import { type HttpInput, VIEW_NAMES } from "../input/schema.ts";
import type { Issues } from "../support/issues.ts";
import { lazy } from "../support/lazy.ts";
import type { View } from "./view.ts";

interface Entry {
	isAsked(response: NonNullable<HttpInput["response"]>): boolean;
	/** A view reads and checks its own fields. */
	load(): Promise<(input: HttpInput, issues: Issues, showsAll: boolean) => View | undefined>;
}

const VIEWS: Record<(typeof VIEW_NAMES)[number], Entry> = {
	markdown: {
		isAsked: ({ mode }) => mode === "markdown",
		load: lazy(async () => (await import("./markdown/view.ts")).markdownView),
	},
	jq: { isAsked: ({ jq }) => jq !== undefined, load: lazy(async () => (await import("./jq/view.ts")).jqView) },
	find: {
		isAsked: ({ find, context }) => Boolean(find ?? context),
		load: lazy(async () => (await import("./find/view.ts")).findView),
	},
};

const askedIn = ({ response = {} }: HttpInput) =>
	VIEW_NAMES.map((name) => VIEWS[name]).filter(({ isAsked }) => isAsked(response));

export const asksForView = (input: HttpInput) => askedIn(input).length > 0;

/** `showsAll` is for an output that goes to a file or a pipe, and so need not be short enough for a model. */
export async function chooseViews(input: HttpInput, issues: Issues, showsAll: boolean): Promise<View[]> {
	const mode = input.response?.mode;
	const views: View[] = [];
	for (const { load } of askedIn(input)) {
		const view = (await load())(input, issues, showsAll);
		if (!view) continue;
		if (mode === "base64" || mode === "discard")
			issues.add(`response.${view.field}`, `cannot be given with mode "${mode}"`);
		views.push(view);
	}
	return views;
}
