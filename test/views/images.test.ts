import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { serve } from "../../test-server.ts";
import { output } from "../support/harness.ts";
import { IMAGES, png } from "../support/samples.ts";

describe("an image", () => {
	const sample = (name) => Buffer.from(IMAGES[name], "base64");
	const fetched = async (bytes, type, mode) => {
		const { content } = await output({ url: await serve(bytes, type), response: { mode } });
		return { body: JSON.parse(content[0].text).body, blocks: content.slice(1) };
	};
	const noise = (side) =>
		png(side, side, Buffer.from(randomBytes((side + 1) * side).map((byte, at) => (at % (side + 1) ? byte : 0))));

	test.each([
		["png", noise(100)],
		["jpeg", sample("jpeg")],
		["gif", sample("gif")],
		["webp", sample("webp")],
		["webp", sample("losslessWebp")],
	])("that is a real %s is shown as what it is, and not when cut", async (kind, bytes) => {
		expect((await fetched(bytes, "image/bmp")).blocks).toEqual([
			{ type: "image", mimeType: `image/${kind}`, data: bytes.toString("base64") },
		]);
		expect(await fetched(bytes.subarray(0, -3), "image/png")).toMatchObject({
			blocks: [],
			body: { imageOmitted: expect.stringContaining("cut") },
		});
		expect((await fetched(bytes, "image/png", "base64")).blocks).toEqual([]);
	});

	test.each([
		["too wide", png(2001, 1), /2001x1/],
		["too heavy", noise(1950), /bytes/],
		["empty", png(0, 0), /damaged/],
		["short of pixels", png(9, 9, Buffer.alloc(5)), /damaged/],
		["damaged", png(9, 9).fill(1, 45, 46), /damaged/],
		["only a JPEG header", Buffer.from("ffd8ffc00008080010001000ffda0002ffd9", "hex"), /damaged/],
		["animated", sample("animatedGif"), /animated/],
	])("that is %s is not shown, with the reason", async (_title, bytes, reason) => {
		expect(await fetched(bytes, "image/png")).toMatchObject({
			blocks: [],
			body: { imageOmitted: expect.stringMatching(reason) },
		});
	});

	test("that is only labelled as one is not shown", async () => {
		expect((await fetched("<html>", "image/png")).blocks).toEqual([]);
	});
});
