import type { HttpInput } from "../../input/schema.ts";
import type { View } from "../../request-types.ts";
import type { Issues } from "../../support/issues.ts";
import { requireSuccess } from "../conditions.ts";
import { checkFilter, runFilter } from "./filter.ts";

export function jqView({ response = {} }: HttpInput, issues: Issues): View | undefined {
	const { jq: filter, mode = "auto" } = response;
	if (filter === undefined) return undefined;
	if (mode !== "auto" && mode !== "text") issues.add("response.jq", `cannot be given with mode "${mode}"`);
	return {
		field: "jq",
		name: "jq",
		prepare: (signal) => checkFilter(filter, signal),
		async apply(body, scope) {
			requireSuccess(scope);
			if (body.data.length === 0) throw new Error("not run: the body is empty");
			return { data: await runFilter(filter, body, scope.signal), format: "values", cut: false, notes: body.notes };
		},
	};
}
