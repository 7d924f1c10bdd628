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
export interface BodyNotices {
	fileTruncated?: true;
	truncationCause?: string;
	jqError?: string;
	markdownError?: string;
	imageOmitted?: string;
	saveError?: string;
	sourcePath?: string;
}

export interface SavedBody {
	path: string;
	shape?: string;
}

export interface BodyResult extends BodyNotices, Partial<SavedBody> {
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

/** A filtered saved body has `url` and `body` only; a response has `status`, `requestState` and `headers` too. */
export interface HttpResult {
	status?: number;
	statusText?: string;
	url: string;
	requestState?: RequestState;
	headers?: Pair[];
	headersOmitted?: number;
	droppedHeaders?: string[];
	uploadIncomplete?: true;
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

export interface ErrorDetails {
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
}

export interface Progress {
	stage: "delay" | "upload" | "download" | "receive";
	/** Bytes, or milliseconds for a delay. */
	done: number;
	total: number | undefined;
	elapsedMs: number;
}

export type FileLock = <T>(path: string, commit: () => Promise<T>) => Promise<T>;

/** All that the core needs from its host. */
export interface CallContext {
	cwd: string;
	signal?: AbortSignal | undefined;
	/** The most bytes that the model may be given. */
	outputBudget: number;
	onProgress?: ((progress: Progress) => void) | undefined;
	withFileLock: FileLock;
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
	/** Starts from the first byte each time. A chunk of 64 KiB or more may be overwritten once the next is asked for. */
	open(): Buffer | AsyncIterable<Buffer>;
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

export interface HopResponse {
	status: number;
	statusText: string;
	/** Names are in lower case. */
	headers: WireHeader[];
	body: AsyncIterable<Buffer>;
	/** Stops reading. It has no effect once the whole body has arrived. */
	cancel(): void;
}

export interface ResponsePlan {
	mode: "auto" | "text" | "base64" | "discard" | "markdown";
	maxBytes?: number | undefined;
	headers?: "all" | "none" | string[] | undefined;
	details: "compact" | "standard" | "diagnostic";
	jq?: string | undefined;
	maxEvents?: number | undefined;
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
	rangeAsked: boolean;
}

/** The part of a call's secrets that reading a body needs. */
export interface BodySecrets {
	captures: { name: string; filter: string }[];
	/** Stores a captured value and redacts it from now on, or throws with the reason why not. */
	keep(name: string, value: string): Promise<void>;
	/** Gives back the same buffer when it holds no secret. */
	redactBytes(bytes: Buffer, complete: boolean): Promise<Buffer>;
}

/** All of a body whose result may hold only the start. */
export interface WholeBody {
	data: Buffer;
	encoding: "utf8" | "base64";
	/** Whether the response had more than `data`. */
	cut: boolean;
	save(): Promise<SavedBody>;
}

export interface Image {
	mimeType: string;
	data: Buffer;
}

export interface Reading {
	body?: BodyResult;
	download?: DownloadResult;
	captureError?: string;
	whole?: WholeBody;
	image?: Image;
	/** Why reading ended early, when that fails the call. */
	failure?: unknown;
}

export type Outcome =
	| { result: HttpResult; display: DisplayFacts; whole?: WholeBody | undefined; image?: Image | undefined }
	| { error: ErrorDetails; whole?: WholeBody | undefined };
