import { partitionPoint } from "../../rules/sorted.ts";
import type { Block, Stored } from "./block.ts";

const CHUNK_BYTES = 1024 * 1024;
const CHUNK_STRIDE = 2 ** 26;
const RUN_READINGS = 512;

/** Readings' bytes, packed outside the JavaScript heap so that the collector has nothing to trace. */
class Arena {
  private readonly chunks: Buffer[] = [];
  private chunk = Buffer.alloc(0);
  private used = 0;

  add(flags: number, json: Uint8Array): number {
    if (this.used + 4 + json.length > this.chunk.length) {
      this.chunk = Buffer.allocUnsafeSlow(Math.max(CHUNK_BYTES, 4 + json.length));
      this.chunks.push(this.chunk);
      this.used = 0;
    }
    const { chunk, used } = this;
    chunk.writeUInt32LE(json.length * 4 + flags, used);
    chunk.set(json, used + 4);
    this.used += 4 + json.length;
    return (this.chunks.length - 1) * CHUNK_STRIDE + used;
  }

  get(place: number): Stored {
    const chunk = this.chunks[Math.floor(place / CHUNK_STRIDE)] as Buffer;
    const at = place % CHUNK_STRIDE;
    const head = chunk.readUInt32LE(at);
    return { flags: head & 3, json: chunk.subarray(at + 4, at + 4 + (head >>> 2)) };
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
export class Tail {
  readonly runs = new Map<string, Run[]>();
  readings = 0;
  bytes = 0;
  private readonly arena = new Arena();

  add(track: string, ts: number, flags: number, json: Uint8Array): void {
    const place = this.arena.add(flags, json);
    const runs = this.runs.get(track);
    const run = runs?.[runs.length - 1];
    if (!runs) this.runs.set(track, [new Run(this.arena, ts, place)]);
    else if (run && run.times.length < RUN_READINGS) run.add(ts, place);
    else runs.push(new Run(this.arena, ts, place));
    this.readings += 1;
    this.bytes += json.length;
  }
}
