// In a chain nobody reads a value before it is used, so a secret must not follow a server to a place of its choosing.
import { type Met, originPartOf } from "../input/placeholders.ts";
import type { LoadedSecret } from "../secrets/load.ts";
import { isPathUrl, siteOf } from "../support/url.ts";

interface Destination {
	typedUrl: string;
	url: string;
	/** The placeholders in the host of its URL or its proxy that a response filled. */
	supplied: Met[];
	sessionOrigin: string | undefined;
}

/** The origins that a job has gone to. */
export class Origins {
	/** For each, whether the model typed it. Otherwise a response supplied it. */
	readonly #isTrusted = new Map<string, boolean>();

	/** Notes where a request goes. Says why it may not, if it would take a secret to a place that only a response has named. */
	refusalOf({ typedUrl, url, supplied, sessionOrigin }: Destination, sent: LoadedSecret[]): string | undefined {
		const origin = siteOf(url)?.origin;
		if (!origin) return undefined;
		// In "https://api.example.com{{1}}" the origin is typed, provided that the value is a path.
		const typedStart = siteOf(originPartOf(typedUrl).replace(/\{\{.*/s, ""))?.origin;
		const isTyped = !isPathUrl(typedUrl) && (typedStart === origin || !supplied.some(({ path }) => path === "url"));
		// An origin is trusted if the model typed it, now or earlier in the job. So is the origin that the session was
		// already bound to, unless the job first got it from a response.
		const isTrusted = isTyped || (this.#isTrusted.get(origin) ?? sessionOrigin === origin);
		this.#isTrusted.set(origin, isTrusted);
		if (isTrusted && supplied.every(({ path }) => path === "url")) return undefined;
		// A secret may go to the place that came with it, and a capture may go back to where it came from.
		const leaving = sent.find(
			(secret) =>
				!supplied.some(({ name }) => name === secret.name) && !(secret.isCaptured && secret.origin === origin),
		);
		return leaving && `{{${leaving.name}}} would go to a place that a response supplied; type its origin to allow that`;
	}
}
