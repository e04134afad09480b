import { LIMITS } from "../limits.ts";
import { Group, type GroupOf, type GroupRow, type LoadGroup, type SavedGroup } from "./group.ts";
import { PageCache } from "./page-cache.ts";
import type { EngineParts, SavedStates, StateTable } from "./ports.ts";
import { TimerQueue } from "./queues.ts";
import { type SavedHandle, Track, type TrackHome, type TrackRow, trackOf } from "./track.ts";
import { forgetReaders } from "./attribute-readers.ts";

/** The tracks and groups in memory, and their way to and from their rows. Only what has changed is written. */
export class Registry {
  readonly timers: TimerQueue<Track | Group>;
  readonly groups = new Map<string, Group>();
  /** How many tracks have reported. */
  heard = 0;
  private readonly byKind = new Map<string, Map<string, Track>>();
  private readonly rows: SavedStates;
  private readonly home: TrackHome;
  private readonly loaded: PageCache<Track>;
  private readonly loadedGroups: PageCache<Group>;
  private readonly loadState: LoadGroup;
  /** How many checkpoints have begun. */
  private cuts = 0;
  /** Those whose rows are out of date: since the last checkpoint began, and as of then. */
  private changed = new Set<Track | Group>();
  private owed = new Set<Track | Group>();

  constructor(
    {
      siteVersions,
      attributes,
      seriesStore,
      savedStates,
      clock,
      gateway,
      cachedTracks = LIMITS.cachedTracks,
    }: EngineParts,
    onUnload: (track: Track) => void,
  ) {
    this.rows = savedStates;
    this.timers = new TimerQueue(clock);
    this.loaded = new PageCache(cachedTracks, (track) => {
      onUnload(track);
      this.unload(track);
    });
    this.loadedGroups = new PageCache(cachedTracks, (group) => this.unload(group));
    const load = (track: Track): TrackRow | undefined => {
      this.loaded.add(track);
      return track.removed ? undefined : (savedStates.get("track", track.name) as TrackRow | undefined);
    };
    this.loadState = (group) => {
      this.loadedGroups.add(group);
      const table = group.removed ? undefined : group.storedIn;
      return table && (savedStates.get(table, group.name) as GroupRow | undefined);
    };
    this.home = { siteVersions, attributes, seriesStore, gateway, load };
    for (const { name, head } of savedStates.heads("track")) {
      const { kind, device } = trackOf(name);
      const track = this.register(kind, device);
      this.timers.set(track, track.open(head as SavedHandle));
      if (track.heard) this.heard += 1;
    }
    for (const { name, head } of savedStates.heads("awake"))
      this.watch(this.loadGroup("awake", name, head as SavedGroup));
  }

  get loadedTracks(): number {
    return this.loaded.size;
  }

  track(kind: string, device: string): Track | undefined {
    return this.byKind.get(kind)?.get(device);
  }

  trackNamed(name: string): Track | undefined {
    const { kind, device } = trackOf(name);
    return this.track(kind, device);
  }

  /** A device's tracks of every kind. */
  tracksOf(device: string): Track[] {
    return [...this.byKind.values()].flatMap((tracks) => tracks.get(device) ?? []);
  }

  *tracks(): Generator<Track> {
    for (const tracks of this.byKind.values()) yield* tracks.values();
  }

  addTrack(kind: string, device: string): Track {
    const track = this.register(kind, device);
    track.refreshedIn = this.home.siteVersions.current.version;
    this.edit(track);
    return track;
  }

  addGroup(name: string, of: GroupOf): Group {
    const group = new Group(name, of, this.loadState);
    group.begin(of.values);
    this.groups.set(name, group);
    this.edit(group);
    return group;
  }

  /** The group of that name, from memory or from its row. */
  group(name: string): Group | undefined {
    const group = this.groups.get(name);
    const row = group ? undefined : this.rows.get("asleep", name);
    return row === undefined ? group : this.loadGroup("asleep", name, (row as GroupRow)[0]);
  }

