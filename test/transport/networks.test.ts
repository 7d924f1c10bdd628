import dns from "node:dns";
import net from "node:net";
import { describe, expect, test, vi } from "vitest";
import { hasIpv6, startServer } from "../../test-server.ts";
import { inOrderOfTrial } from "../../transport/dial.ts";
import { call, failure, refusal } from "../support/harness.ts";
import { needs } from "../support/system.ts";

const isIpv6 = await hasIpv6();
const resolving = (...addresses) => ({ resolve: addresses.map((address) => ({ host: "api.test", address })) });

/** Holds back each connection to an address, as a slow link would, until its `release` is called. */
function holdConnectsTo(address, onOther = (_socket) => {}) {
	const held = [];
	const { connect } = net.Socket.prototype;
	vi.spyOn(net.Socket.prototype, "connect").mockImplementation(function (...args) {
		const release = () => this.destroyed || connect.apply(this, args);
		if (args.flat()[0].host === address) held.push({ socket: this, release });
		else onOther(release());
		return this;
	});
	return held;
}

describe("among several addresses", () => {
	test("a slow one still wins after the next has failed", async () => {
		needs("moreLoopback");
		const { port } = await startServer();
		const held = holdConnectsTo("127.0.0.1", (socket) => socket.on("close", () => held[0].release()));
		const connection = resolving("127.0.0.1", "127.0.0.2");
		expect((await call({ url: `http://api.test:${port}`, connection })).status).toBe(200);
	});

	test("a silent one loses to the next, and is closed", async () => {
		const { port } = await startServer();
		const held = holdConnectsTo("127.0.0.2");
		await call({ url: `http://api.test:${port}`, connection: resolving("127.0.0.2", "127.0.0.1") });
		expect(held.map(({ socket }) => socket.destroyed)).toEqual([true]);
	});

	test("connectTimeoutMs closes those that are still waiting", async () => {
		const held = holdConnectsTo("127.0.0.2");
		const connection = { ...resolving("127.0.0.2", "127.0.0.3"), connectTimeoutMs: 50 };
		const { port } = await startServer();
		expect(await failure({ url: `http://api.test:${port}`, connection })).toMatchObject({
			code: "HTTP_TIMEOUT",
			phase: "connect",
		});
		expect(held.map(({ socket }) => socket.destroyed)).toEqual([true]);
	});

	test("a failure names each", async () => {
		needs("moreLoopback");
		const { port } = await startServer();
		expect(
			await failure({ url: `http://api.test:${port}`, connection: resolving("127.0.0.2", "127.0.0.3") }),
		).toMatchObject({
			causeCode: "ECONNREFUSED",
			message: expect.stringMatching(/127\.0\.0\.2.*127\.0\.0\.3/),
		});
	});

	test("the families take turns", () => {
		expect(inOrderOfTrial(["::1", "::2", "::3", "127.0.0.1", "::1"], 0)).toEqual(["::1", "127.0.0.1", "::2", "::3"]);
	});
});

test("connectTimeoutMs covers a lookup that never ends", async () => {
	vi.spyOn(dns, "lookup").mockReturnValue();
	const error = await failure({ url: "http://api.test", connection: { connectTimeoutMs: 50 } });
	expect(error).toMatchObject({ code: "HTTP_TIMEOUT", phase: "resolve" });
});

test.each(isIpv6 ? ["127.0.0.1", "::1"] : ["127.0.0.1"])("localhost reaches %s with no lookup", async (host) => {
	const lookup = vi.spyOn(dns, "lookup");
	const { port } = await startServer(undefined, { host });
	lookup.mockClear();
	expect((await call({ url: `http://localhost:${port}` })).status).toBe(200);
	expect(lookup).not.toHaveBeenCalled();
});

test.runIf(isIpv6).each(["%25lo", "%lo"])("the zone %s is named, with a way that works", async (zone) => {
	const { port } = await startServer(undefined, { host: "::1" });
	const { message } = await refusal({ url: `http://[::1${zone}]:${port}/` });
	expect(message).toMatch(/zone lo;.*connection.resolve: \[\{host: "::1", address: "::1%lo"\}\]/);
	const connection = { resolve: [{ host: "::1", address: "::1%lo" }] };
	expect((await call({ url: `http://[::1]:${port}/`, connection })).status).toBe(200);
});
