import type { Group } from "./group.ts";
import type { EngineParts } from "./ports.ts";
import type { Job } from "./queues.ts";
import type { Refresher } from "./refresher.ts";
import type { Registry } from "./registry.ts";
import type { Track } from "./track.ts";

const CALENDAR_STEP_MS = 2000;

/** The jobs that go over every track, one at a time: after an edit of the site, and after a step of the clock. */
export class FleetPasses {
  private readonly parts: EngineParts;
  private readonly registry: Registry;
  private readonly refresher: Refresher;
  /** The time less the uptime, when the timers were last set by it. */
  private calendarOffsetMs = Number.NEGATIVE_INFINITY;
  /** How many passes after an edit have not ended. */
  private following = 0;
  private readonly held = new Set<Group>();

  constructor(parts: EngineParts, registry: Registry, refresher: Refresher) {
    this.parts = parts;
    this.registry = registry;
    this.refresher = refresher;
  }

  /** Timers run by uptime, so those for a calendar time are wrong after a start, or after the clock has stepped. */
  get calendarMoved(): boolean {
    const { siteVersions, clock } = this.parts;
    if (siteVersions.current.calendarKinds.size === 0) return false;
    return Math.abs(clock.floorMs - clock.uptimeMs - this.calendarOffsetMs) > CALENDAR_STEP_MS;
  }

  /** Refreshes the tracks whose provisional outputs are of an earlier version of the site. `release` gets the held groups. */
  followSite(release: (group: Group) => void): Job {
    this.following += 1;
    return this.refreshOutdated(release);
  }

  /** For a group that counts its members: returns whether it has to wait until the passes after an edit have ended. */
  holds(group: Group): boolean {
    if (this.following > 0) this.held.add(group);
    return this.following > 0;
  }

  followCalendar(outdate: (group: Group) => void): Job {
    const { siteVersions, clock } = this.parts;
    const offsetMs = clock.floorMs - clock.uptimeMs;
    // A step back can also undo what a timer has decided.
    const isBack = offsetMs < this.calendarOffsetMs;
    this.calendarOffsetMs = offsetMs;
    const { calendarKinds } = siteVersions.current;
    const isTimed = ({ kind, dueAt }: Track): boolean => calendarKinds.has(kind) && (isBack || Number.isFinite(dueAt));
    return this.refreshTimed(isTimed, outdate);
  }

  private *refreshOutdated(release: (group: Group) => void): Job {
    const { current } = this.parts.siteVersions;
    for (const track of this.registry.tracks()) {
      // A later edit has a job of its own.
      if (this.parts.siteVersions.current !== current) break;
      if (track.refreshedIn !== current.version) this.refresh(track);
      yield;
    }
    this.following -= 1;
    if (this.following > 0) return;
    for (const group of this.held) release(group);
    this.held.clear();
  }

  private *refreshTimed(isTimed: (track: Track) => boolean, outdate: (group: Group) => void): Job {
    for (const track of this.registry.tracks()) {
      if (isTimed(track)) this.refresh(track);
      for (const group of track.watchers)
        if (this.parts.siteVersions.current.rules.get(group.rule)?.byCalendar) outdate(group);
      yield;
    }
  }

  private refresh(track: Track): void {
    this.registry.edit(track);
    this.refresher.refreshTrack(track, false);
  }
}
