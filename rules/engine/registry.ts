import { Agenda } from "./agenda.ts";
import type { Editions } from "./edition.ts";
import { Group } from "./group.ts";
import type { EngineClock, Heads, HeadWriter, Shelf } from "./ports.ts";
import { Track, trackOf } from "./track.ts";

/** The tracks and groups in memory, and their way to and from a checkpoint. */
export class Registry {
  readonly agenda: Agenda<Track | Group>;
  readonly groups = new Map<string, Group>();
  /** How many tracks have reported. */
  heard = 0;
  private readonly byKind = new Map<string, Map<string, Track>>();
  private readonly editions: Editions;
  private readonly shelf: Shelf;
  private readonly heads: Heads;
  /** Counts checkpoints. A head with a lower `cut` is owed to the one that is being prepared. */
  private cuts = 0;
  private writer: HeadWriter | undefined = undefined;
  /** The removed groups that the stored heads still have: since the last cut, and before it. */
  private gone = new Set<string>();
  private going = new Set<string>();

  constructor(editions: Editions, shelf: Shelf, heads: Heads, clock: EngineClock) {
    this.editions = editions;
    this.shelf = shelf;
    this.heads = heads;
    this.agenda = new Agenda(clock);
    for (const { name, value } of heads.all("track")) {
      const { kind, device } = trackOf(name);
      const track = this.addTrack(kind, device);
      this.agenda.set(track, track.load(value, editions) ?? Number.POSITIVE_INFINITY);
      if (track.late) this.agenda.set(track, 0);
      if (track.heard) this.heard += 1;
    }
    for (const { name, value } of heads.all("awake")) this.watch(this.loadGroup(name, value));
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
    const track = new Track(kind, device, this.editions, this.shelf);
    track.cut = this.cuts;
    this.byKind.set(kind, (this.byKind.get(kind) ?? new Map<string, Track>()).set(device, track));
    return track;
  }

  addGroup(group: Group): Group {
    group.cut = this.cuts;
    this.groups.set(group.name, group);
    return group;
  }

  /** The group of that name, from memory or from the last checkpoint. */
  group(name: string): Group | undefined {
    const group = this.groups.get(name);
    if (group || this.gone.has(name) || this.going.has(name)) return group;
    const saved = this.heads.sleeper(name);
    if (saved === undefined) return undefined;
    const sleeper = this.loadGroup(name, saved);
    sleeper.storedAsleep = true;
    return sleeper;
  }

  /** The name of every group, some of them twice. Checkpoints may come between one and the next. */
  *groupNames(): Generator<string> {
    // A copy, since the caller may load more.
    const loaded = [...this.groups.keys()];
    yield* loaded;
    for (const { name } of this.heads.all("asleep")) yield name;
  }

  /** Has a group's witnesses tell it when their readings pass its deadline. */
  watch(group: Group): void {
    for (const track of group.witnesses) {
      if (group.awake) track.addWatcher(group);
      else track.removeWatcher(group);
      track.wakeAt = Math.min(track.wakeAt, group.deadline);
    }
  }

  /** To be called before any change to a track or a group. */
  edit(trail: Track | Group): void {
    if (trail.cut !== this.cuts && !trail.removed) this.write(trail);
    trail.changed = true;
  }

  /** It must not be rewinding. Its outputs stay as they are. */
  remove(trail: Track | Group): void {
    this.edit(trail);
    // It may still be in the agenda, and no checkpoint is to write it again.
    trail.removed = true;
    if (trail instanceof Track) {
      this.byKind.get(trail.kind)?.delete(trail.device);
      if (trail.heard) this.heard -= 1;
    } else {
      this.groups.delete(trail.name);
      this.gone.add(trail.name);
      for (const track of trail.witnesses) track.removeWatcher(trail);
    }
  }

  /**
   * Fixes the heads as they are now. The job writes them out in slices, while a head that is about to change is
   * written first, so nothing has to stand still for a checkpoint.
   */
  cut(writer: HeadWriter): Generator<void, void> {
    this.cuts += 1;
    this.writer = writer;
    [this.going, this.gone] = [this.gone, new Set()];
    for (const name of this.going) writer.put("asleep", name, undefined);
    return this.writeAll();
  }

  /** Once a checkpoint is stored, groups that wait for nothing need not be in memory. */
  evict(): void {
    this.going.clear();
    for (const group of this.groups.values()) {
      if (!group.changed && !group.awake && group.dueAt === Number.POSITIVE_INFINITY) this.groups.delete(group.name);
    }
  }

  private *writeAll(): Generator<void, void> {
    for (const trails of [this.tracks(), this.groups.values()]) {
      for (const trail of trails) {
        if (trail.cut !== this.cuts) this.write(trail);
        yield;
      }
    }
    this.writer = undefined;
  }

  private write(trail: Track | Group): void {
    const { writer } = this;
    trail.cut = this.cuts;
    trail.changed = false;
    if (trail instanceof Track) return writer?.put("track", trail.name, trail.head());
    const { awake, name } = trail;
    writer?.put(awake ? "awake" : "asleep", name, trail.head());
    if (awake && trail.storedAsleep) writer?.put("asleep", name, undefined);
    trail.storedAsleep = !awake;
  }

  private loadGroup(name: string, saved: string): Group {
    const { group, dueAt } = Group.load(name, saved, (track) => this.trackNamed(track));
    this.addGroup(group);
    if (group.awake) this.agenda.set(group, dueAt ?? Number.POSITIVE_INFINITY);
    return group;
  }
}
