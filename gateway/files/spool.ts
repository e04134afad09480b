import { type FileHandle, mkdtemp, open, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";

const CHUNK_BYTES = 96 * 1024;

/** Keeps what can be read only once, in a file without a name: it is gone once closed, however the process ends. */
export async function spool(source: AsyncIterable<Buffer | string>): Promise<FileHandle> {
  const folder = await mkdtemp(join(tmpdir(), "wayside-"));
  const path = join(folder, "spool");
  const writer = await open(path, "w");
  const reader = await open(path, "r");
  await rm(folder, { recursive: true });
  try {
    await pipeline(source, writer.createWriteStream());
    return reader;
  } catch (error) {
    await reader.close();
    throw error;
  }
}

/** The first `size` bytes of an open file. The next chunk is read while the caller works on this one. */
export async function* chunksOf(file: FileHandle, size = Infinity): AsyncGenerator<Buffer> {
  const readAt = (position: number): Promise<{ buffer: Buffer; bytesRead: number }> =>
    file.read(Buffer.allocUnsafe(CHUNK_BYTES), 0, Math.min(CHUNK_BYTES, size - position), position);
  let position = 0;
  let next = readAt(position);
  try {
    for (let chunk = await next; chunk.bytesRead > 0; chunk = await next) {
      position += chunk.bytesRead;
      next = readAt(position);
      // A failure is thrown by the next turn's await, and must not count as unhandled until then.
      next.catch(() => undefined);
      yield chunk.buffer.subarray(0, chunk.bytesRead);
    }
  } finally {
    await Promise.allSettled([next]);
  }
}
