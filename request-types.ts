export interface Pair {
	name: string;
	value: string;
}

export const ERROR_CODES = [
	"HTTP_INVALID_URL",
	"HTTP_INVALID_HEADERS",
	"HTTP_INVALID_BODY",
	"HTTP_INVALID_AUTH",
	"HTTP_INVALID_COOKIES",
	"HTTP_INVALID_CONNECTION",
	"HTTP_INVALID_DOWNLOAD",
	"HTTP_UNSUPPORTED_CAPABILITY",
	"HTTP_FILE_ERROR",
	"HTTP_UPLOAD_FAILED",
	"HTTP_ABORTED",
	"HTTP_TIMEOUT",
	"HTTP_DNS_FAILED",
	"HTTP_CONNECT_FAILED",
	"HTTP_PROXY_FAILED",
	"HTTP_TLS_FAILED",
	"HTTP_REQUEST_FAILED",
	"HTTP_RESPONSE_FAILED",
	"HTTP_REDIRECT_LIMIT",
	"HTTP_REDIRECT_DISALLOWED",
	"HTTP_REDIRECT_PROTOCOL",
	"HTTP_REDIRECT_LOOP",
	"HTTP_RESPONSE_TOO_LARGE",
	"HTTP_DOWNLOAD_FAILED",
] as const;

export type ErrorCode = (typeof ERROR_CODES)[number];

export type Phase =
	"prepare" | "delay" | "resolve" | "connect" | "proxy" | "tls" | "upload" | "headers" | "body" | "download";

export interface HttpIssue {
	code: ErrorCode;
	path: string;
	message: string;
}

export interface RequestState {
	outcome: "not_sent" | "sent_no_response" | "response_received";
	networkTransactions: number;
	initialRequestStarted: boolean;
	uploadedBytes: number;
	responseHeadersReceived: boolean;
}

export interface Certificate {
	subject: string;
	issuer: string;
	altNames: string[];
	validFrom: string;
	validTo: string;
}

export interface TlsFacts {
	protocol: string | null;
	cipher: string | null;
	verified: boolean;
	certificate: Certificate | null;
}

export interface ConnectionFacts {
	proxy: string | null;
	httpVersion: string | null;
	ipVersion: "4" | "6" | null;
	remoteAddress: string | null;
	remotePort: number | null;
	localAddress: string | null;
	localPort: number | null;
}

export interface ConnectionTiming {
	dnsMs: number | null;
	connectMs: number | null;
	tlsMs: number | null;
}

export interface WireBytes {
	wireBytesSent: number;
	wireBytesReceived: number;
}

export interface Diagnostics {
	connection: ConnectionFacts;
	tls: TlsFacts | null;
	timing: ConnectionTiming;
	wire: WireBytes;
}

export interface RedirectRecord {
	method: string;
	url: string;
	status: number;
	location: string;
}

/** What a reader must know about a body, wherever its content ends up. */
export interface BodyNotes {
	fileTruncated?: true;
	truncationCause?: string;
	notice?: string;
	redactions?: number;
	matches?: number;
	jqInput?: "events" | "text";
	imageOmitted?: string;
	sourcePath?: string;
	/** Why a view did not run, as `jqError`, or why the body was not saved, as `saveError`. */
	[failed: `${string}Error`]: string;
	path?: string;
	shape?: string;
	outline?: string;
}

export interface BodyResult extends BodyNotes {
	encoding?: "utf8" | "base64";
	content?: string;
	preview?: string;
	bytes?: number;
	captureTruncated?: boolean;
	outputTruncated?: false;
	sha256?: string;
	hashScope?: "full" | "captured";
}

export type DownloadResult = { saved: true; path: string; bytes: number; sha256: string } | { saved: false };

/** How far `poll` or `pages` got. */
export interface Repeats {
	attempts?: number;
	pages?: number;
	nextUrl?: string;
	/** The list of the pages before one that failed. */
	pagesPath?: string;
}

/** A filtered saved body has `url` and `body` only; a response has `status`, `requestState` and `headers` too. */
export interface HttpResult extends Repeats {
	status?: number;
	statusText?: string;
	url: string;
	requestState?: RequestState;
	headers?: Pair[];
	headersOmitted?: number;
	droppedHeaders?: string[];
	uploadIncomplete?: true;
	notice?: string;
	captured?: string[];
	captureError?: string;
	/** The captures that were taken from another origin, by name. */
	borrowed?: Record<string, string>;
	body?: BodyResult;
	download?: DownloadResult;
	redirectCount?: number;
	timing?: { delayMs: number; firstByteMs: number | null; totalMs: number } & Partial<ConnectionTiming>;
	transfer?: { uploadedBytes: number; receivedBytes: number; decodedBytes: number } & Partial<WireBytes>;
	request?: { method: string; url: string; headers: Pair[] };
	redirects?: RedirectRecord[];
	connection?: ConnectionFacts;
	tls?: TlsFacts | null;
	resultFile?: { path: string; bytes: number };
	saveError?: string;
}

