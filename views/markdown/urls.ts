import { checkSize } from "./limits.ts";

export type Links = ReturnType<typeof linksOf>;

/** Writes a page's URLs as briefly as they can still be requested. */
export function linksOf(pageUrl: string, baseHref: string | undefined) {
	const page = URL.parse(pageUrl);
	const root = page && `${page.origin}/`;
	const document = page?.href.split("#", 1)[0];
	const base = (baseHref && URL.parse(baseHref, document)?.href) || document;
	let resolvedLength = 0;

	function absolute(written: string) {
		const text = written.trim();
		// An inline file is thousands of tokens that a model cannot read.
		if (/^data:/i.test(text)) return text.length > 100 ? `${/^[^,]{0,60},?/.exec(text)?.[0]}…` : text;
		const url = (base && URL.parse(text, base)?.href) || text.replace(/[\t\n]/g, "");
		// A long base is repeated in every link, so a small page can ask for gigabytes.
		resolvedLength += url.length;
		checkSize(resolvedLength / 4);
		return url;
	}

	function shorten(url: string) {
		const short = root && url.startsWith(root) && url[root.length] !== "/" ? url.slice(root.length - 1) : url;
		// A redacted secret must still look like one.
		return short.includes("%7B") ? short.replace(/%7B%7B([\w.-]+)%7D%7D/g, "{{$1}}") : short;
	}

	/** A `/path` within the origin, and a full URL outside it. */
	const resolve = (written: string) => shorten(absolute(written));

	return {
		resolve,
		/** Where a form goes. With no action that is the page, whatever its base. */
		actionOf: (written: string) => resolve(written.trim() || (document ?? "")),
		/** Where a link leads: as `resolve`, but `#name` within the page, and nothing for a script. */
		targetOf(written: string | undefined) {
			if (written === undefined || /^\s*javascript:/i.test(written)) return undefined;
			if (written.startsWith("#") && base === document) return written;
			const url = absolute(written);
			const rest = document && url.startsWith(document) ? url.slice(document.length) : url;
			return rest === "" ? "#" : rest.startsWith("#") ? rest : shorten(url);
		},
		/** Whether a link's text already says where it leads. */
		isSpelledBy: (text: string, target: string): boolean =>
			target === text || target === `mailto:${text}` || (/^https?:\/\/\S+$/.test(text) && resolve(text) === target),
	};
}
