import type { HttpInput } from "../../input/schema.ts";
import { joinNotices } from "../../support/text.ts";
import { isFileUrl } from "../../support/url.ts";
import { isPdf, requireWhole } from "../conditions.ts";
import { runTask, warmUp } from "../pool.ts";
import type { View } from "../view.ts";
import type { run } from "./convert.ts";

const FROM_HTML = { name: "markdown", module: new URL("./convert.ts", import.meta.url) };
const FROM_PDF = { name: "markdown", module: new URL("../pdf/convert.ts", import.meta.url), limitMs: 120_000 };
const BY_REDIRECT = "The redirect's #fragment selects this section; the final URL alone gives the whole page.";

export function markdownView({ url: typed }: HttpInput): View {
	// A folder's name may hold a # too.
	const [, typedFragment = ""] = (isFileUrl(typed) ? /#([^/\\]*)$/ : /#(.*)/).exec(typed.trim()) ?? [];
	return {
		field: "mode",
		name: "markdown",
		seesSecrets: true,
		takesLossyText: true,
		prepare: async () => void warmUp(FROM_HTML),
		async apply(body, { url, redirectFragment, signal }) {
			const fragment = redirectFragment ?? typedFragment;
			const task = body.format === "binary" && isPdf(body.data) ? FROM_PDF : FROM_HTML;
			const isMarkdown = body.format === "markdown";
			if (task === FROM_HTML && body.format !== "html" && !(isMarkdown && fragment)) return undefined;
			requireWhole(body);
			const options = { url: URL.canParse(url) ? url : "", fragment, isMarkdown };
			const page = await runTask<ReturnType<typeof run>>(task, body.data, options, signal);
			const isSurprise = fragment !== "" && fragment !== typedFragment && !page.notices.join().includes("#fragment");
			const notice = joinNotices(body.notes.notice, [...(isSurprise ? [BY_REDIRECT] : []), ...page.notices].join(" "));
			const notes = { ...body.notes, ...(notice && { notice }) };
			return { data: Buffer.from(page.markdown), format: "markdown", cut: false, notes, needsSource: true };
		},
	};
}
