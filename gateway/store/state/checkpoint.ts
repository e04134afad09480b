import type { Block } from "../readings/block.ts";
import { draftBlock, finished } from "../readings/block-draft.ts";
import type { Stamp } from "../journal/frames.ts";
import type { BlockKey } from "../readings/history.ts";
import type { Reject } from "../journal/journal.ts";
import { ChangeList } from "../lmdb/change-list.ts";
import { type Change, type Changes, readJson, type Table } from "../lmdb/table.ts";
import type { Memtable } from "../readings/memtable.ts";
import { BLOCKS, BLOCK_LISTS, CHECKPOINT, REJECTS } from "../keys.ts";
import { sortedNames } from "./sorted-names.ts";

/** Blocks smaller than this are joined once a track has this many readings in them. */
const SMALL_BLOCK = 48;
const KEYS_PER_ARRIVAL = 256;
/** More readings than this are encoded while they are written, which another thread can do. */
export const STREAMED_BYTES = 1024 * 1024;

/** What the state table holds: everything in the journal's files before `epoch`. */
export interface Checkpoint extends Stamp {
  epoch: number;
  siteVersion: number;
  /** How many readings have ever been accepted. */
  accepted: number;
  /** The listed ids of the rules that were behind, if any were. */
  behind?: string[];
}

export interface BlockList {
  /** Nothing that the checkpoint wrote came later. */
  uptimeMs: number;
  /** The position in the sinks' stream of readings at that time. The first release did not store it. */
  queued?: number;
  blocks: BlockKey[];
}

export function readCheckpoint(state: Table): Checkpoint {
  return (
    readJson<Checkpoint>(state, [CHECKPOINT]) ?? {
      epoch: 0,
      siteVersion: 1,
      accepted: 0,
      uptimeMs: 0,
      wallMs: 0,
    }
  );
}

/** All that was in memory at one instant. */
export interface Cut {
  checkpoint: Checkpoint;
  states: Generator<void, Changes>;
  series: Generator<void, Changes>;
  attributes: Iterable<Change>;
  memtable: Memtable;
  queued: number;
  /** The uptime at which the last of its readings and rejects came. */
  arrivedAt: number;
  rejects: Reject[];
  /** What retention and erasure take away. */
  removals: Change[];
}

/** Works out the write that stores a cut, in slices. */
export class CheckpointWriter {
  /** Off while an erasure needs blocks to keep their keys. */
  joining = true;
  /** How many bytes of stored blocks one checkpoint may write again. `Space` sets it by the room on the disk. */
  mostJoinedBytes = Number.POSITIVE_INFINITY;
  private readonly state: Table;
  /** By track: how many readings it has in small blocks. It is only a hint, and starts again with the process. */
  private readonly loose = new Map<string, number>();

  constructor(state: Table) {
    this.state = state;
  }

  *changes(cut: Cut): Generator<void, Changes> {
    const { checkpoint, rejects } = cut;
    const changes = new ChangeList();
    changes.include(cut.removals);
    changes.include(yield* cut.states);
    changes.include(yield* cut.series);
    for (const change of cut.attributes) {
      changes.push(change);
      if (changes.length % 256 === 0) yield;
    }
    const tracks = yield* sortedNames(cut.memtable.tracks());
    const blocks = this.blockChanges(cut, tracks);
    if (cut.memtable.bytes > STREAMED_BYTES) changes.include(blocks);
    else {
      for (const change of blocks) {
        changes.push(change);
        yield;
      }
    }
    for (const [index, reject] of rejects.entries())
      changes.push([[REJECTS, checkpoint.epoch, index], JSON.stringify(reject)]);
    changes.push([[CHECKPOINT], JSON.stringify(checkpoint)]);
    return changes;
  }

  /** They come out the same each time that they are read. */
  private blockChanges(cut: Cut, tracks: string[]): Changes {
    const { memtable, queued, arrivedAt: uptimeMs } = cut;
    const { epoch } = cut.checkpoint;
    const { state } = this;
    const removed = new Set(cut.removals.map(([key]) => key.join()));
    /** By the serial of the block that takes them in. */
    const joins = new Map<number, BlockKey[]>();
    let decided = 0;
    let leftBytes = this.mostJoinedBytes;
    const read = (key: BlockKey): [BlockKey, Buffer] => [key, state.get(key) as Buffer];
    const joinedBy = (serial: number, track: string, run: Block): [BlockKey, Buffer][] => {
      if (serial < decided) return (joins.get(serial) ?? []).map(read);
      const keys = this.smallBlocksToJoin(track, run).filter((key) => !removed.has(key.join()));
      const stored = keys.map(read);
      const bytes = stored.reduce((sum, [, { length }]) => sum + length, 0);
      decided += 1;
      if (keys.length === 0 || bytes > leftBytes) return [];
      leftBytes -= bytes;
      joins.set(serial, keys);
      return stored;
    };
    function* draft(): Generator<Change> {
      let serial = 0;
      const written: BlockKey[] = [];
      const listWritten = (): Change => {
        const first = serial - written.length;
        const list: BlockList = { uptimeMs, queued, blocks: written.splice(0) };
        return [[BLOCK_LISTS, epoch, first], JSON.stringify(list)];
      };
      for (const track of tracks) {
        for (const run of memtable.blocksOf(track, false)) {
          const joined = joinedBy(serial, track, run);
          const { times } = run;
          const key: BlockKey = [BLOCKS, track, times.at(-1) ?? 0, times[0] ?? 0, times.length, epoch, serial++];
          for (const [[, , lastMs, firstMs, count]] of joined) {
            key[2] = Math.max(key[2], lastMs);
            key[3] = Math.min(key[3], firstMs);
            key[4] += count;
          }
          for (const [old] of joined) yield [old, undefined];
          yield [
            key,
            draftBlock(
              joined.map(([, bytes]) => bytes),
              run,
            ),
          ];
          if (written.push(key) === KEYS_PER_ARRIVAL) yield listWritten();
        }
      }
      if (written.length > 0 || (serial === 0 && cut.rejects.length > 0)) yield listWritten();
    }
    return {
      length: tracks.length,
      draft: { [Symbol.iterator]: draft },
      *[Symbol.iterator](): Generator<Change> {
        for (const change of draft()) yield finished(change);
      },
    };
  }

  /** A device that reports seldom has few readings at each checkpoint, and those compress only together. */
  private smallBlocksToJoin(track: string, run: Block): BlockKey[] {
    if (run.times.length >= SMALL_BLOCK || !this.joining) return [];
    // Each track starts at another count, or a whole fleet would be joined in one checkpoint.
    const loose = (this.loose.get(track) ?? this.loose.size % SMALL_BLOCK) + run.times.length;
    this.loose.set(track, loose >= SMALL_BLOCK ? 0 : loose);
    if (loose < SMALL_BLOCK) return [];
    const newest = this.state.keys({ prefix: [BLOCKS, track], reverse: true, limit: SMALL_BLOCK }) as BlockKey[];
    const large = newest.findIndex((key) => key[4] >= SMALL_BLOCK);
    return large < 0 ? newest : newest.slice(0, large);
  }
}
