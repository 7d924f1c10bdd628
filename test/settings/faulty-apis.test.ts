import { expect, test } from "vitest";
import { startServer } from "../../test-server.ts";
import { bearer } from "../support/fields.ts";
import { pairs, refusal, useSettings } from "../support/harness.ts";

const url = "https://shop.test/v1";
const oauth = { tokenUrl: "https://id.test/token", clientId: "me", clientSecret: "hidden" };
const PASTED = "ghp_hidden4f1c9e07b2d84a6f93c5e1d7";
const PEM = "-----BEGIN PRIVATE KEY-----\nhidden\n-----END PRIVATE KEY-----";
const shop = (fields) => ({ apis: { shop: { url, ...fields } } });
const allowing = (rule) => shop({ allow: [rule] });

test.each([
	[{ writes: "Deny" }, /writes must be one of allow, ask, deny/],
	[{ writes: false }, /writes must be one of/],
	[{ writes: null }, /writes must be one of/],
	[{ write: "deny" }, /unknown key "write"/],
	[{ log: "off" }, /log must be true or false/],
	[{ api: {} }, /unknown key "api"/],
	[{ apis: [] }, /apis must be an object/],
	[{ apis: null }, /apis must be an object/],
	[{ apis: { shop: url } }, /apis.shop must be an object/],
	[{ apis: { "my shop": { url } } }, /apis.my shop needs a name/],
	[`{"apis":{"shop":{"url":"${url}","writes":"deny","writes":"allow"}}}`, /"writes" is given twice/],
	[shop({ url: undefined }), /apis.shop.url must be a string/],
	[shop({ url: "/v1" }), /apis.shop.url/],
	[shop({ url: "ftp://shop.test" }), /apis.shop.url must be an http/],
	[shop({ url: "https://me:hidden@shop.test" }), /apis.shop.url .*no credentials/],
	[shop({ url: "https://*.shop.test" }), /apis.shop.url .*one host/],
	[shop({ url: "https://.shop.test" }), /apis.shop.url .*one host/],
	[shop({ url: `${url}/*` }), /apis.shop.url must be a base/],
	[shop({ url: `${url}?key=hidden` }), /apis.shop.url must be a base/],
	[shop({ url: `${url}/../v2` }), /apis.shop.url must be a base/],
	[shop({ url: "https://{{HOST}}/v1" }), /apis.shop.url takes no placeholder/],
	[shop({ Writes: "deny" }), /apis.shop has the unknown key "Writes"/],
	[shop({ deny: ["DELETE /**"] }), /apis.shop has the unknown key "deny"/],
	[shop({ writes: "never" }), /apis.shop.writes must be one of/],
	[shop({ allow: "POST /search" }), /apis.shop.allow must be a list/],
	...[
		"/search",
		"POST",
		"POST search",
		"* /search",
		"POST,PUT /search",
		"POST /search?dry=true",
		"POST /items/{id}",
		"POST /items/:id",
		"POST /items//x",
		"POST /items/../x",
		`POST ${url}/search`,
		"",
		1,
	].map((rule) => [allowing(rule), /apis.shop.allow\[0\] must be a method and a path/]),
	...["POST /items*", "POST /**/x", "POST /a/***", "POST /a/%2A", "POST /a/%2a%2a"].map((rule) => [
		allowing(rule),
		/apis.shop.allow\[0\] may have \* for one whole segment/,
	]),
	[allowing("GET /items"), /allow\[0\] is a read/],
	[allowing("POST /v1/search"), /allow\[0\] must leave out \/v1/],
	[shop({ auth: "hidden" }), /apis.shop.auth/],
	[shop({ auth: {} }), /apis.shop.auth/],
	[shop({ auth: bearer("") }), /apis.shop.auth/],
	[shop({ auth: { type: "bearer" } }), /apis.shop.auth.*token/],
	[shop({ auth: { type: "bearer", tokn: "hidden" } }), /apis.shop.auth.*tokn/],
	[shop({ auth: bearer("{{1.id}}") }), /apis.shop.auth.token has a placeholder that is not like/],
	[shop({ auth: bearer("{{MY-TOKEN}}") }), /apis.shop.auth.token has a placeholder that is not like/],
	[shop({ auth: bearer("{{TOKEN}") }), /apis.shop.auth.token has a placeholder that is not like/],
	...[`$\{TOKEN}`, `$\{input:my.key}`, "$env:TOKEN", "$(cat token)", "$TOKEN", "%TOKEN%", "{TOKEN}"].map((token) => [
		shop({ headers: pairs(["Authorization", `Bearer ${token}`]) }),
		/apis.shop.headers.* has a placeholder that is not like/,
	]),
	[
		shop({ url: "http://shop.test", auth: undefined, query: pairs(["appid", "4f1c9e07b2d84a6f93c5e1d7"]) }),
		/apis.shop has credentials/,
	],
	[shop({ auth: bearer(`{{${PASTED}}}`) }), /a placeholder of apis.shop looks like a credential/],
	[shop({ oauth: { ...oauth, clientSecret: `{{${PASTED}}}` } }), /a placeholder of apis.shop looks like a credential/],
	[{ secrets: { GH: { env: PASTED, hosts: ["shop.test"] } } }, /secrets.GH.env looks like a credential/],
	[shop({ auth: bearer("{{ghp_hiddenAbCdEfGhIjKlMnOpQrStUvWxYzAb}}") }), /looks like a credential/],
	[shop({ connection: { proxy: "http://{{USER}}:hidden@proxy.test" } }), /proxy .*its password must be one too/],
	[shop({ tls: { clientKey: PEM } }), /apis.shop.tls.clientKey must be the path of a file/],
	[{ secrets: { GH: { file: PEM } } }, /secrets.GH.file must be the path of a file/],
	[shop({ headers: pairs(["X Key", "hidden"]) }), /apis.shop.headers\[0\]/],
	[shop({ tls: { cafile: "corp.pem" } }), /apis.shop.tls.*cafile/],
	[shop({ tls: { caFile: "{{CA}}" } }), /apis.shop.tls.caFile takes no placeholder/],
	[shop({ connection: { proxi: "http://proxy.test" } }), /apis.shop.connection.*proxi/],
	[shop({ url: "http://shop.test", auth: bearer("hidden") }), /apis.shop has credentials, which go only over verified/],
	[shop({ url: "http://shop.test", query: pairs(["k", "{{KEY}}"]) }), /verified TLS/],
	[shop({ url: "http://shop.test", oauth }), /verified TLS/],
	[shop({ tls: { insecure: true }, auth: bearer("hidden") }), /verified TLS/],
	[shop({ oauth, auth: bearer("hidden") }), /apis.shop takes only one of/],
	[shop({ oauth: { ...oauth, clientSecret: undefined } }), /apis.shop.oauth.clientSecret must be a string/],
	[shop({ oauth: { ...oauth, client_id: "me" } }), /apis.shop.oauth has the unknown key "client_id"/],
	[shop({ oauth: { ...oauth, tokenUrl: "http://id.test" } }), /oauth.tokenUrl must be https/],
	[shop({ oauth: { ...oauth, clientAuth: "post" } }), /oauth.clientAuth must be one of basic, body/],
	[shop({ oauth: { ...oauth, params: { audience: "a" } } }), /oauth.params must be a list/],
	[shop({ oauth: { ...oauth, clientSecret: "{{MY-SECRET}}" } }), /oauth has a placeholder that is not like/],
	[
		{ ...shop({ auth: bearer("{{GH}}") }), secrets: { GH: { env: "GH", hosts: ["other.test"] } } },
		/apis.shop names GH, whose hosts do not have shop.test/,
	],
])("%j refuses every call, with the key and the cause", async (settings, cause) => {
	useSettings(settings);
	const { message } = await refusal({ url: (await startServer()).url });
	expect(message).toMatch(cause);
	expect(message).not.toContain("hidden");
});
