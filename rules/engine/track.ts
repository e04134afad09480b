import { URGENCY, type Urgency } from "../compile/rule.ts";
import type { Place } from "../enrich/sample.ts";
import type { Backfill } from "./backfill.ts";
import { StoredDriverAssignments } from "./driver-assignments.ts";
import type { Group } from "./group.ts";
import { type KeyedState, savedTime, spanning, type TimeRange } from "./keyed-state.ts";
import type { Lag } from "./lag.ts";
import type { SeriesStore } from "./ports.ts";
import { Itinerary } from "./roaming/itinerary.ts";
import type { SiteVersion, SiteVersions } from "./site-version.ts";
import { TrackProcessor } from "./track-processor.ts";
import type { TrackState } from "./track-state.ts";
import type { Attributes } from "../site/attrs.ts";

export function trackName(kind: string, device: string): string {
  return JSON.stringify([kind, device]);
}

export function trackOf(name: string): { kind: string; device: string } {
  const [kind, device] = JSON.parse(name) as [string, string];
  return { kind, device };
}

/** Where a device was last, and how it was moving. */
export interface Position extends Place {
  speed: number | null;
  heading: number | null;
}

/** The part of a track that is in memory only while the track is loaded. */
export interface TrackPage {
  processor: TrackProcessor;
  assignments: StoredDriverAssignments | undefined;
  provisional: string[];
  final: string[];
  floor: number;
  /** From which reading on each version of the site is in force. A rewind does not change it. */
  versions: [fromMs: number, version: number][];
  /** The rules that also run over readings from before their version. A rewind does not change these either. */
  backfills: Backfill[];
  /** The first of the stored readings that are later than `newest`, and wait for the track to reach them. */
  earlyFrom: number;
  /** Readings since the last snapshot, and how many make the next. */
  sinceSnapshot: number;
  snapshotEvery: number;
  /** How many snapshots have been thinned out since the last that was kept. */
  thinned: number;
  /** The uptime since which the provisional outputs have needed a refresh. */
  staleAt: number;
  /** Whether they hold what a timer or an edit decided, which the next reading may overturn. */
  timerDecided: boolean;
  /** Undefined until it is read. */
  itinerary: Itinerary | null | undefined;
  /** The start of a slot in which this gateway is known to have heard the track. */
  slot: number | undefined;
}

/** A track's row has three items: this, which is taken at the start, then `SavedPage`, then the processor's state. */
export type SavedHandle = [
  heard: boolean,
  newest: number,
  heardAt: number,
  dueAt: number | null,
  late: TimeRange | null,
  urgency: Urgency,
  refreshedIn: number,
  position: [Place["driver"], Place["lat"], Place["lon"], Position["speed"], Position["heading"]],
  elsewhere?: boolean,
  lags?: readonly Lag[],
];

export type SavedPage = [
  provisional: string[],
  final: string[],
  floor: number,
  versions: TrackPage["versions"],
  earlyFrom: number | null,
  sinceSnapshot: number,
  snapshotEvery: number,
  thinned: number,
  staleAt: number,
  timerDecided: boolean,
  backfills?: Backfill[],
];

export type TrackRow = [SavedHandle, SavedPage, TrackState];

/** What a track needs of the registry. */
export interface TrackHome {
  siteVersions: SiteVersions;
  attributes: Attributes;
  seriesStore: SeriesStore;
  gateway: string | undefined;
  /** Counts the track as loaded, and returns its row if it has one. */
  load(track: Track): TrackRow | undefined;
}

const newPage = (): SavedPage => [[], [], Number.MIN_SAFE_INTEGER, [], null, 0, 0, 0, 0, false];

/**
 * One device's readings of one kind. This handle stays in memory for every device, so timers, queues and groups can
 * refer to it. Its `page`, which has the rules' state, is loaded on first use and unloaded by the registry.
 */
