import { MAX_HEADER_BYTES } from "../pi-transport.ts";
import type { ErrorCode, ErrorDetails, Phase } from "../request-types.ts";
import { codeOf, Fault, messageOf } from "../support/errors.ts";
import { msSince, type Trace } from "../support/trace.ts";

const MEANING_OF_PHASE: Record<Phase, [ErrorCode, string]> = {
	prepare: ["HTTP_REQUEST_FAILED", "the request could not be made"],
	delay: ["HTTP_REQUEST_FAILED", "the request could not be made"],
	resolve: ["HTTP_DNS_FAILED", "the host name did not resolve"],
	connect: ["HTTP_CONNECT_FAILED", "the connection failed"],
	proxy: ["HTTP_PROXY_FAILED", "the connection to the proxy failed"],
	tls: ["HTTP_TLS_FAILED", "TLS failed"],
	upload: ["HTTP_REQUEST_FAILED", "the connection failed while the request was being sent"],
	headers: ["HTTP_REQUEST_FAILED", "no response came"],
	body: ["HTTP_RESPONSE_FAILED", "the body was cut short"],
	download: ["HTTP_RESPONSE_FAILED", "the body was cut short"],
};

const PROXY_VARIABLES = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];

/** The one place where a cause and a phase become an error. */
export function describeFailure(cause: unknown, trace: Trace, proxyGiven: boolean): ErrorDetails {
	const { code, message, facts } = cause instanceof Fault ? cause : classify(cause, trace.phase);
	const { phase = trace.phase, issues, certificate } = facts;
	const causeCode = codeOf(facts.cause);
	const failedToConnect = (phase === "resolve" || phase === "connect") && code !== "HTTP_ABORTED";
	const unused = failedToConnect && !proxyGiven && PROXY_VARIABLES.find((name) => process.env[name]);
	return {
		code,
		phase,
		message: unused ? `${message}. ${unused} is set but was not used: only connection.proxy counts` : message,
		elapsedMs: Math.round(msSince(trace.startedAt)),
		requestState: trace.requestState,
		...(issues && { issues }),
		...(causeCode && { causeCode }),
		...(certificate && { certificate }),
	};
}

function classify(cause: unknown, phase: Phase): Fault {
	const causeCode = codeOf(cause) ?? "";
	const violation = protocolViolation(cause, phase);
	if (violation) return new Fault("HTTP_RESPONSE_FAILED", violation, { cause });
	const isTls = causeCode.startsWith("ERR_SSL_");
	const detail = isTls ? tlsReason(causeCode) : messageOf(cause);
	// On TLS 1.3 a server rejects a client certificate only after the request is written.
	const blamed = isTls && (phase === "upload" || phase === "headers") ? "tls" : phase;
	const [code, summary] = MEANING_OF_PHASE[blamed];
	return new Fault(code, `${summary}: ${detail}`, { cause, phase: blamed });
}

function protocolViolation(cause: unknown, phase: Phase): string | undefined {
	if (!(cause instanceof Error) || phase === "proxy") return undefined;
	if (codeOf(cause) === "UND_ERR_HEADERS_OVERFLOW") {
		return `the response's headers are over the limit of ${MAX_HEADER_BYTES / 1024} KiB`;
	}
	if (codeOf(cause) === "UND_ERR_RES_CONTENT_LENGTH_MISMATCH" && phase !== "body" && phase !== "download") {
		return "the response is not valid HTTP: its Content-Length is repeated or wrong, or its headers are cut";
	}
	if (cause.name === "HTTPParserError") return `the response is not valid HTTP: ${cause.message}`;
	if (codeOf(cause) === "ERR_ASSERTION") return "the response is not valid HTTP: its status is out of place";
	// undici gives these two no code of their own.
	if (cause.message === "bad response")
		return "the server sent a response that was not asked for, such as 100 Continue";
	if (cause.message === "bad upgrade") return "the server switched protocols, which was not asked for";
	return undefined;
}

/** OpenSSL's own messages are mostly addresses and source paths. */
function tlsReason(code: string): string {
	if (code.endsWith("CERTIFICATE_REQUIRED")) return "the server requires a client certificate";
	if (/WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG/.test(code))
		return "the peer does not speak TLS; the port may be for http://";
	return code.slice("ERR_SSL_".length).toLowerCase().replaceAll("_", " ");
}
