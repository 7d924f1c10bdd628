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

interface WireBytes {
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
	notice?: string | undefined;
	redactions?: number;
	matches?: number;
	jqInput?: "events" | "text" | "xml" | "yaml" | "csv";
	/** The start of a top-level `errors` or `error` in a 2xx. */
	errors?: string;
	imageOmitted?: string;
	sourcePath?: string;
	/** Why a view did not run, as `jqError`, or why the body was not saved, as `saveError`. */
	[failed: `${string}Error`]: string;
	path?: string | undefined;
	shape?: string;
	outline?: string;
}

export interface BodyResult extends BodyNotes {
	encoding?: "utf8" | "base64";
	content?: string;
	/** For scripts: the parsed body, or its several values. */
	json?: unknown;
	values?: unknown[];
	preview?: string;
	bytes?: number;
	captureTruncated?: boolean;
	outputTruncated?: false;
	sha256?: string;
	hashScope?: "full" | "captured";
}

export type DownloadResult =
	{ saved: true; path: string; bytes: number; sha256: string; lines?: number } | { saved: false };

/** How far `poll` or `pages` got. */
export interface Repeats {
	attempts?: number;
	pages?: number;
	nextUrl?: string;
	/** For a POST, the JSON to merge into its body to go on. */
	nextBody?: string;
	nextPage?: number;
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
	expectFailed?: true;
	notice?: string;
	captured?: string[];
	captureError?: string;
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

/** The first request of a call, with its secrets by name. */
export interface SentRequest {
	line: string;
	headers: Pair[];
	/** Its start. */
	body?: string;
}

/** What the terminal shows at every detail level, at no cost to the model. */
export interface DisplayFacts {
	elapsedMs: number;
	statusText?: string;
	contentType?: string;
	redirects?: RedirectRecord[];
	unverified?: true;
	sent?: SentRequest;
}

export type CallDetails = HttpResult & { display: DisplayFacts };

/** One request, as a line on the screen. */
export interface RequestLine {
	method: string;
	url: string;
	/** A status, or the code of an error. */
	status: string;
	ms: number;
	isRow: boolean;
	hasFailed: boolean;
	sent?: SentRequest | undefined;
}

/** What the screen shows of a chain or an `each`. */
export interface JobDetails {
	/** Of a long job: the first ones, the failed ones and the last. */
	requests: RequestLine[];
	requestCount: number;
	notSent: number;
	elapsedMs: number;
}

export interface Progress {
	stage: "delay" | "upload" | "download" | "receive" | "poll" | "page" | "job";
	/** Bytes, milliseconds for a delay, or the number of the attempt, the page or the request. */
	done: number;
	total: number | undefined;
	/** A stream's latest event. */
	event?: string;
	/** The latest requests of a chain or an `each`. */
	requests?: RequestLine[];
	elapsedMs: number;
}

/** A URL whose path and query are kept as typed, which `URL` cannot do. */
export interface RequestUrl {
	/** Scheme, host and port. */
	site: URL;
	/** Path and query, in ASCII. */
	path: string;
	href: string;
	/** The `#fragment` of the last redirect that had one. It is never sent, and is not in `href`. */
	fragment?: string | undefined;
}

export const DETAIL_LEVELS = ["minimal", "compact", "standard", "diagnostic"] as const;

export type DetailLevel = (typeof DETAIL_LEVELS)[number];

export interface Image {
	mimeType: string;
	data: Buffer;
}
