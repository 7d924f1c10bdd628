import type { HttpInput } from "../../input/schema.ts";
import { isSuccess } from "../../support/headers.ts";
import type { Issues } from "../../support/issues.ts";
import { joinNotices } from "../../support/text.ts";
import type { Body } from "../body.ts";
import { requireText } from "../conditions.ts";
import type { View, ViewScope } from "../view.ts";
import { runFilter } from "./filter.ts";

export function jqView({ response = {} }: HttpInput, issues: Issues): View {
	const { jq: filter = ".", mode = "auto" } = response;
	if (mode === "markdown")
		issues.add("response.jq", 'cannot be given with mode "markdown"; search a page with response.find');
	return {
		field: "jq",
		name: "jq",
		seesSecrets: true,
		async apply(body, scope) {
			// An error page, a login page or nothing must not give a plausible `length`, unless the filter expects them.
			if (!/\$status\b/.test(filter)) requireData(body, scope, /\$(headers|cookies)\b/.test(filter));
			const { output, jqInput, notice } = await runFilter(filter, body, scope);
			const notes = { ...body.notes, ...(jqInput && { jqInput }) };
			if (notice) notes.notice = joinNotices(notes.notice, notice);
			// A model often filters so as to keep values out of sight, so they go to disk only if the filter looks wrong.
			return {
				data: output,
				format: "values",
				cut: false,
				notes,
				needsSource: output.length === 0 || holdsNull(output),
			};
		},
	};
}

const holdsNull = (json: Buffer) =>
	json.includes("null") &&
	json
		.toString("latin1")
		.replace(/\\./g, "")
		.replace(/"[^"]*"/g, "")
		.includes("null");

function requireData(body: Body, { status }: ViewScope, readsHead: boolean): void {
	if (status !== undefined && !isSuccess(status)) throw new Error(`not run: the status is ${status}`);
	requireText(body);
	if (body.format === "html")
		throw new Error(
			'not run: the body is HTML, not JSON; if you expected a page, use response.find, or begin the filter with "$status as $s |" to get one string',
		);
	// A table with no rows is often sent with no header either.
	const isTable = body.format === "csv" || body.format === "tsv";
	if (!readsHead && !isTable && body.data.length < 64 && body.data.toString().trim() === "")
		throw new Error("not run: the body is empty");
}