export interface ErrorDetails extends Repeats {
	code: ErrorCode;
	phase: Phase;
	message: string;
	elapsedMs: number;
	requestState: RequestState;
	issues?: HttpIssue[];
	causeCode?: string;
	certificate?: Certificate;
	response?: HttpResult;
}

/** What the terminal shows at every detail level, at no cost to the model. */
export interface DisplayFacts {
	elapsedMs: number;
	statusText?: string;
	contentType?: string;
	redirects?: RedirectRecord[];
	unverified?: true;
}

export interface Progress {
	stage: "delay" | "upload" | "download" | "receive" | "poll" | "page";
	/** Bytes, milliseconds for a delay, or the number of the attempt or the page. */
	done: number;
	total: number | undefined;
	elapsedMs: number;
}

export type FileLock = <T>(path: string, commit: () => Promise<T>) => Promise<T>;

export interface HostRule {
	/** A bare host, or "*". One that starts with a dot stands for that domain and all below it. */
	host: string;
	port?: number | undefined;
}

/** A secret that the user has set up, and bound to hosts. `env` with `file` is a key of a dotenv file. */
export interface UserSecret {
	name: string;
	hosts: HostRule[];
	command?: string;
	env?: string;
	file?: string;
}

export interface Settings {
	secrets: UserSecret[];
	allowHosts?: HostRule[];
	/** A URL, or "env". */
	proxy?: string;
	details?: DetailLevel;
	deferred?: boolean;
}

/** All that the core needs from its host. */
export interface CallContext {
	cwd: string;
	signal?: AbortSignal | undefined;
	/** The most bytes that the model may be given. */
	outputBudget: number;
	onProgress?: ((progress: Progress) => void) | undefined;
	withFileLock: FileLock;
	settings: Settings;
	/** Runs one of the user's commands, and gives what it printed. */
	runCommand(command: string, signal: AbortSignal): Promise<string>;
	/** Gives a smaller image and its size, or nothing. Only some hosts can. */
	shrinkImage?: ShrinkImage | undefined;
	/** Asks whether this host, shown as `label`, may go unverified. Without it there is nobody to ask. */
	confirmUnverified?: ((host: string, label: string, signal: AbortSignal) => Promise<boolean>) | undefined;
}

/** A URL whose path and query are kept as typed, which `URL` cannot do. */
export interface RequestUrl {
	/** Scheme, host and port. */
	site: URL;
	/** Path and query, in ASCII. */
	path: string;
	href: string;
}

export interface BodySource {
	length: number;
	contentType: string;
	readsFiles: boolean;
	/** Starts from the first byte each time. A chunk may be overwritten if `isDrained` when the next is asked for. */
	open(isDrained: () => boolean): Buffer | AsyncIterable<Buffer>;
}

/** A header as it travels: each character of `value` is one byte. */
export interface WireHeader extends Pair {
	holdsSecret?: boolean;
}

export interface Hop {
	method: string;
	url: RequestUrl;
	requestTarget?: string | undefined;
	headers: WireHeader[];
	body?: BodySource | undefined;
}

export interface ResponseHead {
	status: number;
	statusText: string;
	/** Names are in lower case. */
	headers: WireHeader[];
	arrivedAt: number;
}

/** A hop that a step asks for. */
export interface Proposal {
	/** A step proposes a redirect, or the answer to a challenge. Any other reason starts a new chain of hops. */
	reason: "first" | "poll" | "page" | "redirect" | "challenge";
	hop: Hop;
	/** The names of the headers that stayed behind with their origin. */
	dropped?: string[];
}

/** All that is known of one hop. The transport writes it up to the response's head, and the reader from there. */
export interface HopRecord extends Proposal {
	/** `hop`, as the steps changed it. */
	sent: Hop;
	startedAt: number;
	/** How far it has got. */
	phase: Phase;
	/** When its first byte was written. Without this, nothing was sent. */
	writtenAt?: number;
	/** Whether it went to a peer whose certificate failed verification. */
	unverified?: boolean;
	sentBytes: number;
	/** Set from an early answer until the last byte of the upload has left Node. */
	uploadPending?: boolean;
	head?: ResponseHead;
	receivedBytes: number;
	decodedBytes: number;
	/** Why a step did not act on the response. */
	notice?: string;
}

export type AnsweredHop = HopRecord & { head: ResponseHead };

export interface HopResponse {
	record: AnsweredHop;
	body: AsyncIterable<Buffer>;
	/** Stops reading. It has no effect once the whole body has arrived. */
	cancel(): void;
}

