// Parts of a call that many tests use.

export const session = "app";

export const bearer = (token) => ({ type: "bearer", token });

/** A `secrets` list that captures one value. */
export const capturing = (capture = ".token", name = "token") => [{ name, capture }];

/** The fields that send a capture, or a secret of the settings, as a bearer token. */
export const usingToken = (name = "token") => ({ auth: bearer(`{{${name}}}`), secrets: [{ name }] });

/** A `secrets` list with the secret `key`. The test sets PI_HTTP_KEY to `KEY`. */
export const keySecret = [{ name: "key", env: "PI_HTTP_KEY" }];
export const KEY = "the-value-of-the-key";

/** A `download` over the file called "file". */
export const replacing = { path: "file", overwrite: true };

/** An unverified call to a local server, under a name that does not look local. */
export const remote = ({ port }, host = "remote.test") => ({
	url: `https://${host}:${port}`,
	tls: { insecure: true },
	connection: { resolve: [{ host, address: "127.0.0.1" }] },
});

/** Makes a call a POST. */
export const post = { body: { type: "text", value: "x" } };
