// JavaScript, since Workers use it too.

/**
 * The same bytes, with no copy. A Buffer that passes to or from a Worker arrives as a plain Uint8Array.
 * @param {Uint8Array} bytes
 */
export const asBuffer = (bytes) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
