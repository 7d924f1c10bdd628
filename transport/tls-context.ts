import { createHash } from "node:crypto";
import { resolve } from "node:path";
import {
	createSecureContext,
	getCACertificates,
	type SecureContext,
	type SecureContextOptions,
	type TLSSocket,
} from "node:tls";
import type { HttpInput } from "../input/schema.ts";
import type { Issues } from "../support/issues.ts";
import { lazy } from "../support/lazy.ts";
import { readUserFile } from "../support/local-file.ts";
import { isUnknownIssuer } from "./certificate.ts";
import { certificatesIn, isPkcs12, pemIdentity, pkcs12Identity } from "./tls-files.ts";

const loadTrustStore = lazy(() => import("./trust-store.ts"));

/** The TLS context for one peer, and how to verify its certificate. */
export interface Trust {
	secureContext: SecureContext;
	/** OpenSSL's code for what is wrong with the peer's certificate, if anything is. */
	rejectionOf(socket: TLSSocket): Promise<string | undefined>;
	/** If the machine's roots vouch for a rejected peer, this makes later contexts have them, and says so. */
	addMachineRootsFor(socket: TLSSocket): Promise<boolean>;
}

export interface TlsPlan {
	insecure: boolean;
	/** Hashes of the CA file and of the client certificate, by which two plans can be compared. */
	hashes: { roots: string | undefined; identity: string | undefined };
	/** With or without the client certificate. */
	forTarget(showCertificate: boolean): Trust;
	forProxy(): Trust;
	/** For a token endpoint, which is verified as a proxy is, and is shown no certificate. */
	besideUsualRoots(): TlsPlan;
}

type TlsInput = NonNullable<HttpInput["tls"]>;

/** Something that goes into a context. `key` stands for it in the cache, which saves reading it again. */
interface Part<Content> {
	key: string;
	read(): Content;
}

const MAX_FILE_BYTES = 4 * 1024 * 1024;
const MAX_CACHED = 16;

/** A context holds no session, so sharing one between calls shares nothing but parsed files. */
const cache = new Map<string, SecureContext>();

/** Node's roots and the machine's, once a peer has needed those. */
let widenedRoots: Part<string[]> | undefined;

const keyOf = (...inputs: (Buffer | string | undefined)[]) =>
	inputs.map((input) => (input ? createHash("sha256").update(input).digest("base64") : "")).join();

export function planTls(tls: TlsInput, cwd: string, issues: Issues): TlsPlan {
	const [ca, cert, key] = (["caFile", "clientCert", "clientKey"] as const).map((field) => {
		const path = tls[field];
		if (path?.includes("-----BEGIN")) return issues.add(`tls.${field}`, "must be the path of a PEM file, not its text");
		return path ? issues.attempt(`tls.${field}`, () => readUserFile(resolve(cwd, path), MAX_FILE_BYTES)) : undefined;
	});
	const ownRoots = ca && { key: keyOf(ca), read: () => certificatesIn(ca) };
	const identity = planIdentity(tls, cert, key, issues);
	const rootsAreGood = ownRoots && issues.attempt("tls.caFile", () => contextOf(ownRoots));
	if (identity) issues.attempt("tls", () => contextOf(rootsAreGood && ownRoots, identity));

	const plan: TlsPlan = {
		insecure: tls.insecure ?? false,
		hashes: { roots: ownRoots?.key, identity: identity?.key },
		forTarget(showCertificate) {
			const roots = ownRoots ?? widenedRoots;
			const shown = showCertificate ? identity : undefined;
			return {
				secureContext: contextOf(roots, shown),
				rejectionOf:
					shown && cert && isPkcs12(cert) ? (socket) => rejectionBesidePkcs12(socket, ownRoots) : nodeRejectionOf,
				addMachineRootsFor: async (socket) => !ownRoots && addMachineRootsFor(socket),
			};
		},
		forProxy() {
			// tls.caFile serves both the target and the proxy. For the proxy it adds to the usual roots, so that a private CA
			// for the target does not make a public proxy untrusted.
			const roots = ownRoots && {
				key: `${ownRoots.key}+${widenedRoots?.key}`,
				read: () => [...(widenedRoots?.read() ?? getCACertificates()), ...ownRoots.read()],
			};
			return { secureContext: contextOf(roots ?? widenedRoots), rejectionOf: nodeRejectionOf, addMachineRootsFor };
		},
		besideUsualRoots: () => ({
			...plan,
			insecure: false,
			hashes: { roots: `${ownRoots?.key} and the usual`, identity: undefined },
			forTarget: plan.forProxy,
		}),
	};
	return plan;
}

