// JavaScript, since Workers use it too.

/**
 * Computes once for each argument.
 * @type {<Key, Value>(compute: (key: Key) => Value) => (key: Key) => Value}
 */
export function memoized(compute) {
	const known = new Map();
	return (key) => {
		const value = known.get(key);
		if (value !== undefined || known.has(key)) return value;
		known.set(key, compute(key));
		return known.get(key);
	};
}
