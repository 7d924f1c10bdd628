import { NotJson, scanJson, withoutGuard } from "./scan.js";
import { Shape } from "./shape.js";

/**
 * Gives how many JSON values the bytes are, and their shape. Bytes that are not JSON are no values.
 * @param {Uint8Array} input
 * @param {number} [maxBytes] Of the shape.
 * @returns {{ count: number, shape?: string }}
 */
export function run(input, maxBytes = 1000) {
	const root = new Shape();
	try {
		const count = scanJson(withoutGuard(input), root);
		return count === 0
			? { count }
			: { count, shape: (count > 1 ? `${count} lines of ` : "") + root.describe(maxBytes) };
	} catch (error) {
		if (error instanceof NotJson) return { count: 0 };
		throw error;
	}
}