/** Something that happens around every hop. `chain` has the hops so far of this attempt. */
export interface Step {
	/** May change a hop before it goes, or throw to stop it. */
	before?(proposal: Proposal, chain: HopRecord[]): Hop | Promise<Hop>;
	/** May propose the next hop. The first step that does has its way. */
	after?(record: AnsweredHop, chain: HopRecord[]): Proposal | undefined | Promise<Proposal | undefined>;
}

/**
 * `json` is what the server labelled so, valid or not. `values` is a filter's output: valid JSON, a value a line.
 * `lines` is the output of a search.
 */
export type BodyFormat = "binary" | "text" | "html" | "markdown" | "events" | "json" | "values" | "lines";

/** A body at any stage after decoding. Each stage gives a new one. */
export interface Body {
	/** UTF-8 with no BOM, unless the format is binary. */
	data: Buffer;
	format: BodyFormat;
	/** The server's bytes, for as long as `data` says the same. */
	asSent?: Buffer | undefined;
	/** Whether there was more than `data`. */
	cut: boolean;
	/** Whether it may hold a credential that is not known, and so cannot be redacted. */
	sealed?: boolean;
	notes: BodyNotes;
}

/** What a view may know of where its body came from. */
export interface ViewScope {
	url: string;
	/** A saved body has none. */
	status: number | undefined;
	/** What a filter gets as `$status` and the like. */
	variables(): Promise<Record<string, unknown>>;
	/** The secrets that are hidden only after the view, which must not cut one apart. */
	secretsIn?: ((body: Body) => Promise<string[]>) | undefined;
	signal: AbortSignal;
}

/** A way to read a body. It gets a redacted body, and what it gives is redacted again. */
export interface View {
	/** The input field that asked for it, under `response`. */
	field: string;
	/** When it fails, its reason is the notice `<name>Error`. */
	name: string;
	/** Whether it can use text in which bytes that are not valid have become U+FFFD. */
	takesLossyText?: boolean;
	/** Runs before anything is sent, and gives what is wrong with the field, if anything. */
	prepare(signal: AbortSignal): Promise<string | undefined>;
	/** Gives the body itself if there is nothing to do, and throws with the reason when it cannot be done. */
	apply(body: Body, scope: ViewScope): Promise<Body>;
}

export const DETAIL_LEVELS = ["minimal", "compact", "standard", "diagnostic"] as const;

export type DetailLevel = (typeof DETAIL_LEVELS)[number];

export type HeaderSelection = "all" | "none" | string[] | undefined;

export interface ResponsePlan {
	mode: "auto" | "text" | "base64" | "discard" | "markdown";
	maxBytes?: number | undefined;
	maxEvents?: number | undefined;
	charset?: string | undefined;
	headers: HeaderSelection;
	details: DetailLevel;
	/** Whether the call chose `details` itself. */
	isDetailsGiven: boolean;
	/** In the order in which they run. */
	views: View[];
	/** Whether a filter reads the body, so that neither `maxBytes` nor `discard` may shorten it. */
	needsWholeBody: boolean;
	decompress: boolean;
	/** Whether to save the body that a view replaces, because asking again could repeat a side effect. */
	keepSource: boolean;
	download?: DownloadPlan | undefined;
}

export interface DownloadPlan {
	path: string;
	overwrite: boolean;
	maxBytes?: number | undefined;
	sha256?: string | undefined;
	decompress: boolean;
}

export interface Image {
	mimeType: string;
	data: Buffer;
}

export type ShrinkImage = (image: Image) => Promise<(Image & { width: number; height: number }) | undefined>;

/** What a call's last request, or a saved body, gave. */
export interface Reply {
	record?: AnsweredHop | undefined;
	body?: Body | undefined;
	download?: DownloadResult | undefined;
	notice?: string | undefined;
	/** Why the call fails, whatever had arrived by then. */
	failure?: unknown;
	repeats?: Repeats;
	/** When a page fails, it is the reply, and this is the list of those before it. */
	earlierPages?: Body | undefined;
	/** Whether the body is not what the views were asked for. */
	isUnfiltered?: boolean;
}

/** A body that has been through every stage. */
export interface FinishedBody extends Body {
	/** Whether a view made it. */
	isViewed: boolean;
	bytes: number;
	sha256?: string;
	image?: Image;
}

/** What may leave a call. The model's text, a script's object and the terminal's facts are all made from this. */
export interface Report {
	error?: ErrorDetails;
	/** With every header that may be shown, and without the body. */
	result?: HttpResult;
	/** Of a sealed one, only a script may see the data. */
	body?: FinishedBody;
	asked: Pick<ResponsePlan, "mode" | "headers" | "details" | "isDetailsGiven"> & {
		method: string;
		sentOrigin: boolean;
		gaveHash: boolean;
		isRedirected: boolean;
	};
	display: DisplayFacts;
}
