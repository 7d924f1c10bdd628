import { crc32, deflateSync } from "node:zlib";

/** A list as an API gives one: about 145 bytes an item. */
export const userList = (count) =>
	JSON.stringify(
		Array.from({ length: count }, (_, id) => ({
			id,
			name: `user ${id}`,
			email: `u${id}@example.test`,
			tags: ["a", "b"],
			address: { city: "Town", zip: String(10_000 + ((id * 7919) % 90_000)) },
			active: id % 3 === 0,
			score: id * 1.5,
		})),
	);

/** A documentation page: about 600 bytes a section. */
export function docsPage(sections) {
	const section = (n) => `<section id="s${n}"><h2>Part ${n}</h2>
<p class="intro">The <a class="reference internal" href="../api/item${n}.html"><code class="xref"><span class="pre">item${n}()</span></code></a> call returns a value, and never blocks its caller.</p>
<div class="highlight"><pre><span class="n">total</span> <span class="o">=</span> <span class="n">item${n}</span><span class="p">(</span><span class="mi">2</span><span class="p">)</span></pre></div>
<table class="docutils"><tr><th>Name</th><th>Default</th></tr><tr class="row-odd"><td>limit</td><td>${n}</td></tr></table></section>`;
	const body = Array.from({ length: sections }, (_, n) => section(n)).join("\n");
	return `<!doctype html><html><head><style>p{color:red}</style><script>track()</script></head><body><h1>Café</h1>${body}</body></html>`;
}

export function png(width, height, pixels = Buffer.alloc((width + 1) * height)) {
	const word = (number) => Buffer.from(number.toString(16).padStart(8, "0"), "hex");
	const chunk = (kind, data) => {
		const named = Buffer.concat([Buffer.from(kind), data]);
		return [word(data.length), named, word(crc32(named))];
	};
	return Buffer.concat([
		Buffer.from("89504e470d0a1a0a", "hex"),
		...chunk("IHDR", Buffer.concat([word(width), word(height), Buffer.from([8, 0, 0, 0, 0])])),
		...chunk("IDAT", deflateSync(pixels)),
		...chunk("IEND", Buffer.alloc(0)),
	]);
}

/** Grey rectangles of 3 by 2 pixels, in base64. */
export const IMAGES = {
	jpeg: "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAgGBgcGBQgHBwcJCQgKDBQNDAsLDBkSEw8UHRofHh0aHBwgJC4nICIsIxwcKDcpLDAxNDQ0Hyc5PTgyPC4zNDL/wAALCAACAAMBAREA/8QAFAABAAAAAAAAAAAAAAAAAAAABv/EABQQAQAAAAAAAAAAAAAAAAAAAAD/2gAIAQEAAD8AMv/Z",
	gif: "R0lGODdhAwACAIEAAFpaWgAAAAAAAAAAACwAAAAAAwACAAAIBgABCBwYEAA7",
	webp: "UklGRiQAAABXRUJQVlA4IBgAAAAwAQCdASoDAAIAAUAmJaQAA3AA/vBPwAA=",
	losslessWebp: "UklGRh4AAABXRUJQVlA4TBEAAAAvAkAAAAdQrWpVq/+BiOh/AAA=",
	animatedGif:
		"R0lGODdhAwACAIEAAFpaWgAAAAAAAAAAACwAAAAAAwACAAAIBgABCBwYEAAsAAAAAAMAAgCByMjIAAAAAAAAAAAACAYAAQgcGBAAOw==",
};

export function jwt(claims, signature) {
	const parts = [{ alg: "HS256", typ: "JWT" }, claims].map((part) => Buffer.from(JSON.stringify(part)));
	return [...parts.map((part) => part.toString("base64url")), signature].join(".");
}

/** A CSV table of about 50 bytes a row. */
export function userTable(rows) {
	const row = (_, n) => `${n + 1},User ${n + 1},user${n + 1}@example.com,${n % 3 === 0},EU\n`;
	return `id,name,email,active,region\n${Array.from({ length: rows }, row).join("")}`;
}
