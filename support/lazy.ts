/**
 * Loads on first use. jiti fails when one module is imported twice at once, so all callers share one promise. A failed
 * load is tried again, since file descriptors or memory may have been short only for a moment.
 */
export function lazy<T>(load: () => Promise<T>): () => Promise<T> {
	let loading: Promise<T> | undefined;
	return () => {
		loading ??= load().catch((error: unknown) => {
			loading = undefined;
			throw error;
		});
		return loading;
	};
}

/** Computes on first use, and keeps the result. */
export function once<T>(compute: () => T): () => T {
	let kept: { value: T } | undefined;
	return () => {
		kept ??= { value: compute() };
		return kept.value;
	};
}
