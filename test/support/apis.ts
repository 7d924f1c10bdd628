// For tests of the user's APIs, of permission to write, and of the log.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { redirecting, startServer } from "../../test-server.ts";
import { bearer } from "./fields.ts";
import { useSettings } from "./harness.ts";

export const TOKEN = "t0ken-of-the-shop-9f8e7d";

/** Sets up the API `shop`, at /v1 of a new server, with `TOKEN` from the environment. */
export async function startShop(fields = {}, { handler = redirecting, settings, ...options } = {}) {
	const server = await startServer(handler, options);
	vi.stubEnv("SHOP_TOKEN", TOKEN);
	const shop = { url: `${server.url}/v1`, auth: bearer("{{SHOP_TOKEN}}"), ...fields };
	return Object.assign(server, { folder: useSettings({ ...settings, apis: { shop, ...settings?.apis } }) });
}

export const inShop = (url, more) => ({ url, session: "shop", ...more });

/** A path of `redirecting`. */
export const goTo = (to, status = 302) => `/go?status=${status}&to=${encodeURIComponent(to)}`;

/** The method and the path of each request that a server got. */
export const arrivals = ({ requests }) => requests.map(({ method, url }) => `${method} ${url.split("?")[0]}`);

export const authorizations = ({ requests }) => requests.map(({ headers }) => headers.authorization);

/** Options for a call whose user gives these answers, and then the last of them again. */
export function answering(...answers) {
	const questions = [];
	async function select(text) {
		questions.push(text);
		return answers[Math.min(questions.length, answers.length) - 1];
	}
	return { ui: { select }, questions };
}

export const logPath = (name = "pi-http.log.jsonl") => join(process.env.PI_CODING_AGENT_DIR, name);

export const logged = (path = logPath()) =>
	(existsSync(path) ? readFileSync(path, "utf8") : "").split("\n").flatMap((line) => (line ? JSON.parse(line) : []));
