// Text for a POSIX shell that is safe to paste: whatever it holds, it stays data, and no character of it acts on a terminal.
import { randomBytes } from "node:crypto";

/** Controls, tabs and line ends, and the characters that reorder or hide text. */
const UNSAFE = /[\p{C}\p{Zl}\p{Zp}\ufffd]/u;

const quoted = (text: string) =>
	/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

/** Lets shell variables pass through code that only knows text: each has a marker, which no escaping changes. */
export class ShellWords {
	readonly #id = `v${randomBytes(8).toString("hex")}`;
	readonly #variables: string[] = [];
	readonly #ports = new Map<string, string>();
	readonly #marker = new RegExp(`(?:http://url\\.)?${this.#id}(\\d+)x(?:/${this.#id}/end)?`);

	/** `variable` is what follows the `$`: a name, or an expansion in braces. */
	markerOf(variable: string): string {
		if (!this.#variables.includes(variable)) this.#variables.push(variable);
		return `${this.#id}${this.#variables.indexOf(variable)}x`;
	}

	/** The marker of a variable that is a whole URL looks like one. It has a path, so that nothing adds a slash to it. */
	urlOf(variable: string): string {
		return `http://url.${this.markerOf(variable)}/${this.#id}/end`;
	}

	hasVariable(text: string): boolean {
		return this.#marker.test(text);
	}

	/**
	 * A URL parses only if its port is a number, so a variable there is marked by a port counted down from 65535. `url`
	 * turns that port back into the variable.
	 */
	portOf(variable: string): string {
		const marker = this.markerOf(variable);
		const port = String(65_535 - this.#variables.indexOf(variable));
		this.#ports.set(port, marker);
		return port;
	}

	url(href: string): string {
		return this.word(href.replace(/(?<=^\w+:\/\/[^/]*:)\d+(?=\/)/, (port) => this.#ports.get(port) ?? port));
	}

	word(text: string): string {
		// `$(…)` drops trailing newlines, so they are written outside it.
		if (text.endsWith("\n")) return `${this.word(text.slice(0, -1))}'\n'`;
		if (UNSAFE.test(text)) return `"$(${this.printf(Buffer.from(text))})"`;
		const pieces = text
			.split(this.#marker)
			.map((piece, index) => (index % 2 ? this.#variable(piece) : piece && quoted(piece)));
		return pieces.join("") || "''";
	}

	isPlain(bytes: Buffer): boolean {
		return !UNSAFE.test(bytes.toString());
	}

	/** A command that prints these bytes. */
	printf(bytes: Buffer): string {
		const { texts = [], markers = [] } = Object.groupBy(
			bytes.toString("latin1").split(this.#marker),
			(_piece, index) => (index % 2 ? "markers" : "texts"),
		);
		const named: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\\": "\\\\", "%": "%%" };
		const escapeByte = (byte: string) => named[byte] ?? `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`;
		const format = texts.map((text) => text.replace(/^-|[^ -~]|[\\%'!]/g, escapeByte)).join("%s");
		return ["printf", `'${format}'`, ...markers.map((index) => this.#variable(index))].join(" ");
	}

	#variable(index: string): string {
		return `"$${this.#variables[Number(index)]}"`;
	}
}
