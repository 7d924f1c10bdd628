import { createHash, createPrivateKey, X509Certificate } from "node:crypto";
import { resolve } from "node:path";
import { createSecureContext, getCACertificates, type SecureContext, type SecureContextOptions } from "node:tls";
import type { HttpInput } from "../input/schema.ts";
import { messageOf } from "../support/errors.ts";
import type { Issues } from "../support/issues.ts";
import { readUserFile } from "../support/local-file.ts";

export interface TlsPlan {
	insecure: boolean;
	/** The context for a target, with or without the client certificate. */
	forTarget(showCertificate: boolean): SecureContext;
	forProxy(): SecureContext;
}

const MAX_PEM_BYTES = 4 * 1024 * 1024;
const MAX_CACHED = 16;

/** A context holds no session, so sharing one between calls shares nothing but parsed files. */
const cache = new Map<string, SecureContext>();

function cachedContext(inputs: (Buffer | string | undefined)[], options: () => SecureContextOptions): SecureContext {
	const key = inputs.map((input) => (input ? createHash("sha256").update(input).digest("base64") : "")).join();
	const context = cache.get(key) ?? createSecureContext(options());
	if (cache.size >= MAX_CACHED) cache.clear();
	cache.set(key, context);
	return context;
}

export function planTls(tls: NonNullable<HttpInput["tls"]>, cwd: string, issues: Issues): TlsPlan {
	const [ca, cert, key] = (["caFile", "clientCert", "clientKey"] as const).map((field) => {
		const path = tls[field];
		if (path?.includes("-----BEGIN")) return issues.add(`tls.${field}`, "must be the path of a PEM file, not its text");
		return path ? issues.attempt(`tls.${field}`, () => readUserFile(resolve(cwd, path), MAX_PEM_BYTES)) : undefined;
	});
	const passphrase = tls.clientKeyPassphrase;
	if (tls.clientCert && !tls.clientKey)
		issues.add("tls.clientKey", "is required with clientCert; it may be the same file");
	if (!tls.clientCert && (tls.clientKey || passphrase))
		issues.add("tls.clientCert", "is required with a key or passphrase");

	const anonymous = () => cachedContext([ca], () => (ca ? { ca: certificatesIn(ca) } : {}));
	const caIsGood = !ca || issues.attempt("tls.caFile", anonymous) !== undefined;
	const identify = (cert: Buffer, key: Buffer) =>
		cachedContext([ca, cert, key, passphrase], () => ({
			...(ca && caIsGood && { ca: certificatesIn(ca) }),
			...clientIdentity(cert, key, passphrase),
		}));
	const identified = cert && key && issues.attempt("tls", () => identify(cert, key));

	return {
		insecure: tls.insecure ?? false,
		forTarget: (showCertificate) => (showCertificate && identified) || anonymous(),
		// One field serves both peers, and a private CA for the target must not make a public proxy untrusted.
		forProxy: () =>
			cachedContext([ca, "proxy"], () => (ca ? { ca: [...getCACertificates(), ...certificatesIn(ca)] } : {})),
	};
}

function clientIdentity(certFile: Buffer, keyFile: Buffer, passphrase: string | undefined): SecureContextOptions {
	const chain = explain("clientCert", () => certificatesIn(certFile));
	const key = explain("clientKey", () => {
		const [pem = ""] = pemBlocks(keyFile, "PRIVATE KEY");
		const isEncrypted = pem.includes("ENCRYPTED");
		if (isEncrypted && !passphrase) throw new Error("is encrypted, and no clientKeyPassphrase was given");
		try {
			return createPrivateKey({ key: pem, passphrase });
		} catch {
			throw new Error(
				isEncrypted ? "does not open with clientKeyPassphrase" : "is damaged, or not a key that TLS uses",
			);
		}
	});
	if (!new X509Certificate(chain[0] ?? "").checkPrivateKey(key))
		throw new Error("clientKey is not the key of clientCert");
	return { cert: chain.join(""), key: key.export({ type: "pkcs8", format: "pem" }) };
}

function explain<T>(field: string, step: () => T): T {
	try {
		return step();
	} catch (error) {
		throw new Error(`${field} ${messageOf(error)}`);
	}
}

/** Node skips a CA that it cannot read, and the call would then fail as if the server were at fault. */
function certificatesIn(file: Buffer): string[] {
	return pemBlocks(file, "CERTIFICATE").map((pem, index) => {
		try {
			return new X509Certificate(pem).toString();
		} catch {
			throw new Error(`has a damaged certificate, number ${index + 1}`);
		}
	});
}

/** The blocks with that label, free of the text around them and of the spaces and line ends that editors add. */
function pemBlocks(file: Buffer, label: string): string[] {
	const text = file.toString("latin1");
	const blocks = text.match(new RegExp(`-----BEGIN [A-Z\\d ]*${label}-----[^]*?-----END [A-Z\\d ]+-----`, "g"));
	if (!blocks) {
		const found = /-----BEGIN ([A-Z\d ]+)-----/.exec(text)?.[1];
		if (found?.endsWith(label)) throw new Error(`has a ${found} block with no END line`);
		if (found) throw new Error(`holds a ${found}, not a ${label}`);
		const isDer = file[0] === 0x30 && (file[1] ?? 0) > 0x7f;
		throw new Error(isDer ? "is DER or PKCS #12; convert it to PEM" : `has no "-----BEGIN ${label}-----" block`);
	}
	// An old-style encrypted key needs the one blank line after its headers.
	return blocks.map((block) => `${block.replace(/\s*[\r\n]\s*/g, "\n").replace(/^DEK-Info:.*\n/m, "$&\n")}\n`);
}
