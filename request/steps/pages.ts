import { hash } from "node:crypto";
import { textOf } from "../../input/placeholders.ts";
import { bodyOfBytes } from "../../request-body.ts";
import type { BodyNotes, Repeats } from "../../request-types.ts";
import type { Reply } from "../../response/reply.ts";
import { asBuffer } from "../../support/bytes.ts";
import { isAbort, messageOf } from "../../support/errors.ts";
import { fromWire, headerValue, headerValues, isSuccess } from "../../support/headers.ts";
import type { AnsweredHop, Hop } from "../../support/hop.ts";
import { MAX_BODY_BYTES } from "../../support/limits.ts";
import { hiddenTextRefusal, standInsIn } from "../../support/stand-ins.ts";
import { joinNotices } from "../../support/text.ts";
import { parametersIn, parseUrl } from "../../support/url.ts";
import type { Body } from "../../views/body.ts";
import { runFilter } from "../../views/jq/filter.ts";
import { withoutData } from "../../views/jq/messages.ts";
import { withoutGuard } from "../../views/json/scan.ts";
import { dataFormatOf, errorsIn, mayBeJson, surveyJson } from "../../views/survey.ts";
import {
	type Changes,
	constantsOf,
	isBlank,
	type LeafTest,
	leavesOf,
	merged,
	nextLink,
	readNext,
	withEmptyAsNull,
	withParameters,
} from "./next-page.ts";
import type { Repeater, Requester } from "./repeat.ts";
import { attemptPatiently } from "./retry-after.ts";

const INCOMPLETE = "the list is not complete";

interface WalkPlan {
	max: number;
	/** The first `$page`. */
	start: number;
	next: string | undefined;
	/** The filter that will read the list. */
	jq: string | undefined;
	/** A POST's filled JSON body. */
	body: Changes | undefined;
}

export const walkPages =
	(plan: WalkPlan): Repeater =>
	(first, requester) =>
		new Walk(plan, first, requester).run();

class Walk {
	readonly #plan: WalkPlan;
	readonly #requester: Requester;
	readonly #pages: Buffer[] = [];
	readonly #hashes = new Set<string>();
	readonly #visited = new Set<string>();
	readonly #notices = new Set<string>();
	#bytes = "[]".length;
	#retries = 0;
	#requests = 0;
	#notes: BodyNotes = {};
	/** The first one only, since a server could name another on each page. */
	#otherOrigin: string | undefined;
	/** What `pages.next` gave last, if that was an object. */
	#changes: Changes | undefined;
	/** The request that such an object changes: the first, or the last that a link led to. */
	#base: Hop;
	readonly #isConstant: LeafTest;

	constructor(plan: WalkPlan, first: Hop, requester: Requester) {
		this.#plan = plan;
		this.#requester = requester;
		this.#base = first;
		this.#isConstant = constantsOf(plan.next ?? "");
	}

