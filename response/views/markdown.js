import { htmlToMarkdown } from "mdream";

/**
 * @param {string} html
 * @param {string} url
 */
export function toMarkdown(html, url) {
	const baseHref = /<base\s[^>]{0,200}?\bhref\s*=\s*["']?([^"'\s>]+)/i.exec(html.slice(0, 64 * 1024))?.[1];
	const origin = (baseHref && URL.parse(baseHref, url)?.href) || url;
	// An inline image is thousands of tokens that a model cannot see.
	return htmlToMarkdown(html, { clean: true, origin }).replace(/(\]\(<?data:[\w/+.-]+;base64,)[\w+/=]{64,}/g, "$1…");
}
