// JavaScript, since Workers use it too.

/**
 * Computes once for each argument.
 * @type {<Key, Value>(compute: (key: Key) => Value) => (key: Key) => Value}
 */
export function memoized(compute) {
	const known = new Map();
	return (key) => known.get(key) ?? (known.has(key) ? known : known.set(key, compute(key))).get(key);
}