export class Track implements KeyedState {
  readonly kind: string;
  readonly device: string;
  readonly name: string;
  /** False for a listed device that has never reported; `newest` is then when the wait for it began. */
  heard = false;
  newest = 0;
  /** The uptime at which `newest` came. */
  heardAt = 0;
  /** Whether another gateway has heard it since. */
  elsewhere = false;
  /** Whether its last refresh held rules back until it has been run again with its state from another gateway. */
  awaitsHandover = false;
  dueAt: number;
  /** The earliest time that one of its `watchers` waits for. */
  wakeAt = Number.POSITIVE_INFINITY;
  late: TimeRange | null = null;
  rewinding: TimeRange | null = null;
  /** The rules that are behind in it. The list is replaced and never changed. */
  lags: readonly Lag[] | undefined = undefined;
  /** Which of `provisional` are from rules that were slow to emit them, by listed id. It is not saved. */
  slowOutputs: Map<string, string[]> | undefined = undefined;
  /** How soon its provisional outputs need a refresh, and the version of the site under which they had the last. */
  urgency: Urgency = URGENCY.none;
  refreshedIn = 0;
  /** The times of late readings that have not been enriched for the sinks yet. */
  unsent: Set<number> | undefined = undefined;
  /** Whether more than those has changed for the sinks: a punch on another truck, or whatever a restart has hidden. */
  unsure = false;
  timerIndex = -1;
  used = false;
  seenAt = 0;
  changedIn = -1;
  removed = false;
  private readonly home: TrackHome;
  private loaded: TrackPage | undefined = undefined;
  /** As of when it was last unloaded. The numbers are in the order of `SavedHandle`, with NaN for null. */
  private lastDriver: string | null = null;
  private readonly lastPosition = [Number.NaN, Number.NaN, Number.NaN, Number.NaN];
  /** Most tracks have one watcher, and a set for each would double their size. */
  private watching: Group | Set<Group> | undefined = undefined;

  constructor(kind: string, device: string, home: TrackHome) {
    this.kind = kind;
    this.device = device;
    this.name = trackName(kind, device);
    this.home = home;
    // As in `Group`, this takes less memory than an initial value.
    this.dueAt = Number.POSITIVE_INFINITY;
  }

  get page(): TrackPage {
    return this.loaded ?? this.load();
  }

  get isLoaded(): boolean {
    return this.loaded !== undefined;
  }

  get snapshots(): string {
    return `m${this.name}`;
  }

  get processor(): TrackProcessor {
    return this.page.processor;
  }

  set processor(processor: TrackProcessor) {
    this.page.processor = processor;
  }

  get provisional(): string[] {
    return this.page.provisional;
  }

  set provisional(addresses: string[]) {
    this.page.provisional = addresses;
  }

  get final(): string[] {
    return this.page.final;
  }

  set final(addresses: string[]) {
    this.page.final = addresses;
  }

  get floor(): number {
    return this.page.floor;
  }

  set floor(ms: number) {
    this.page.floor = ms;
  }

  get versions(): TrackPage["versions"] {
    return this.page.versions;
  }

  get backfills(): Backfill[] {
    return this.page.backfills;
  }

  /** Whether a backfill still waits for its rewind. */
  get backfillDue(): boolean {
    return this.backfills.some(({ dueThroughMs, oldestMs }) => dueThroughMs !== null || oldestMs !== undefined);
  }

  get earlyFrom(): number {
    return this.page.earlyFrom;
  }

  get attributes(): Attributes {
    return this.home.attributes;
  }

  get assignments(): StoredDriverAssignments {
    return (this.page.assignments ??= new StoredDriverAssignments(this.home.seriesStore, this.name));
  }

  /** Null unless other gateways have heard it too. */
  get itinerary(): Itinerary | null {
    const { siteVersions, seriesStore, gateway } = this.home;
    if (!siteVersions.current.roams || gateway === undefined) return null;
    const { page } = this;
    if (page.itinerary === undefined) page.itinerary = Itinerary.of(seriesStore, this.name, gateway);
    return page.itinerary;
  }

  /** The groups that go by this track's clock. */
  get watchers(): Iterable<Group> {
    return this.watching instanceof Set ? this.watching : this.watching ? [this.watching] : [];
  }

  /** Whether a record waits for its unpublished changes. Those of a driver who is below every threshold do not. */
  get awaited(): boolean {
    if (this.urgency !== URGENCY.unseen) return this.urgency !== URGENCY.none;
    return [...this.watchers].some(({ provisional, debounced }) => !debounced && provisional.length > 0);
  }

