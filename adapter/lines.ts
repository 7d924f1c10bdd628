import { highlightCode, type Theme } from "@mariozechner/pi-coding-agent";
import {
	formatBytes,
	formatMs,
	hideCredentials,
	indentJson,
	inert,
	inertLine,
	progressText,
} from "../output/screen-text.ts";
import type {
	BodyResult,
	DisplayFacts,
	ErrorDetails,
	HttpResult,
	JobDetails,
	Progress,
	RequestLine,
	RequestState,
	SentRequest,
} from "../request-types.ts";
import { REDACTED } from "../support/credentials.ts";

export interface Screen {
	theme: Theme;
	expanded: boolean;
	expandHint: () => string;
}

/** A string is wrapped to the terminal's width. A `clipped` line is cut off at that width. */
export type Line = string | { clipped: string };

const COLLAPSED_LINES = 6;
const HIGHLIGHTED_LINES = 300;
const BAR_WIDTH = 12;

const WAS_SENT: Record<RequestState["outcome"], string> = {
	not_sent: "not sent",
	sent_no_response: "sent, no response",
	response_received: "sent and answered",
};

const joinFacts = (facts: (string | false | undefined)[]) => facts.filter(Boolean).join(" · ");

const counted = (count: number | undefined, one: string, many: string) =>
	count !== undefined && `${count} ${count === 1 ? one : many}`;

export function progressLines(progress: Progress, screen: Screen): Line[] {
	const { theme } = screen;
	const { done, total, event, requests = [] } = progress;
	const filled = total ? Math.round(BAR_WIDTH * Math.min(1, done / total)) : 0;
	const bar = total
		? `${theme.fg("accent", "█".repeat(filled))}${theme.fg("dim", "░".repeat(BAR_WIDTH - filled))} `
		: "";
	return [
		...requests.map((request) => requestLine(request, screen)),
		bar + theme.fg("muted", progressText(progress)),
		...(event ? [{ clipped: theme.fg("toolOutput", inertLine(event)) }] : []),
	];
}

function requestLine({ status, method, url, ms, hasFailed }: RequestLine, { theme }: Screen): Line {
	const facts = theme.fg("muted", inertLine(`${formatMs(ms)} ${method} ${hideCredentials(url)}`));
	return { clipped: `${theme.fg(hasFailed ? "error" : "success", inertLine(status))} ${facts}` };
}

/** The request as it was sent, for the expanded view. */
export function sentLines(sent: SentRequest | undefined, { theme, expanded }: Screen): Line[] {
	if (!sent || !expanded) return [];
	const body = sent.body ? ["", ...inert(sent.body).split("\n")] : [];
	const lines = [
		inertLine(sent.line.replace(/(?<= ).*/s, hideCredentials)),
		...sent.headers.map(({ name, value }) => inertLine(`${name}: ${value}`)),
		...body,
	];
	return lines.map((line) => `${theme.fg("dim", ">")} ${theme.fg("toolOutput", line)}`);
}

/** A chain or an `each`: a line for each request. The expanded view adds what each sent, and the model's text. */
export function jobLines(
	{ requests, requestCount, notSent, elapsedMs }: JobDetails,
	text: string,
	screen: Screen,
): Line[] {
	const { theme, expanded, expandHint } = screen;
	// A failure is what the user looks for.
	const worthSeeing = new Set(
		requests.toSorted((one, other) => Number(other.hasFailed) - Number(one.hasFailed)).slice(0, COLLAPSED_LINES),
	);
	const shown = requests.filter((request) => expanded || worthSeeing.has(request));
	const facts = joinFacts([
		counted(requestCount, "request", "requests"),
		notSent > 0 && `${notSent} not sent`,
		formatMs(elapsedMs),
	]);
	const more =
		requestCount > shown.length
			? ` · ${requestCount - shown.length} not shown${expanded ? "" : `, ${expandHint()}`}`
			: "";
	return [
		...shown.flatMap((request) => [...sentLines(request.sent, screen), requestLine(request, screen)]),
		theme.fg("muted", facts + more),
		...(expanded ? bodyLines({ content: text }, "json", screen) : []),
	];
}