	async run(): Promise<Reply> {
		const { max, next: filter, jq } = this.#plan;
		const { signal } = this.#requester;
		let last: Reply | undefined;
		for (let hop = this.#base; ; ) {
			const { attempts, ...reply } = await attemptPatiently({ reason: "page", hop }, this.#requester);
			const { record, body, failure } = reply;
			this.#requests += attempts;
			this.#retries += attempts - 1;
			if (failure === undefined && record?.head.status === 204) return this.#list(last ?? reply);
			let page: Buffer;
			try {
				if (failure !== undefined || !record) throw failure;
				page = await this.#jsonOf(record, body);
			} catch (error) {
				return this.#failedAt(hop, isAbort(error) ? { ...reply, failure: error } : reply, error);
			}
			const number = this.#pages.length + 1;
			const errors = body && (await errorsIn(body, `${filter} ${jq}`, signal));
			if (errors) {
				this.#notes.errors = errors;
				return this.#list(reply, `page ${number} has errors`, hop);
			}
			const digest = hash("sha1", page);
			if (this.#hashes.has(digest))
				return this.#list(reply, `page ${number} equals one that was read already; check the names in pages.next`);
			this.#bytes += page.length + 1;
			if (this.#bytes > MAX_BODY_BYTES && last) return this.#list(last, "it would be over the limit of 32 MiB", hop);
			this.#pages.push(page);
			this.#hashes.add(digest);
			this.#notes = { ...this.#notes, ...body?.notes };
			last = reply;

			let next: Hop | undefined;
			try {
				next = await this.#nextAfter(hop, record, body);
			} catch (error) {
				const list = this.#list(reply, `no page after ${number}: ${withoutData(messageOf(error))}`);
				return signal.aborted ? { ...list, failure: error } : list;
			}
			if (!next) return this.#list(reply);
			// A scroll id stays the same while its pages change, so only a step back to an earlier URL is a loop.
			if (next.url.href !== hop.url.href && this.#visited.has(next.url.href))
				return this.#list(reply, "the next page is one that was read already");
			this.#visited.add(hop.url.href).add(record.hop.url.href);
			if (number === max) return this.#list(reply, "pages.max is reached", next);
			hop = next;
		}
	}

	async #jsonOf(record: AnsweredHop, body: Body | undefined): Promise<Buffer> {
		const { status } = record.head;
		if (!isSuccess(status)) throw new Error(`its status is ${status}`);
		if (body?.cut) throw new Error("it is cut");
		if (body && dataFormatOf(body)) {
			const { output } = await runFilter(".", body, { ...this.#requester.scopeOf(record), isAsText: false });
			return this.#jsonOf(record, { ...body, data: output, format: "json" });
		}
		const json = body && body.format !== "binary" && { ...body, data: asBuffer(withoutGuard(body.data)) };
		if (!json || !mayBeJson(json) || (await surveyJson(json.data, this.#requester.signal)).count !== 1)
			throw new Error("it is not one JSON value");
		return json.data;
	}

	async #nextAfter(asked: Hop, record: AnsweredHop, body: Body | undefined): Promise<Hop | undefined> {
		const { next: filter, start } = this.#plan;
		const isFirst = this.#pages.length === 1;
		const links = headerValues(record.head.headers, "link").map(fromWire);
		if (filter === undefined && links.length === 0 && isFirst && !this.#hasAllCounted(record))
			this.#notices.add("no Link header; for more pages, give pages.next");
		const scope = this.#requester.scopeOf(record, start + this.#pages.length - 1);
		const next =
			filter === undefined
				? nextLink(links)
				: readNext((await runFilter(filter, body, scope)).output, this.#plan.body !== undefined);
		const [standIn] = standInsIn(JSON.stringify(next ?? ""), scope.standIns);
		if (standIn) throw new Error(`the next request ${hiddenTextRefusal(standIn)}`);
		if (typeof next === "string") {
			this.#base = this.#follow(next, asked, record);
			return this.#base;
		}
		if (next === undefined || this.#isEnd(next)) {
			// A filter with a misspelt field also gives null, so say so if the list ends after one page.
			if (filter !== undefined && isFirst) this.#notices.add("pages.next gave no second page");
			return undefined;
		}
		this.#changes = withEmptyAsNull(next, this.#isConstant);
		const [base, { body: first }] = [this.#base, this.#plan];
		if (!first) return { ...base, url: withParameters(base.url, this.#changes) };
		const json = JSON.stringify(merged(first, this.#changes));
		return { ...base, body: bodyOfBytes(Buffer.from(json), base.body?.contentType ?? "") };
	}

	/**
	 * Whether the object from `pages.next` means that the list has ended. A blank value, as in {cursor: null}, does, since a
	 * request with no cursor would fetch the first page again. But if another value has changed since the last page, as in
	 * {after: 30, due: null}, that one is the cursor, and the list goes on. `$page` always changes, and so does not count.
	 * Throws if the first page cannot tell the two apart.
	 */
	#isEnd(next: Changes): boolean {
		const all = leavesOf(next);
		const fromPage = all.filter(([path, value]) => !this.#isConstant(path, value));
		const { blank, filled = [] } = Object.groupBy(fromPage.length > 0 ? fromPage : all, ([, value]) =>
			isBlank(value) ? "blank" : "filled",
		);
		if (filled.length === 0 || !blank) return filled.length === 0;
		const { body } = this.#plan;
		const typed = body ?? Object.fromEntries(parametersIn(this.#base.url.path).map(({ name, value }) => [name, value]));
		const before = new Map(leavesOf(this.#changes ?? typed));
		const hasChanged =
			fromPage.length > 0 &&
			!this.#countsPages &&
			filled.some(([path, value]) => textOf(before.get(path)) !== textOf(value));
		const gave = `pages.next gave no ${blank[0]?.[0]}, though it gave ${filled[0]?.[0]}`;
		if (hasChanged && !this.#changes)
			throw new Error(`${gave}; make it give null at the end, and otherwise no empty value`);
		if (!hasChanged) this.#notices.add(`the list ended because ${gave}`);
		return !hasChanged;
	}

	/** Whether the only page is a list of as many records as the server says that there are. */
	#hasAllCounted({ head }: AnsweredHop): boolean {
		const total = headerValue(head.headers, "x-total-count") ?? headerValue(head.headers, "x-total");
		const page: unknown = total !== undefined && JSON.parse(String(this.#pages[0]));
		return Array.isArray(page) && String(page.length) === total;
	}

	#follow(link: string, asked: Hop, record: AnsweredHop): Hop {
		const { site, path } = parseUrl(link, false, record.hop.url);
		// A hop that a redirect led to has left its credentials behind, and the pages after it go on from there.
		const known = [asked, record.hop].find(({ url }) => url.site.origin === site.origin);
		if (!known) {
			this.#otherOrigin ??= `${site.protocol}//${site.host}`;
			this.#notices.add(`the server gave ${this.#otherOrigin} for the next page; only its path and query were used`);
		}
		const hop = known ?? asked;
		return { ...hop, url: parseUrl(hop.url.site.origin + path, true) };
	}

	get #countsPages(): boolean {
		return /\$page\b/.test(this.#plan.next ?? "");
	}

	#body(whyIncomplete?: string): Body {
		const data = Buffer.concat([
			Buffer.from("["),
			...this.#pages.flatMap((page, index) => (index ? [Buffer.from(","), page] : page)),
			Buffer.from("]"),
		]);
		// It is the body's own notice, so that a saved list keeps it.
		const notice = joinNotices(this.#notes.notice, whyIncomplete && `${INCOMPLETE}: ${whyIncomplete}`);
		return { data, format: "json", cut: false, notes: { ...this.#notes, ...(notice && { notice }) } };
	}

	/** `next` is the request that a later call can go on from. */
	#repeats(isIncomplete: boolean, next: Hop | undefined): Repeats {
		const pages = this.#pages.length;
		const resume = this.#plan.body ? { nextBody: JSON.stringify(this.#changes) } : { nextUrl: next?.url.href ?? "" };
		return {
			pages,
			...(this.#retries > 0 && { attempts: this.#requests }),
			...(next && pages > 0 && resume),
			...(isIncomplete && this.#countsPages && { nextPage: this.#plan.start + pages }),
		};
	}

	#list({ record }: Reply, whyIncomplete?: string, next?: Hop): Reply {
		const isIncomplete = whyIncomplete !== undefined;
		const notice = joinNotices(...this.#notices);
		return {
			record,
			body: this.#body(whyIncomplete),
			repeats: this.#repeats(isIncomplete, next),
			notice,
			isIncomplete,
		};
	}

	#failedAt(hop: Hop, reply: Reply, cause: unknown): Reply {
		const count = this.#pages.length;
		const why = `page ${count + 1} failed${reply.failure === undefined ? `: ${messageOf(cause)}` : ""}`;
		return {
			...reply,
			repeats: this.#repeats(true, hop),
			earlierPages: count > 0 ? this.#body(why) : undefined,
			isUnfiltered: true,
			isIncomplete: true,
			notice: joinNotices(`${INCOMPLETE}: ${why}`, reply.notice, ...this.#notices),
		};
	}
}
