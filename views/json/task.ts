import { NotJson, scanJson, withoutGuard } from "./scan.ts";
import { Shape } from "./shape.ts";

/**
 * Gives how many JSON values the bytes are, and their shape. Bytes that are not JSON are no values.
 * @param maxBytes Of the shape.
 */
export function run(input: Uint8Array, maxBytes = 1000): { count: number; shape?: string } {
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
