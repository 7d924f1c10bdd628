// The user's settings, once they have been read.
import type { DetailLevel, Pair, RequestUrl } from "../request-types.ts";

export interface HostRule {
	/** A bare host, or "*". One that starts with a dot stands for that domain and all below it. */
	host: string;
	port?: number | undefined;
}

/** A secret that the user has set up, or a variable that one of their APIs names. `env` with `file` is a key of a dotenv file. */
export interface UserSecret {
	name: string;
	/** Where a call may send it. With none, only the user's APIs use it. */
	hosts?: HostRule[] | undefined;
	/** The APIs that name it. */
	apis: Api[];
	command?: string;
	env?: string;
	file?: string;
}

export const WRITE_POLICIES = ["allow", "ask", "deny"] as const;

export type WritePolicy = (typeof WRITE_POLICIES)[number];

/** A write that is always sent. `path` starts at the API's base, and may have `*` and a last `**`. */
export interface WriteRule {
	method: string;
	path: string;
}

/** OAuth's client credentials grant. The strings may hold placeholders. */
export interface OAuth {
	tokenUrl: RequestUrl;
	clientId: string;
	clientSecret: string;
	/** The scope is among these. */
	params: Pair[];
	clientAuth: "basic" | "body";
	secretNames: string[];
}

/** An API that the user has described. To a call it is a session that already exists. */
export interface Api {
	name: string;
	base: RequestUrl;
	/** Its `auth`, `headers`, `query`, `tls` and `connection`, as a call has them. Only those that are read here are listed. */
	input: {
		url: string;
		headers?: Pair[];
		tls?: { caFile?: string; clientCert?: string; clientKey?: string };
		connection?: { socketPath?: string };
	};
	/** The placeholders in `input`. */
	secretNames: string[];
	oauth: OAuth | undefined;
	writes: WritePolicy;
	allow: WriteRule[];
}

export interface Settings {
	secrets: UserSecret[];
	apis: Api[];
	/** For every host that has no API. */
	writes: WritePolicy;
	log: boolean;
	/** Set by the front end, and not in the file. */
	isReadOnly?: boolean | undefined;
	allowHosts?: HostRule[];
	/** Hosts for which `tls.insecure` needs no question. */
	insecureHosts?: HostRule[];
	/** Folders and files outside the project that an MCP server may use. */
	allowPaths?: string[];
	/** A URL, or "env". */
	proxy?: string;
	details?: DetailLevel;
	deferred?: boolean;
}
