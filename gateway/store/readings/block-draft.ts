import { viewOf } from "../byte-view.ts";
import { BLOCKS } from "../keys.ts";
import type { Change } from "../lmdb/table.ts";
import { type Block, decodeBlock, encodeBlock, joinBlocks, type Stored } from "./block.ts";

// A draft has all that goes into a block, and takes little more than a copy to make. It is never stored:
//   u32 count of stored blocks that are joined, and for each its u32 length and its bytes;
//   then for each new reading f64 time, u32 JSON length × 4 + flags, and the JSON.
const READING_HEAD = 12;

export function draftBlock(joined: readonly Buffer[], run: Block): Buffer {
  const { times } = run;
  const readings = times.map((_, index) => run.at(index));
  const joinedBytes = joined.reduce((sum, { length }) => sum + 4 + length, 4);
  const draft = Buffer.allocUnsafe(readings.reduce((sum, { json }) => sum + READING_HEAD + json.length, joinedBytes));
  const view = viewOf(draft);
  let at = draft.writeUInt32LE(joined.length);
  for (const bytes of joined) {
    at = draft.writeUInt32LE(bytes.length, at);
    at += bytes.copy(draft, at);
  }
  for (let index = 0; index < readings.length; index++) {
    const { flags, json } = readings[index] as Stored;
    view.setFloat64(at, times[index] as number, true);
    view.setUint32(at + 8, 4 * json.length + flags, true);
    draft.set(json, at + READING_HEAD);
    at += READING_HEAD + json.length;
  }
  return draft;
}

function blockOf(draft: Buffer): Block {
  const joined: Block[] = [];
  let at = 4;
  while (joined.length < draft.readUInt32LE()) {
    const length = draft.readUInt32LE(at);
    at += 4;
    joined.push(decodeBlock(draft.subarray(at, (at += length))));
  }
  const times: number[] = [];
  const readings: Stored[] = [];
  while (at < draft.length) {
    times.push(draft.readDoubleLE(at));
    const head = draft.readUInt32LE(at + 8);
    at += READING_HEAD;
    readings.push({ flags: head & 3, json: draft.subarray(at, (at += head >>> 2)) });
  }
  const run: Block = { times, at: (index) => readings[index] as Stored };
  return joined.length === 0 ? run : joinBlocks([...joined, run]);
}

/** A change of a checkpoint's draft, as it is to be stored. */
export function finished([key, value]: Change): Change {
  return [key, key[0] === BLOCKS && value ? encodeBlock(blockOf(value as Buffer)) : value];
}
