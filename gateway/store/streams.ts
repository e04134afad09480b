import type { Stamp } from "./frames.ts";
import type { Scribe } from "./scribe.ts";
import { type Key, readJson } from "./table.ts";

export const STREAMS = ["notices", "events", "results", "parts", "readings"] as const;
export type Stream = (typeof STREAMS)[number];

/**
 * In the records table: [LOG, stream, position of its last record] is a batch, a line for when it was stored and then
 * one for each record; [POSITIONS, sink, stream] is where a sink has got to; [ASIDE, uptime, sink, id] what it refused.
 */
export const LOG = "l";
const POSITIONS = "p";
export const ASIDE = "x";
const BOUNDS = "bounds";

/** Of readings, this many fit the 64 KB into which LMDB unpacks a value without a second try. */
const BATCH_RECORDS = 128;
/** Events and results stay this long after every sink has them, so that a sink which is added gets the recent past. */
export const BACKFILL_MS = 7 * 24 * 3_600_000;

export interface StreamRecord {
  id: string;
  rev: number;
  device: string | null;
  json: string;
}

interface Bounds {
  /** The positions before the oldest record and after the newest. */
  tail: number;
  head: number;
}

function parseLine(line: string, gateway: string): StreamRecord {
  const [id = "", rev, device = "", json = ""] = line.split("\t");
  return {
    id,
    rev: Number(rev),
    device: JSON.parse(device) as string | null,
    json: `${json.slice(0, -1)},"gateway":${gateway}}`,
  };
}

/** Every revision in the order in which it was stored, until all the sinks that want it have taken it. */
export class Streams {
  /** The name that records carry. */
  gateway = "";
  /** Which streams each sink takes. */
  demand: Record<string, readonly Stream[]> = {};
  /** Retention shortens it to the life of events. */
  backfillMs = BACKFILL_MS;
  private readonly scribe: Scribe;
  private readonly clock: Stamp;
  /** As they will be once all is written, and the heads as they are on disk. */
  private readonly bounds: Record<Stream, Bounds>;
  private readonly heads: Record<Stream, number>;
  private readonly lines = new Map<Stream, string[]>();
  private readonly listeners = new Set<() => void>();

  constructor(scribe: Scribe, clock: Stamp) {
    this.scribe = scribe;
    this.clock = clock;
    const each = <T>(make: (stream: Stream) => T): Record<Stream, T> =>
      Object.fromEntries(STREAMS.map((stream) => [stream, make(stream)])) as Record<Stream, T>;
    this.bounds = each((stream) => readJson<Bounds>(scribe, [BOUNDS, stream]) ?? { tail: 0, head: 0 });
    this.heads = each((stream) => this.bounds[stream].head);
  }

  wanted(stream: Stream): boolean {
    return Object.values(this.demand).some((streams) => streams.includes(stream));
  }

  /** The position after the last record that was appended. */
  appended(stream: Stream): number {
    return this.bounds[stream].head + (this.lines.get(stream)?.length ?? 0);
  }

  append(stream: Stream, { id, rev, device, json }: StreamRecord): void {
    const lines = this.lines.get(stream) ?? [];
    if (lines.push([id, rev, JSON.stringify(device), json].join("\t")) === 1) this.lines.set(stream, lines);
    // Texts that waited for the next `stage` would outlast a collection, and be copied by it.
    if (lines.length === BATCH_RECORDS) this.putBatch(stream, lines);
  }

  /** Hands what was appended to the scribe. It must come before the scribe's next write. */
  stage(): void {
    for (const [stream, lines] of this.lines) {
      const bounds = this.bounds[stream];
      if (lines.length > 0) this.putBatch(stream, lines);
      const { head } = bounds;
      this.scribe.put([BOUNDS, stream], JSON.stringify(bounds));
      this.scribe.whenWritten(() => {
        this.heads[stream] = head;
        for (const listener of this.listeners) listener();
      });
    }
    this.lines.clear();
  }

