import type { PeerCertificate, TLSSocket } from "node:tls";
import type { Certificate } from "../request-types.ts";
import { Fault } from "../support/errors.ts";
import { clip } from "../support/text.ts";
import { bareHost } from "../support/url.ts";

const MAX_ALT_NAMES = 50;

/** The rejections that another root could lift. */
export const isUnknownIssuer = (code: string) =>
	/SELF_SIGNED_CERT|^UNABLE_TO_(GET_ISSUER_CERT|VERIFY_LEAF_SIGNATURE)/.test(code);

export function describeCertificate(socket: TLSSocket): Certificate | undefined {
	const peer: Partial<PeerCertificate> | null = socket.getPeerCertificate();
	if (!peer?.raw) return undefined;
	const altNames = (peer.subjectaltname?.split(", ") ?? []).map((name) =>
		clip(name.replace(/^(DNS|IP Address):/, ""), 255),
	);
	const unlisted = altNames.splice(MAX_ALT_NAMES).length;
	return {
		subject: distinguishedName(peer.subject),
		issuer: distinguishedName(peer.issuer),
		altNames: unlisted > 0 ? [...altNames, `and ${unlisted} more`] : altNames,
		validFrom: isoDate(peer.valid_from),
		validTo: isoDate(peer.valid_to),
	};
}

function distinguishedName(name: object = {}): string {
	const parts = Object.entries(name).map(([key, value]) => `${key}=${value}`);
	return clip(parts.join(", "), 500);
}

const isoDate = (text = "") => new Date(text).toJSON() ?? text;

export function rejectionFault(code: string, socket: TLSSocket, site: URL, peer: "server" | "proxy"): Fault {
	const certificate = describeCertificate(socket);
	const message = `the ${peer}'s certificate ${explainRejection(code, bareHost(site.hostname), certificate)}`;
	const cause = Object.assign(new Error(message), { code });
	return new Fault(peer === "proxy" ? "HTTP_PROXY_FAILED" : "HTTP_TLS_FAILED", message, { cause, certificate });
}

function explainRejection(code: string, host: string, certificate: Certificate | undefined): string {
	if (code === "DEPTH_ZERO_SELF_SIGNED_CERT") return "is self-signed";
	if (isUnknownIssuer(code))
		return `has an unknown issuer (${certificate?.issuer}): its CA is not trusted, or an intermediate is missing`;
	switch (code) {
		case "CERT_HAS_EXPIRED":
			return certificate && Date.parse(certificate.validTo) < Date.now()
				? `expired on ${certificate.validTo}`
				: "has an expired issuer";
		case "CERT_NOT_YET_VALID":
			return `is not valid until ${certificate?.validFrom}`;
		case "ERR_TLS_CERT_ALTNAME_INVALID":
			return `has the wrong name: it is not valid for ${host}`;
		default:
			return `failed verification (${code})`;
	}
}