export function errorLines(error: ErrorDetails, screen: Screen): Line[] {
	const { theme, expanded } = screen;
	const { code, message, causeCode, issues, certificate, response } = error;
	const facts = joinFacts([
		WAS_SENT[error.requestState.outcome],
		error.phase,
		formatMs(error.elapsedMs),
		counted(error.attempts, "attempt", "attempts"),
		counted(error.pages, "page", "pages"),
	]);
	const lines: Line[] = [`${theme.fg("error", theme.bold(inertLine(code)))} ${theme.fg("muted", inertLine(facts))}`];
	if (issues) {
		lines.push(...issues.map((issue) => `${theme.fg("warning", inertLine(issue.path))} ${inert(issue.message)}`));
	} else {
		const cause = causeCode && !message.includes(causeCode) ? theme.fg("muted", inertLine(` (${causeCode})`)) : "";
		lines.push(inert(hideCredentials(message)) + cause);
	}
	if (certificate && expanded) {
		const { subject, issuer, altNames, validTo } = certificate;
		lines.push(...labelled({ subject, issuer, names: altNames.join(", "), "valid to": validTo }, theme));
	}
	return response ? [...lines, ...resultLines(response, undefined, screen)] : lines;
}

export function resultLines(result: HttpResult, display: DisplayFacts | undefined, screen: Screen): Line[] {
	const { theme, expanded } = screen;
	const { body = {}, download } = result;
	const type = display?.contentType ?? result.headers?.find(({ name }) => name === "content-type")?.value;
	const paths = {
		next: result.nextUrl && hideCredentials(result.nextUrl),
		"earlier pages": result.pagesPath,
		captured: result.captured?.join(", "),
		saved: download?.saved ? download.path : body.path,
		source: body.sourcePath === body.path ? undefined : body.sourcePath,
		...(expanded && {
			sha256: download?.saved ? download.sha256 : undefined,
			result: result.resultFile?.path,
			shape: body.shape,
		}),
	};
	const notices = [
		display?.unverified && "unverified TLS: the server's certificate failed the check, and tls.insecure let it pass",
		result.expectFailed && "expect did not hold",
		result.notice,
		body.notice,
		body.errors && `errors: ${body.errors}`,
		download?.saved === false && "not saved",
		result.uploadIncomplete && "answered before the whole body was sent",
		result.droppedHeaders && `left behind at another origin: ${result.droppedHeaders.join(", ")}`,
		body.imageOmitted && `image not shown: ${body.imageOmitted}`,
		body.fileTruncated && `cut: ${body.truncationCause}`,
		...Object.entries({ ...result, ...body }).map(([name, reason]) => name.endsWith("Error") && `${name}: ${reason}`),
	];
	return [
		...sentLines(display?.sent, screen),
		statusLine(result, display, type, theme),
		...(expanded ? detailLines(result, display, theme) : []),
		...notices.flatMap((notice) => (notice ? theme.fg("warning", inertLine(notice)) : [])),
		...labelled(paths, theme),
		...bodyLines(body, type, screen),
	];
}

function colourOf({ status = 0, expectFailed }: HttpResult, display: DisplayFacts | undefined) {
	if (expectFailed || status >= 400) return "error";
	return status >= 300 || display?.unverified ? "warning" : "success";
}

