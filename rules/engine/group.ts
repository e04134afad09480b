import type { Scalar } from "../records.ts";
import type { GroupProcessor } from "./group-processor.ts";
import type { EngineClock, StateTable } from "./ports.ts";
import type { Progress } from "./rewind.ts";
import { lacksPartsFrom } from "./lag.ts";
import type { SiteVersion } from "./site-version.ts";
import type { Track } from "./track.ts";
import { type KeyedState, savedTime, spanning, type TimeRange } from "./keyed-state.ts";

const CLOCK_SOURCES = 3;
/** A longer state goes into its row as text, since parsing it would hold up alerts. */
const PARSED_STATE_CHARS = 4096;
/** The lists of outputs are replaced and never changed, so all groups can share an empty one. */
const NONE = Object.freeze([]) as never[];

export interface SavedGroup
  extends Pick<Group, "rule" | "values" | "debounced" | "seen" | "provisional" | "final" | "late" | "floor"> {
  clockSources: string[];
  deadline: number | null;
  dueAt: number | null;
}

/** The second item is its processor's state, as text or parsed, or null if it has none. */
export type GroupRow = [SavedGroup, unknown];

export type GroupOf = Pick<SavedGroup, "rule" | "values" | "debounced">;

/** The part of a group that is in memory only while the group is loaded. */
interface GroupPage {
  values: Scalar[];
  final: string[];
  /** Undefined before its first part, and while it is `parsed`. */
  state: string | undefined;
  parsed: ParsedState | undefined;
}

/** A large state as objects, since going through its text at each change would take longer than the change. */
export interface ParsedState {
  /** After all its parts. Only copies of it are used. */
  processor: GroupProcessor;
  /** The same before each of its last few moments, oldest first. Nearly all changes are there. */
  points: { progress: Progress; processor: GroupProcessor }[];
}

/** Counts the group as loaded, and returns its row if it has one. */
export type LoadGroup = (group: Group) => GroupRow | undefined;

/**
 * Whatever spans devices under one rule (a driver, a city, a feeder), as the running engine knows it. A fleet can have
 * one of these handles in memory for each truck, so what only a merge needs is in a page that the registry unloads.
 */
export class Group implements KeyedState {
  readonly name: string;
  readonly rule: string;
  readonly debounced: boolean;
  /** The latest reading time among all the clock sources that it has had. */
  seen = Number.MIN_SAFE_INTEGER;
  deadline = Number.POSITIVE_INFINITY;
  /** Whether its records are behind its parts or its clock, and when it was last brought up to date. */
  stale = false;
  freshAt: number;
  /** Whether a rewind of a track is among the reasons why it is stale. */
  corrected = false;
  late: TimeRange | null = null;
  rewinding: TimeRange | null = null;
  floor: number;
  dueAt: number;
  timerIndex = -1;
  used = false;
  seenAt = 0;
  changedIn = -1;
  removed = false;
  /** The table that has its row, if one has. */
  storedIn: StateTable | undefined = undefined;
  /** The number of the checkpoint that has its latest row, or is going to. */
  storedBy = 0;
  /** Most groups have one clock source, and need no list for it. */
  private sources: Track | Track[] = NONE;
  private addresses: string[] = NONE;
  private loaded: GroupPage | undefined = undefined;
  private readonly load: LoadGroup;

  constructor(name: string, { rule, debounced }: GroupOf, load: LoadGroup) {
    this.load = load;
    this.name = name;
    this.rule = rule;
    this.debounced = debounced;
    // V8 gives a field that begins with such a number 16 more bytes for good, and not one that is set here.
    this.freshAt = Number.NEGATIVE_INFINITY;
    this.floor = Number.MIN_SAFE_INTEGER;
    this.dueAt = Number.POSITIVE_INFINITY;
  }

  /** The tracks that last gave it parts. Its time is theirs. */
  get clockSources(): readonly Track[] {
    return Array.isArray(this.sources) ? this.sources : [this.sources];
  }

  set clockSources(tracks: readonly Track[]) {
    // The copy has no room to grow.
    this.sources = tracks.length === 1 ? (tracks[0] as Track) : tracks.slice();
  }

  get values(): Scalar[] {
    return this.page.values;
  }

  get final(): string[] {
    return this.page.final;
  }

  set final(addresses: string[]) {
    this.page.final = addresses;
  }

  /** Set by `keepParsed`. It does not load the group. */
  get parsed(): ParsedState | undefined {
    return this.loaded?.parsed;
  }

