/** For numbers that are written or read for each reading: V8 compiles a view's methods to one instruction, and not a buffer's. */
export function viewOf({ buffer, byteOffset, length }: Uint8Array): DataView {
  return new DataView(buffer, byteOffset, length);
}
