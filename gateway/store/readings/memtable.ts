import { STORED_FLAGS } from "../../../rules/reading.ts";
import { partitionPoint } from "../../../rules/sorted.ts";
import { viewOf } from "../byte-view.ts";
import type { Block, Stored } from "./block.ts";

const CHUNK_BYTES = 1024 * 1024;
const RUN_READINGS = 512;
/** Before each reading's JSON: f64 time, f64 place of its track's reading before it, u32 JSON length × 4 + flags. */
const HEAD_BYTES = 20;
const NOWHERE = -1;

/** Readings, packed outside the JavaScript heap so that the collector has nothing to trace. */
class Arena {
  private readonly chunks: Buffer[] = [];
  private readonly views: DataView[] = [];
  private chunk = Buffer.alloc(0);
  private view = viewOf(this.chunk);
  private used = 0;

  add(ts: number, flags: number, json: Uint8Array, before: number): number {
    if (this.used + HEAD_BYTES + json.length > this.chunk.length) {
      this.chunk = Buffer.allocUnsafeSlow(Math.max(CHUNK_BYTES, HEAD_BYTES + json.length));
      this.chunks.push(this.chunk);
      this.views.push((this.view = viewOf(this.chunk)));
      this.used = 0;
    }
    const { chunk, view, used } = this;
    view.setFloat64(used, ts, true);
    view.setFloat64(used + 8, before, true);
    view.setUint32(used + 16, json.length * 4 + flags, true);
    chunk.set(json, used + HEAD_BYTES);
    this.used += HEAD_BYTES + json.length;
    return (this.chunks.length - 1) * CHUNK_BYTES + used;
  }

  timeAt(place: number): number {
    return this.viewAt(place).getFloat64(place % CHUNK_BYTES, true);
  }

  before(place: number): number {
    return this.viewAt(place).getFloat64((place % CHUNK_BYTES) + 8, true);
  }

  get(place: number): Stored {
    const chunk = this.chunks[Math.floor(place / CHUNK_BYTES)] as Buffer;
    const from = (place % CHUNK_BYTES) + HEAD_BYTES;
    const head = this.viewAt(place).getUint32(from - 4, true);
    return { flags: head & 3, json: chunk.subarray(from, from + (head >>> 2)) };
  }

  private viewAt(place: number): DataView {
    return this.views[Math.floor(place / CHUNK_BYTES)] as DataView;
  }
}

/** A block that is still in memory, and may grow. */
class Run implements Block {
  readonly times: number[];
  private readonly places: number[];
  private readonly arena: Arena;

  constructor(arena: Arena, ts: number, place: number) {
    this.arena = arena;
    this.times = [ts];
    this.places = [place];
  }

  add(ts: number, place: number): void {
    const { times, places } = this;
    if (ts >= (times[times.length - 1] as number)) {
      times.push(ts);
      places.push(place);
      return;
    }
    const at = partitionPoint(times.length, (index) => (times[index] as number) <= ts);
    times.splice(at, 0, ts);
    places.splice(at, 0, place);
  }

  at(index: number): Stored {
    return this.arena.get(this.places[index] as number);
  }
}

/** The readings since a checkpoint, by track. */
export class Memtable {
  bytes = 0;
  private readonly arena = new Arena();
  /** Most tracks are never read, and need only the place of their last reading. */
  private readonly byTrack = new Map<string, number | Run[]>();

  get trackCount(): number {
    return this.byTrack.size;
  }

  add(track: string, ts: number, journalFlags: number, json: Uint8Array): void {
    const flags = journalFlags & STORED_FLAGS;
    const known = this.byTrack.get(track) ?? NOWHERE;
    if (typeof known === "number") this.byTrack.set(track, this.arena.add(ts, flags, json, known));
    else this.extend(known, ts, this.arena.add(ts, flags, json, NOWHERE));
    this.bytes += json.length;
  }

  has(track: string): boolean {
    return this.byTrack.has(track);
  }

  tracks(): Iterable<string> {
    return this.byTrack.keys();
  }

  /** With `again`, they are kept ready for the next call. */
  blocksOf(track: string, again: boolean): readonly Block[] {
    const known = this.byTrack.get(track) ?? [];
    if (typeof known !== "number") return known;
    const places: number[] = [];
    for (let place = known; place !== NOWHERE; place = this.arena.before(place)) places.push(place);
    const runs: Run[] = [];
    for (const place of places.reverse()) this.extend(runs, this.arena.timeAt(place), place);
    if (again) this.byTrack.set(track, runs);
    return runs;
  }

  private extend(runs: Run[], ts: number, place: number): void {
    const run = runs.at(-1);
    if (run && run.times.length < RUN_READINGS) run.add(ts, place);
    else runs.push(new Run(this.arena, ts, place));
  }
}
