import type { Sample } from "../enrich/sample.ts";
import type { Reading } from "../reading.ts";
import type { RecordStream } from "../records.ts";
import type { SiteVersions } from "./site-version.ts";
import type { RuleGauges } from "./gauges.ts";
import type { RecordOutput } from "./outputs.ts";
import type { Attributes } from "../site/attrs.ts";

/** The stored readings of each track, which is one device's readings of one kind. */
export interface History {
  /** About `limit` readings later than a time, in order, and always all or none of those that share a `ts`. */
  after(track: string, afterMs: number, limit: number): Reading[];
}

export interface SeriesEntry {
  time: number;
  /** ASCII. */
  id: string;
  value: string;
}

/** Named series of texts, each in the order of time and then id. */
export interface SeriesStore {
  get(series: string, time: number, id: string): string | undefined;
  /** Undefined removes the entry. */
  set(series: string, time: number, id: string, value: string | undefined): void;
  /** Up to `limit` entries later than a time; with `id`, also those of that time that come after it. */
  after(series: string, time: number, limit: number, id?: string): SeriesEntry[];
  /** The last entry earlier than a time. */
  before(series: string, time: number): SeriesEntry | undefined;
  /** The names that begin with a prefix. A series that is newer than the last checkpoint may be missing. */
  names(prefix: string): Iterable<string>;
}

/** An `awake` group waits for something, and stays in memory. One that is `asleep` is loaded when it is needed. */
export type StateTable = "track" | "awake" | "asleep";

/** One row for each track and each group. A row is a list of plain JSON values, and is copied on its way in and out. */
export interface SavedStates {
  /** The first item of each row, as of the last checkpoint. */
  heads(table: StateTable): Iterable<{ name: string; head: unknown }>;
  get(table: StateTable, name: string): unknown[] | undefined;
  /** Undefined removes the row. With `atCut` it is for the checkpoint that is being prepared, and otherwise for the next. */
  put(table: StateTable, name: string, value: readonly unknown[] | undefined, atCut: boolean): void;
}

/** Takes what the engine concludes. The same content may be put again; telling that from a change is up to it. */
export interface EngineOutput {
  /** `corrected`: it comes from a rewind. */
  put(output: RecordOutput, corrected: boolean): void;
  drop(stream: RecordStream, id: string): void;
  /** Set while enriched readings are wanted. `nth` counts equal readings before this one; `late` ones come from a rewind. */
  reading: ((sample: Sample, nth: number, late: boolean) => void) | undefined;
  /** The engine has forgotten what a record came from, and will not put or drop it again. */
  settled?(stream: RecordStream, id: string): void;
  /** A reading came too late to be judged. */
  unjudged(reading: Reading): void;
  /** Whether the `parts` stream is wanted. */
  sharing: boolean;
}

/** How much a gateway's version of an event counts against other gateways'. `foreign`: another has the device. */
export const STANDING = { foreign: 0, retracted: 1, own: 2 } as const;
export type Standing = (typeof STANDING)[keyof typeof STANDING];

export interface PublishedEvent {
  rev: number;
  standing: Standing;
  start: string;
}

/** The latest revisions of this gateway's events. */
export interface PublishedEvents {
  published(id: string): PublishedEvent | undefined;
  /** The revision that an event has to outrank may have risen. */
  reconsider(id: string): void;
}

export interface EngineClock {
  /** How long the gateway has run, over all its starts. It never goes back. */
  readonly uptimeMs: number;
  /** The earliest that the time can be. */
  readonly floorMs: number;
  /** The latest that the time can be; Infinity if that is unknown. */
  readonly ceilingMs: number;
}

export interface EngineParts {
  siteVersions: SiteVersions;
  attributes: Attributes;
  history: History;
  seriesStore: SeriesStore;
  savedStates: SavedStates;
  engineOutput: EngineOutput;
  clock: EngineClock;
  gauges?: RuleGauges;
  /** Tells this gateway from all others. Without it, nothing roams. */
  gateway?: string;
  publishedEvents?: PublishedEvents;
  /** It is another number after each restore from a backup, and 0 before the first. */
  restored?: number;
  /** How many tracks stay loaded, and how many groups. */
  cachedTracks?: number | undefined;
}
