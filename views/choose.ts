import type { HttpInput } from "../input/schema.ts";
import type { View } from "../request-types.ts";
import type { Issues } from "../support/issues.ts";
import { findView } from "./find/view.ts";
import { jqView } from "./jq/view.ts";
import { markdownView } from "./markdown/view.ts";

/** Every view, in the order in which they run. Each reads its own fields, and gives nothing if it was not asked for. */
const VIEWS: ((input: HttpInput, issues: Issues) => View | undefined)[] = [markdownView, jqView, findView];

export const chooseViews = (input: HttpInput, issues: Issues): View[] =>
	VIEWS.flatMap((view) => view(input, issues) ?? []);