  /** It does not load the track. */
  position(): Position {
    const { loaded, lastDriver: driver } = this;
    if (loaded) return { ...loaded.processor.place(), ...loaded.processor.movement() };
    const [lat = null, lon = null, speed = null, heading = null] = this.lastPosition.map((value) =>
      Number.isNaN(value) ? null : value,
    );
    return { driver, lat, lon, speed, heading };
  }

  /** A punch-in that the track may have asked about has changed. */
  forgetAssignments(): void {
    this.loaded?.assignments?.forget();
  }

  addWatcher(group: Group): void {
    const { watching = group } = this;
    if (watching instanceof Set) watching.add(group);
    else this.watching = watching === group ? group : new Set([watching, group]);
  }

  removeWatcher(group: Group): void {
    if (this.watching instanceof Set) this.watching.delete(group);
    else if (this.watching === group) this.watching = undefined;
  }

  /** The device's own time: its newest reading, plus the gateway's uptime since that came. */
  clockAt(uptimeMs: number): number {
    return this.newest + uptimeMs - this.heardAt;
  }

  siteVersionAt(ts: number, siteVersions: SiteVersions): SiteVersion {
    const { versions } = this;
    const [, version] = versions.findLast(([fromMs]) => fromMs <= ts) ??
      versions[0] ?? [0, siteVersions.current.version];
    return siteVersions.at(version);
  }

  /** The row shares its members with the track. */
  save(): TrackRow {
    const { page, urgency } = this;
    const late = spanning(this.late, this.rewinding);
    // It may be waiting in a work queue, which a checkpoint does not keep.
    const dueAt = urgency !== URGENCY.none || late || this.backfillDue ? 0 : savedTime(this.dueAt);
    const { heard, newest, heardAt, refreshedIn } = this;
    const handle: SavedHandle = [heard, newest, heardAt, dueAt, late, urgency, refreshedIn, this.savedPosition()];
    if (this.lags) handle.push(this.elsewhere, this.lags);
    else if (this.elsewhere) handle.push(true);
    const saved: SavedPage = [
      page.provisional,
      page.final,
      page.floor,
      page.versions,
      savedTime(page.earlyFrom),
      page.sinceSnapshot,
      page.snapshotEvery,
      page.thinned,
      page.staleAt,
      page.timerDecided,
    ];
    if (page.backfills.length > 0) saved.push(page.backfills);
    return [handle, saved, page.processor.saved()];
  }

  /** Takes the first item of its row, and returns when it is due. */
  open(handle: SavedHandle): number {
    [this.heard, this.newest, this.heardAt, , this.late, this.urgency, this.refreshedIn] = handle;
    this.keepPosition(handle[7]);
    this.elsewhere = handle[8] ?? false;
    this.lags = handle[9];
    return handle[3] ?? Number.POSITIVE_INFINITY;
  }

  /** Its row must be up to date, and it must not be rewinding. */
  unload(): void {
    this.keepPosition(this.savedPosition());
    this.loaded = undefined;
  }

  private keepPosition(position: SavedHandle[7]): void {
    const { lastPosition } = this;
    this.lastDriver = position[0];
    for (let index = 0; index < lastPosition.length; index++)
      lastPosition[index] = (position[index + 1] as number | null) ?? Number.NaN;
  }

  private savedPosition(): SavedHandle[7] {
    const { driver, lat, lon } = this.processor.place();
    const { speed, heading } = this.processor.movement();
    return [driver, lat, lon, speed, heading];
  }

  private load(): TrackPage {
    const { home } = this;
    const [, saved = newPage(), state] = home.load(this) ?? [];
    return (this.loaded = {
      processor: new TrackProcessor(this, home.siteVersions, state),
      assignments: undefined,
      itinerary: undefined,
      slot: undefined,
      provisional: saved[0],
      final: saved[1],
      floor: saved[2],
      versions: saved[3],
      earlyFrom: saved[4] ?? Number.POSITIVE_INFINITY,
      sinceSnapshot: saved[5],
      snapshotEvery: saved[6],
      thinned: saved[7],
      staleAt: saved[8],
      timerDecided: saved[9],
      backfills: saved[10] ?? [],
    });
  }
}
