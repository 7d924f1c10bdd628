/** Computes once for each argument. */
export function memoized<Key, Value>(compute: (key: Key) => Value): (key: Key) => Value {
	const known = new Map<Key, Value>();
	return (key) => {
		const value = known.get(key);
		if (value !== undefined || known.has(key)) return value as Value;
		const computed = compute(key);
		known.set(key, computed);
		return computed;
	};
}
