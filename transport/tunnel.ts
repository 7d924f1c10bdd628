import { on } from "node:events";
import type { Socket } from "node:net";
import { Fault, messageOf } from "../support/errors.ts";
import { isSuccess } from "../support/headers.ts";
import { portOf } from "../support/url.ts";
import { type FinalHead, HeadReader } from "./head-reader.ts";
import type { ProxyPlan } from "./route.ts";

/** Asks an HTTP proxy to join the socket to the target. */
export async function openTunnel(socket: Socket, target: URL, proxy: ProxyPlan): Promise<void> {
	const authority = `${target.hostname}:${portOf(target)}`;
	const fields = proxy.headers.map(({ name, value }) => `${name}: ${value}\r\n`).join("");
	socket.write(`CONNECT ${authority} HTTP/1.1\r\nHost: ${authority}\r\n${fields}\r\n`, "latin1");
	const { status, rest } = await readAnswer(socket);
	if (!isSuccess(status))
		throw new Fault("HTTP_PROXY_FAILED", `the proxy refused a tunnel to ${authority} with status ${status}`);
	if (rest.length > 0) socket.unshift(rest);
}

async function readAnswer(socket: Socket): Promise<FinalHead> {
	const reader = new HeadReader("CONNECT");
	for await (const _ of on(socket, "readable", { close: ["end", "close"] })) {
		try {
			const chunk: Buffer | null = socket.read();
			const head = chunk && reader.take(chunk);
			if (head) return head;
		} catch (fault) {
			throw new Fault("HTTP_PROXY_FAILED", `the proxy's answer to CONNECT cannot be read: ${messageOf(fault)}`);
		}
	}
	throw new Fault("HTTP_PROXY_FAILED", "the proxy closed the connection without answering CONNECT");
}