  /** The state after all its parts, as `GroupProcessor` saves it. */
  get state(): string | undefined {
    const { parsed, state } = this.page;
    return parsed ? parsed.processor.save() : state;
  }

  set state(state: string | undefined) {
    this.page.state = state;
  }

  /** Keeps the state as objects and not as text, until it is unloaded. */
  keepParsed(state: ParsedState): void {
    const { page } = this;
    page.parsed = Object.assign(page.parsed ?? state, state);
    page.state = undefined;
  }

  get provisional(): string[] {
    return this.addresses;
  }

  set provisional(addresses: string[]) {
    this.addresses = addresses.length > 0 ? addresses : NONE;
  }

  get snapshots(): string {
    return `m${this.name}`;
  }

  get parts(): string {
    return `p${this.name}`;
  }

  get awake(): boolean {
    return this.stale || this.rewinding !== null || this.provisional.length > 0 || Number.isFinite(this.deadline);
  }

  addClockSource(track: Track): void {
    if (this.clockSources.includes(track)) return;
    this.clockSources[CLOCK_SOURCES - 1]?.removeWatcher(this);
    this.clockSources = [track].concat(this.clockSources.slice(0, CLOCK_SOURCES - 1));
  }

  /**
   * The most advanced of its clock sources' clocks. Where there are several, one that runs ahead of real time is not
   * believed. A source's clock stands at the first reading whose parts are still to come.
   */
  runningClock({ uptimeMs, ceilingMs }: EngineClock, siteVersion: SiteVersion): number {
    const ceiling = this.clockSources.length > 1 ? ceilingMs : Number.POSITIVE_INFINITY;
    let clock = Number.MIN_SAFE_INTEGER;
    for (const track of this.clockSources) {
      const latest = Math.min(ceiling, lacksPartsFrom(track.lags, siteVersion, this.rule));
      clock = Math.max(clock, Math.min(latest, track.clockAt(uptimeMs)));
      this.seen = Math.max(this.seen, Math.min(latest, track.newest));
    }
    return clock;
  }

  /** The same, but never earlier than a reading that it has gone by before. */
  clock(clock: EngineClock, siteVersion: SiteVersion): number {
    return Math.max(this.runningClock(clock, siteVersion), this.seen);
  }

  /** Whether a rule that is behind has yet to make parts for it from a track's readings. */
  waitsFor({ lags }: Track, siteVersion: SiteVersion): boolean {
    return Number.isFinite(lacksPartsFrom(lags, siteVersion, this.rule));
  }

  save(): GroupRow {
    const { rule, values, debounced, seen, provisional, final, floor, state } = this;
    const saved: SavedGroup = {
      rule,
      values,
      debounced,
      seen,
      provisional,
      final,
      floor,
      late: spanning(this.late, this.rewinding),
      clockSources: this.clockSources.map(({ name }) => name),
      deadline: savedTime(this.deadline),
      // It may be waiting in a work queue, which a checkpoint does not keep.
      dueAt: this.stale || this.rewinding ? 0 : savedTime(this.dueAt),
    };
    return [saved, state !== undefined && state.length < PARSED_STATE_CHARS ? JSON.parse(state) : (state ?? null)];
  }

  /** For a new group, which has no row to load. */
  begin(values: Scalar[]): void {
    this.page.values = values;
  }

  /** Takes the first item of its row, and returns when it is due. */
  open(saved: SavedGroup, trackNamed: (name: string) => Track | undefined): number {
    this.seen = saved.seen;
    this.provisional = saved.provisional;
    this.floor = saved.floor;
    this.late = saved.late;
    this.stale = saved.dueAt === 0;
    this.deadline = saved.deadline ?? Number.POSITIVE_INFINITY;
    this.clockSources = saved.clockSources.flatMap((source) => trackNamed(source) ?? []);
    return saved.dueAt ?? Number.POSITIVE_INFINITY;
  }

  /** Its row must be up to date. */
  unload(): void {
    this.loaded = undefined;
  }

  private get page(): GroupPage {
    if (this.loaded) return this.loaded;
    const [saved, state = null] = this.load(this) ?? [];
    return (this.loaded = {
      values: saved?.values ?? NONE,
      final: saved?.final ?? NONE,
      state: state === null ? undefined : typeof state === "string" ? state : JSON.stringify(state),
      parsed: undefined,
    });
  }
}