  /** The name of every group, some of them twice. Checkpoints may come between one and the next. */
  *groupNames(): Generator<string> {
    // A copy, since the caller may load more.
    const loaded = [...this.groups.keys()];
    yield* loaded;
    for (const { name } of this.rows.heads("asleep")) yield name;
  }

  /** Has a group's clock sources tell it when their readings pass its deadline. */
  watch(group: Group): void {
    for (const track of group.clockSources) {
      if (group.awake) track.addWatcher(group);
      else track.removeWatcher(group);
      track.wakeAt = Math.min(track.wakeAt, group.deadline);
    }
  }

  /** To be called before any change to a track or a group, and again after any pause. */
  edit(owner: Track | Group): void {
    if (owner.removed) return;
    owner.used = true;
    if (owner.changedIn === this.cuts) return;
    if (this.owed.delete(owner)) this.write(owner, true);
    owner.changedIn = this.cuts;
    this.changed.add(owner);
  }

  /** It must not be rewinding. Its outputs stay as they are. */
  remove(owner: Track | Group): void {
    this.edit(owner);
    this.changed.delete(owner);
    // It may still be in the timer queue.
    owner.removed = true;
    if (owner instanceof Track) {
      this.rows.put("track", owner.name, undefined, false);
      this.byKind.get(owner.kind)?.delete(owner.device);
      if (owner.heard) this.heard -= 1;
      if (this.tracksOf(owner.device).length === 0) forgetReaders(this.home.seriesStore, owner.device);
    } else {
      if (owner.storedIn) this.rows.put(owner.storedIn, owner.name, undefined, false);
      this.groups.delete(owner.name);
      for (const track of owner.clockSources) track.removeWatcher(owner);
    }
  }

  /** Unloads tracks and groups until the caches are within their bound. No caller may be holding a part of a page. */
  trim(): void {
    this.loaded.trim();
    this.loadedGroups.trim();
  }

  /**
   * Fixes the rows as they are now. The job writes them in slices, while a track or a group that is about to change is
   * written first, so nothing has to stand still for a checkpoint.
   */
  cut(): Generator<void, void> {
    this.cuts += 1;
    [this.owed, this.changed] = [this.changed, new Set()];
    return this.writeOwed();
  }

  /** Once a checkpoint is stored, groups that wait for nothing need not be in memory. */
  evict(): void {
    for (const group of this.groups.values()) {
      const isStored = group.changedIn < 0 && group.storedBy <= this.cuts;
      if (isStored && !group.awake && group.dueAt === Number.POSITIVE_INFINITY) this.groups.delete(group.name);
    }
  }

  private *writeOwed(): Generator<void, void> {
    for (const owner of this.owed) {
      this.owed.delete(owner);
      this.write(owner, true);
      yield;
    }
  }

  private unload(owner: Track | Group): void {
    if (this.owed.delete(owner)) this.write(owner, true);
    else if (this.changed.delete(owner)) this.write(owner, false);
    owner.unload();
  }

  private write(owner: Track | Group, atCut: boolean): void {
    owner.changedIn = -1;
    if (owner instanceof Track) return this.rows.put("track", owner.name, owner.save(), atCut);
    // Saving may load the state from the old row.
    const row = owner.save();
    const table = owner.awake ? "awake" : "asleep";
    if (owner.storedIn && owner.storedIn !== table) this.rows.put(owner.storedIn, owner.name, undefined, atCut);
    this.rows.put((owner.storedIn = table), owner.name, row, atCut);
    owner.storedBy = atCut ? this.cuts : this.cuts + 1;
  }

  private register(kind: string, device: string): Track {
    const track = new Track(kind, device, this.home);
    this.byKind.set(kind, (this.byKind.get(kind) ?? new Map<string, Track>()).set(device, track));
    return track;
  }

  private loadGroup(table: StateTable, name: string, saved: SavedGroup): Group {
    const group = new Group(name, saved, this.loadState);
    const dueAt = group.open(saved, (track) => this.trackNamed(track));
    group.storedIn = table;
    this.groups.set(name, group);
    if (group.awake) this.timers.set(group, dueAt);
    return group;
  }
}