function statusLine(
	result: HttpResult,
	display: DisplayFacts | undefined,
	type: string | undefined,
	theme: Theme,
): string {
	const { status, body, download } = result;
	const title = status === undefined ? "saved body" : `${status} ${display?.statusText?.slice(0, 40) ?? ""}`.trim();
	const bytes = download?.saved ? download.bytes : body?.bytes;
	const redirects = display?.redirects?.length;
	const facts = joinFacts([
		display && formatMs(display.elapsedMs),
		bytes !== undefined && `${formatBytes(bytes)}${body?.captureTruncated && !body.path ? ", partial" : ""}`,
		type?.split(";")[0]?.slice(0, 80),
		counted(redirects, "redirect", "redirects"),
		counted(result.attempts, "attempt", "attempts"),
		counted(result.pages, "page", "pages"),
		counted(body?.matches, "match", "matches"),
	]);
	return `${theme.fg(colourOf(result, display), theme.bold(inertLine(title)))} ${theme.fg("muted", inertLine(facts))}`;
}

function detailLines(
	{ url, headers = [], timing, connection, tls }: HttpResult,
	display: DisplayFacts | undefined,
	theme: Theme,
): Line[] {
	const hops = display?.redirects?.map((hop) => `${hop.status} ${hop.method} ${hideCredentials(hop.url)}`);
	const times = Object.entries(timing ?? {}).flatMap(([name, ms]) =>
		ms ? `${name.slice(0, -2)} ${formatMs(ms)}` : [],
	);
	const route = connection && [
		connection.httpVersion ? `HTTP/${connection.httpVersion}` : undefined,
		connection.proxy ? `via ${connection.proxy}` : (connection.remoteAddress ?? undefined),
		tls?.protocol ?? undefined,
		tls?.verified === false && "not verified",
	];
	const shownValue = (name: string, value: string) =>
		name === "set-cookie" ? value.replace(/=[^;]+/, `=${REDACTED}`) : hideCredentials(value);
	return [
		...(hops ? [...hops, `  → ${hideCredentials(url)}`] : []).map((hop) => theme.fg("muted", inertLine(hop))),
		...headers.flatMap(({ name, value }) => labelled({ [`${name}:`]: shownValue(name, value) || " " }, theme)),
		...labelled({ timing: joinFacts(times), connection: route && joinFacts(route) }, theme),
	];
}

function labelled(values: Record<string, string | undefined>, theme: Theme): string[] {
	return Object.entries(values).flatMap(([label, value]) =>
		value ? `${theme.fg("muted", inertLine(label))} ${theme.fg("toolOutput", inertLine(value))}` : [],
	);
}

function bodyLines(body: BodyResult, type: string | undefined, { theme, expanded, expandHint }: Screen): Line[] {
	const text = body.encoding === "base64" ? "" : inert(body.content ?? body.preview ?? "").trim();
	if (text === "") return [];
	const language = languageOf(text, type);
	// A list of values, one to a line, reads better as it is.
	const isOneJsonValue = language === "json" && !/[\]}]\n[[{]/.test(text);
	const all = (isOneJsonValue ? indentJson(text) : text).split("\n");
	const start = expanded
		? all.slice(0, HIGHLIGHTED_LINES)
		: all.slice(0, COLLAPSED_LINES).map((line) => line.slice(0, 400));
	const plain = (line: string) => theme.fg("toolOutput", line);
	const shown = language ? highlightCode(start.join("\n"), language) : start.map(plain);
	if (expanded)
		return ["", ...shown, ...all.slice(start.length).map(plain), ...(body.preview ? [theme.fg("muted", "…")] : [])];
	const hidden = all.length - start.length;
	const rest = body.preview ? "the rest is saved" : `${hidden} more line${hidden === 1 ? "" : "s"}`;
	const more = hidden > 0 ? [`${theme.fg("muted", `... (${rest},`)} ${expandHint()}${theme.fg("muted", ")")}`] : [];
	return [...shown, ...more].map((clipped) => ({ clipped }));
}

function languageOf(text: string, type = ""): string | undefined {
	if (/^(\{\s*["}]|\[\s*([[\]{"]|-?\d+\s*[,\]]))/.test(text)) return "json";
	if (text.startsWith("<")) return "xml";
	if (/html|markdown/.test(type)) return "markdown";
	return /json|yaml|javascript|css/.exec(type)?.[0];
}
