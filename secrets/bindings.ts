import { resolve } from "node:path";
import type { HttpInput } from "../input/schema.ts";
import type { RequestUrl } from "../request-types.ts";
import { isSameFile } from "../support/file-names.ts";
import { headerValue } from "../support/headers.ts";
import { coversSite } from "../support/host-rules.ts";
import { isUnderBase } from "../support/paths.ts";
import type { UserSecret } from "../support/settings-types.ts";
import { isSameVariable } from "../support/system.ts";
import { bareHost, isLoopback } from "../support/url.ts";
import type { Source } from "./sources.ts";

/** The user's secret that has this source. Naming its variable or its file does not get round its hosts. */
export function bindingOf({ env, file }: Source, secrets: UserSecret[], cwd: string): UserSecret | undefined {
	const isSameSource = (bound: UserSecret) => {
		if (file && bound.file)
			return isSameFile(resolve(cwd, file), bound.file) && (!env || !bound.env || env === bound.env);
		return !file && !bound.file && !!env && !!bound.env && isSameVariable(env, bound.env);
	};
	return secrets.find(isSameSource);
}

/** Why a call may not upload this file or read it with file://, if it holds one of the user's secrets. */
export function boundFileRefusal(file: string, secrets: UserSecret[], cwd: string): string | undefined {
	const secret = bindingOf({ file }, secrets, cwd);
	if (!secret?.hosts) return secret && `holds ${secret.name}; ${onlyForApis(secret)}`;
	return `holds ${secret.name}, which the user's settings let go only to its own hosts; declare it and write {{${secret.name}}}`;
}

/** Why no call may use a secret that has no `hosts`. */
export function onlyForApis({ name, apis: [api] }: UserSecret): string {
	if (!api) return `the user's settings give ${name} no hosts, so no call can use it`;
	return `${name} is only for the user's API ${api.name}, which adds it by itself; give "session":"${api.name}", and no credential`;
}

/** Why the user's secret may not go to this URL with this call, if it may not. */
export function bindingRefusal(secret: UserSecret, url: RequestUrl, input: HttpInput): string | undefined {
	const { connection = {}, tls = {}, headers = [], requestTarget } = input;
	const { site } = url;
	const rule = `the user's settings let ${secret.name} go`;
	if (!secret.hosts && !secret.apis.some((api) => isUnderBase(api, url) && !requestTarget))
		return `${rule} only to the API ${secret.apis[0]?.name}, and not outside its base`;
	if (secret.hosts && !coversSite(secret.hosts, site)) return `${rule} only to its own hosts, and not to ${site.host}`;
	if ((site.protocol !== "https:" || tls.insecure) && !isLoopback(bareHost(site.hostname)))
		return `${rule} only over verified TLS, or to loopback`;
	// Each of these could deliver it to a peer of the call's choice under the host's name.
	const detours = {
		"connection.proxy": connection.proxy,
		"connection.resolve": connection.resolve,
		"connection.connectTo": connection.connectTo,
		"connection.socketPath": connection.socketPath,
		"tls.caFile": tls.caFile,
		"a Host header": headerValue(headers, "host"),
		"an absolute requestTarget": requestTarget?.startsWith("/") ? undefined : requestTarget,
	};
	const [detour] = Object.entries(detours).find(([, value]) => value !== undefined) ?? [];
	return detour && `${rule} only by the usual way, and not with ${detour}`;
}