  /** Removes some of what no sink needs any more. */
  trim(): void {
    for (const stream of STREAMS) {
      const bounds = this.bounds[stream];
      const takers = Object.keys(this.demand).filter((sink) => this.demand[sink]?.includes(stream));
      const taken = Math.min(this.heads[stream], ...takers.map((sink) => this.position(sink, stream)));
      if (taken <= bounds.tail) continue;
      const keepsMs = stream === "events" || stream === "results" ? this.backfillMs : 0;
      const isKept = (): boolean =>
        keepsMs > 0 && (this.storedAt(stream, bounds.tail) ?? 0) > this.clock.wallMs - keepsMs;
      if (isKept()) continue;
      for (const key of this.scribe.table.keys({
        prefix: [LOG, stream],
        from: [bounds.tail + 1],
        to: [taken + 1],
        limit: 4096,
      })) {
        if (isKept()) break;
        bounds.tail = key[2] as number;
        this.scribe.put(key, undefined);
        this.scribe.put([BOUNDS, stream], JSON.stringify(bounds));
      }
    }
  }

  read(stream: Stream, after: number, limit: number): { records: StreamRecord[]; position: number } {
    const gateway = JSON.stringify(this.gateway);
    const records: StreamRecord[] = [];
    let position = after;
    while (records.length < limit) {
      const batch = this.batchAfter(stream, position);
      if (!batch) break;
      const lines = batch.text.split("\n").slice(1);
      const skipped = Math.max(0, lines.length - (batch.end - position));
      const taken = lines.slice(skipped, skipped + limit - records.length);
      for (const line of taken) if (line !== "") records.push(parseLine(line, gateway));
      position = batch.end - (lines.length - skipped - taken.length);
    }
    return { records, position };
  }

  /** Empties the lines of a stored batch whose records are `unwanted`. Positions stay as they are. */
  blank(key: Key, unwanted: (json: string) => boolean): void {
    const [storedAt, ...lines] = this.scribe.get(key)?.toString().split("\n") ?? [];
    const kept = lines.map((line) => (line !== "" && unwanted(line.split("\t")[3] as string) ? "" : line));
    if (kept.some((line, index) => line !== lines[index])) this.scribe.put(key, [storedAt, ...kept].join("\n"));
  }

  head(stream: Stream): number {
    return this.heads[stream];
  }

  storedAt(stream: Stream, after: number): number | undefined {
    const batch = this.batchAfter(stream, after);
    return batch && Number.parseInt(batch.text, 10);
  }

  position(sink: string, stream: Stream): number {
    return Math.max(
      this.bounds[stream].tail,
      readJson<number>(this.scribe, [POSITIONS, JSON.stringify(sink), stream]) ?? 0,
    );
  }

  commit(sink: string, stream: Stream, position: number): Promise<void> {
    this.scribe.put([POSITIONS, JSON.stringify(sink), stream], String(position));
    return this.scribe.written();
  }

  setAside(sink: string, { id, rev, device, json }: StreamRecord, cause: string): Promise<void> {
    const { wallMs: arrivedMs, uptimeMs } = this.clock;
    this.scribe.put(
      [ASIDE, uptimeMs, JSON.stringify(sink), id, rev],
      JSON.stringify({ sink, device, cause, payload: json, arrivedMs }),
    );
    return this.scribe.written();
  }

  onStored(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Empties `lines`. */
  private putBatch(stream: Stream, lines: string[]): void {
    const end = (this.bounds[stream].head += lines.length);
    this.scribe.put([LOG, stream, end], Buffer.from([this.clock.wallMs, ...lines.splice(0)].join("\n")));
  }

  private batchAfter(stream: Stream, position: number): { end: number; text: string } | undefined {
    const [row] = this.scribe.table.rows({ prefix: [LOG, stream], from: [position + 1], limit: 1 });
    return row && { end: row.key[2] as number, text: row.value.toString() };
  }
}
