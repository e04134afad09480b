import { deserialize, serialize } from "node:v8";
import type { Change, Changes, Key } from "./table.ts";

const BATCH = { changes: 256, bytes: 64 * 1024 };
const CHANGES_A_PAUSE = 16;
const REMOVED = -1;

const bytesOf = ([, value]: Change): number => (value === undefined ? REMOVED : Buffer.byteLength(value));

/**
 * Some changes as one piece of memory, which the collector need not trace and a thread can be sent: a u32 length, that
 * many bytes with the keys and the values' lengths, and the values.
 */
export function packBatch(changes: Change[]): Buffer {
  const lengths = changes.map(bytesOf);
  const head = serialize([changes.map(([key]) => key), lengths]);
  const batch = Buffer.allocUnsafeSlow(lengths.reduce((sum, length) => sum + Math.max(0, length), 4 + head.length));
  let at = batch.writeUInt32LE(head.length);
  at += head.copy(batch, at);
  for (const [, value] of changes) {
    if (typeof value === "string") at += batch.write(value, at);
    else if (value) at += value.copy(batch, at);
  }
  return batch;
}

/** The values are views of the batch. */
export function unpackBatch(bytes: Uint8Array): Change[] {
  const batch = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  let at = 4 + batch.readUInt32LE();
  const [keys, lengths] = deserialize(batch.subarray(4, at)) as [Key[], number[]];
  return lengths.map((length, index) => [
    keys[index] as Key,
    length === REMOVED ? undefined : batch.subarray(at, (at += length)),
  ]);
}

/** Gathers changes until they make a batch. */
class Batcher {
  changes: Change[] = [];
  private bytes = 0;

  add(change: Change): Buffer | undefined {
    this.bytes += change[1]?.length ?? 0;
    return this.changes.push(change) < BATCH.changes && this.bytes < BATCH.bytes ? undefined : packBatch(this.take());
  }

  take(): Change[] {
    this.bytes = 0;
    return this.changes.splice(0);
  }
}

export interface Batch {
  bytes: Uint8Array;
  /** Whether it is of the `draft` of some changes. */
  isDraft: boolean;
}

/** Each batch is packed when it is asked for. Undefined is a place to pause. */
export function* batchesOf(changes: Changes): Generator<Batch | undefined> {
  if (changes instanceof ChangeList) return yield* changes.batches();
  const isDraft = changes.draft !== undefined;
  const batcher = new Batcher();
  for (const change of changes.draft ?? changes) {
    const bytes = batcher.add(change);
    if (bytes || batcher.changes.length % CHANGES_A_PAUSE === 0) yield bytes && { bytes, isDraft };
  }
  if (batcher.changes.length > 0) yield { bytes: packBatch(batcher.take()), isDraft };
}

export function hasDraft(changes: Changes): boolean {
  return changes instanceof ChangeList ? changes.hasDraft : changes.draft !== undefined;
}

/** The changes of a large write, outside the JavaScript heap. There each would take several times its own size. */
export class ChangeList implements Changes {
  length = 0;
  hasDraft = false;
  private readonly parts: (Buffer | Changes)[] = [];
  private readonly recent = new Batcher();

  push(change: Change): void {
    this.length += 1;
    const batch = this.recent.add(change);
    if (batch) this.parts.push(batch);
  }

  /** Adds changes without a copy. They must stay as they are until the write has ended. */
  include(changes: Changes): void {
    this.length += changes.length;
    this.hasDraft ||= hasDraft(changes);
    this.parts.push(this.recent.take(), changes);
  }

  *[Symbol.iterator](): Generator<Change> {
    for (const part of [...this.parts, this.recent.changes]) yield* Buffer.isBuffer(part) ? unpackBatch(part) : part;
  }

  *batches(): Generator<Batch | undefined> {
    for (const part of [...this.parts, this.recent.changes])
      yield* Buffer.isBuffer(part) ? [{ bytes: part, isDraft: false }] : batchesOf(part);
  }
}