function planIdentity(
	tls: TlsInput,
	cert: Buffer | undefined,
	key: Buffer | undefined,
	issues: Issues,
): Part<SecureContextOptions> | undefined {
	const passphrase = tls.clientKeyPassphrase;
	if (!tls.clientCert && (tls.clientKey || passphrase))
		return issues.add("tls.clientCert", "is required with a key or passphrase");
	if (!cert) return undefined;
	if (isPkcs12(cert)) {
		if (tls.clientKey) return issues.add("tls.clientKey", "must be left out: clientCert is PKCS #12, and has its key");
		return { key: keyOf(cert, key, passphrase), read: () => pkcs12Identity(cert, passphrase) };
	}
	if (!tls.clientKey && !cert.includes("-----BEGIN"))
		return issues.add(
			"tls.clientCert",
			"is neither PEM nor PKCS #12; decode a base64 file, and convert a DER one to PEM",
		);
	if (!tls.clientKey && !cert.includes("PRIVATE KEY-----"))
		return issues.add("tls.clientKey", "is required, since clientCert holds no private key");
	const keyFile = tls.clientKey ? key : cert;
	return keyFile && { key: keyOf(cert, keyFile, passphrase), read: () => pemIdentity(cert, keyFile, passphrase) };
}

/** With no roots, Node's own apply. */
function contextOf(roots: Part<string[]> | undefined, identity?: Part<SecureContextOptions>): SecureContext {
	const key = `${roots?.key} ${identity?.key}`;
	// As in curl, a trusted certificate need not be a root: an intermediate, or the server's own, will do.
	const context =
		cache.get(key) ??
		createSecureContext({ ...(roots && { ca: roots.read(), allowPartialTrustChain: true }), ...identity?.read() });
	if (cache.size >= MAX_CACHED) cache.clear();
	cache.set(key, context);
	return context;
}

const nodeRejectionOf = async (socket: TLSSocket) =>
	socket.authorized ? undefined : String(socket.authorizationError);

/** Node trusts every CA that it finds in a PKCS #12 file, which is there only to say who the client is. */
async function rejectionBesidePkcs12(
	socket: TLSSocket,
	ownRoots: Part<string[]> | undefined,
): Promise<string | undefined> {
	if (!socket.authorized) return nodeRejectionOf(socket);
	const chain = socket.getPeerCertificate(true);
	const { leadsToRoot, machineRoots } = await loadTrustStore();
	const isTrusted = ownRoots
		? leadsToRoot(chain, ownRoots.read())
		: leadsToRoot(chain, getCACertificates()) || leadsToRoot(chain, machineRoots());
	return isTrusted ? undefined : "UNABLE_TO_GET_ISSUER_CERT_LOCALLY";
}

async function addMachineRootsFor(socket: TLSSocket): Promise<boolean> {
	if (!isUnknownIssuer(String(socket.authorizationError))) return false;
	const chain = socket.getPeerCertificate(true);
	const { leadsToRoot, machineRoots } = await loadTrustStore();
	const roots = machineRoots();
	if (!leadsToRoot(chain, roots)) return false;
	widenedRoots = { key: `machine ${keyOf(roots.join())}`, read: () => [...getCACertificates(), ...roots] };
	return true;
}
