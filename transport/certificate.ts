import type { PeerCertificate, TLSSocket } from "node:tls";
import type { Certificate } from "../request-types.ts";
import { clip } from "../support/errors.ts";

const MAX_ALT_NAMES = 50;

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

export function explainRejection(code: string, host: string, certificate: Certificate | undefined): string {
	switch (code) {
		case "DEPTH_ZERO_SELF_SIGNED_CERT":
			return "is self-signed";
		case "SELF_SIGNED_CERT_IN_CHAIN":
		case "UNABLE_TO_GET_ISSUER_CERT":
		case "UNABLE_TO_GET_ISSUER_CERT_LOCALLY":
		case "UNABLE_TO_VERIFY_LEAF_SIGNATURE":
			return `has an unknown issuer (${certificate?.issuer}): its CA is not trusted, or an intermediate is missing`;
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
