/** Loads on first use. Pi's loader fails when one module is imported twice at once, so the one promise is kept. */
export function lazy<T>(load: () => Promise<T>): () => Promise<T> {
	let loading: Promise<T> | undefined;
	return () => {
		loading ??= load();
		return loading;
	};
}
