import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";

/** A stored reading, less its track and time. */
export interface Stored {
  flags: number;
  json: Buffer;
}

/** Some of one track's readings, in order of time. */
export interface Block {
  readonly times: readonly number[];
  at(index: number): Stored;
}

/** Compressing less than this costs more than it saves. */
const COMPRESS_BYTES = 512;
const FAST = { [constants.BROTLI_PARAM_QUALITY]: 1, [constants.BROTLI_PARAM_LGWIN]: 16 };

export function compressed(plain: Buffer): Buffer {
  return brotliCompressSync(plain, { params: FAST, chunkSize: plain.length + 64 });
}

/**
 * A block on disk: u8 1 if the rest is Brotli; then u32 count, and for each reading f64 time since the one before and
 * u32 JSON length × 4 + flags; then the JSON of all.
 */
export function encodeBlock(block: Block): Buffer {
  const { times } = block;
  const readings = times.map((_, index) => block.at(index));
  let at = 5 + 12 * times.length;
  const plain = Buffer.allocUnsafe(readings.reduce((size, { json }) => size + json.length, at));
  plain[0] = 0;
  plain.writeUInt32LE(times.length, 1);
  for (const [index, { flags, json }] of readings.entries()) {
    plain.writeDoubleLE((times[index] as number) - (times[index - 1] ?? 0), 5 + 12 * index);
    plain.writeUInt32LE(json.length * 4 + flags, 13 + 12 * index);
    plain.set(json, at);
    at += json.length;
  }
  return plain.length < COMPRESS_BYTES ? plain : Buffer.concat([Buffer.of(1), compressed(plain.subarray(1))]);
}

export function decodeBlock(value: Buffer): Block & { bytes: number } {
  const plain = value[0] === 1 ? brotliDecompressSync(value.subarray(1)) : value.subarray(1);
  const count = plain.readUInt32LE(0);
  const times: number[] = [];
  const starts = [4 + 12 * count];
  for (let index = 0; index < count; index++) {
    times.push((times[index - 1] ?? 0) + plain.readDoubleLE(4 + 12 * index));
    starts.push((starts[index] as number) + (plain.readUInt32LE(12 + 12 * index) >>> 2));
  }
  return {
    times,
    // Brotli leaves a small block in a far larger buffer.
    bytes: plain.buffer.byteLength + 16 * count,
    at: (index) => ({
      flags: plain.readUInt32LE(12 + 12 * index) & 3,
      json: plain.subarray(starts[index], starts[index + 1]),
    }),
  };
}

/** One block of the readings of several. */
export function joinBlocks(blocks: readonly Block[]): Block {
  const all = blocks.flatMap((block) => block.times.map((time, index) => ({ time, block, index })));
  all.sort((a, b) => a.time - b.time);
  return {
    times: all.map(({ time }) => time),
    at(at) {
      const { block, index } = all[at] as (typeof all)[number];
      return block.at(index);
    },
  };
}
