import { createHash, createHmac, generateKeyPairSync, randomBytes, sign } from "node:crypto";
import { isIPv4 } from "node:net";

// Just enough DER to issue X.509 certificates, so that tests need no fixtures and no particular openssl.

function der(tag, ...parts) {
	const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
	const size = body.length;
	const length = size < 128 ? [size] : size < 256 ? [0x81, size] : [0x82, size >> 8, size & 255];
	return Buffer.concat([Buffer.from([tag, ...length]), body]);
}

const sequence = (...parts) => der(0x30, ...parts);
const oid = (hex) => der(0x06, Buffer.from(hex, "hex"));
const nameOf = (commonName) => sequence(der(0x31, sequence(oid("550403"), der(0x0c, commonName))));
const time = (ms) => der(0x17, `${new Date(ms).toISOString().replace(/\D/g, "").slice(2, 14)}Z`);
const extension = (id, value) => sequence(oid(id), der(0x04, value));
const ECDSA_WITH_SHA256 = sequence(oid("2a8648ce3d040302"));
const DAY = 86_400_000;

function altName(name) {
	if (name === "::1") return der(0x87, [...Array(15).fill(0), 1]);
	return isIPv4(name) ? der(0x87, name.split(".").map(Number)) : der(0x82, name);
}

/** Without an issuer the certificate is self-signed. With negative `days` it has expired. */
export function issueCertificate(commonName, { issuer, names = [], days = 2, isCa = false } = {}) {
	const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
	const extensions = [
		extension("551d13", isCa ? sequence(der(0x01, [0xff])) : sequence()),
		...(names.length > 0 ? [extension("551d11", sequence(...names.map(altName)))] : []),
	];
	const signed = sequence(
		der(0xa0, der(0x02, [2])),
		der(0x02, [1], randomBytes(8)),
		ECDSA_WITH_SHA256,
		nameOf(issuer?.commonName ?? commonName),
		sequence(time(Date.now() - 10 * DAY), time(Date.now() + days * DAY)),
		nameOf(commonName),
		publicKey.export({ type: "spki", format: "der" }),
		der(0xa3, sequence(...extensions)),
	);
	const raw = sequence(
		signed,
		ECDSA_WITH_SHA256,
		der(0x03, [0], sign("sha256", signed, issuer?.privateKey ?? privateKey)),
	);
	const cert = `-----BEGIN CERTIFICATE-----\n${raw.toString("base64").replace(/.{1,64}/g, "$&\n")}-----END CERTIFICATE-----\n`;
	return { commonName, privateKey, raw, cert, key: privateKey.export({ type: "pkcs8", format: "pem" }) };
}

/** A PKCS #12 file whose contents are in the clear, under a MAC that the passphrase keys (RFC 7292). */
export function toPkcs12({ raw, privateKey }, passphrase = "", chain = []) {
	const pkcs = (suffix) => oid(`2a864886f70d01${suffix}`);
	const data = (content) => sequence(pkcs("0701"), der(0xa0, der(0x04, content)));
	const certificateBag = (bytes) =>
		sequence(pkcs("0c0a0103"), der(0xa0, sequence(pkcs("091601"), der(0xa0, der(0x04, bytes)))));
	const keyBag = sequence(pkcs("0c0a0101"), der(0xa0, privateKey.export({ type: "pkcs8", format: "der" })));
	const safe = sequence(data(sequence(keyBag, ...[raw, ...chain.map((each) => each.raw)].map(certificateBag))));

	const salt = randomBytes(8);
	const password = Buffer.from(`${passphrase}\0`, "utf16le").swap16();
	const blocks = [Buffer.alloc(64, 3), Buffer.alloc(64, salt), Buffer.alloc(64, password)];
	const macKey = createHash("sha256").update(Buffer.concat(blocks)).digest();
	const sha256 = sequence(oid("608648016503040201"), der(0x05));
	const mac = sequence(sha256, der(0x04, createHmac("sha256", macKey).update(safe).digest()));
	return sequence(der(0x02, [3]), data(safe), sequence(mac, der(0x04, salt)));
}

export const ca = issueCertificate("Test CA", { isCa: true });
export const serverIdentity = issueCertificate("localhost", {
	issuer: ca,
	names: ["localhost", "api.test", "127.0.0.1", "::1"],
});
export const clientIdentity = issueCertificate("test client", { issuer: ca });
