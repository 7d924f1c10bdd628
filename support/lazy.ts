/**
 * Loads on first use. Pi's loader fails when one module is imported twice at once, so the one promise is kept, unless
 * it fails: descriptors or memory may have been short only for a moment.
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
