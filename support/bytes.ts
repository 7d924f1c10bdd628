/** The same bytes, with no copy. A Buffer that passes to or from a Worker arrives as a plain Uint8Array. */
export const asBuffer = (bytes: Uint8Array) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
