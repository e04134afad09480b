import { instantsOf } from "../enrich/instant.ts";
import { compareReadings, FLAGS, ORDER, type Reading, STORED_FLAGS } from "../reading.ts";
import { URGENCY } from "../compile/rule.ts";
import { type Job, WorkQueue } from "./queues.ts";
import { CatchUpQueue } from "./catch-up-queue.ts";
import { leaveBehind } from "./falling-behind.ts";
import { FleetPasses } from "./fleet-passes.ts";
import { FleetQuality } from "./fleet-quality.ts";
import { Group } from "./group.ts";
import { Collector } from "./outputs.ts";
import type { EngineParts } from "./ports.ts";
import { OutputRouter } from "./output-router.ts";
import { mergeAt, publishAt, TIMER_MS } from "./publishing.ts";
import { Refresher } from "./refresher.ts";
import { Registry } from "./registry.ts";
import { Roaming } from "./roaming/roaming.ts";
import { stepOtherReadings } from "./roaming/other-readings.ts";
import type { Stage } from "./shares.ts";
import type { Track } from "./track.ts";
import { snapshotIfDue } from "./snapshots.ts";
import { spanning } from "./keyed-state.ts";
import { forgetReaders, readersOf } from "./attribute-readers.ts";

/** Late readings that come within this time of each other cause one rewind. */
const COALESCE_MS = 100;
/** A track with early readings is looked at this often, because the gateway's clock may step. */
const EARLY_TIMER_MS = 60_000;
const EARLY_PAGE = 256;
/** A part that begins this long before a time can raise an event after it, as a leg of driving does. */
const LONGEST_PART_MS = 3_600_000;
/** A start waits for the backfills of only this many tracks. The rest are background work. */
const HURRIED_BACKFILLS = 16;
/** A start or a stop waits this long for the rules that are behind. */
const HURRIED_CATCH_UP_MS = 1000;

/**
 * The rules, live. A reading in order is judged at once; all else is work that `settle` and `work` do, and this class
 * decides what goes first. Whatever the order of readings, once no work is left the outputs equal `replay`'s.
 */
export class LiveEngine {
  readonly registry: Registry;
  /** By rule: how many readings in order it has skipped since the start. */
  readonly skips = new Map<string, number>();
  readonly fleetQuality = new FleetQuality();
  readonly parts: EngineParts;
  readonly router: OutputRouter;
  readonly roaming: Roaming;
  readonly catchUps: CatchUpQueue;
  private readonly refresher: Refresher;
  private readonly passes: FleetPasses;
  /** The listed ids of the rules that have taken more than their share, in each stage. */
  private readonly behind: Record<Stage, ReadonlySet<string>>;
  private readonly out: Collector;
  /** What an alarm may hang on: done before the next reading's turn. */
  private readonly urgent = new WorkQueue<Track | Group>();
  private readonly chores = new WorkQueue<Track | Group>();
  private readonly rewinds = new WorkQueue<Job>();
  private turn = 0;
  /** While set, nothing waits for a better moment. */
  private hurried = false;
  /** Set while a track is taken back to a time, which the groups that go by its clock have to follow. */
  private backTo = Number.POSITIVE_INFINITY;

  constructor(parts: EngineParts) {
    this.parts = parts;
    this.registry = new Registry(parts, (track) => this.skipIdleTimer(track));
    this.roaming = new Roaming(this);
    this.router = new OutputRouter(parts, this.registry, this.roaming, (owner, time) => this.changedAt(owner, time));
    this.refresher = new Refresher(parts, this.registry, this.router, this.roaming, (group) => this.outdate(group));
    this.passes = new FleetPasses(parts, this.registry, this.refresher);
    this.out = new Collector(parts.siteVersions.current, parts.attributes, false, parts.gauges);
    this.out.skips = this.skips;
    this.behind = parts.gauges?.shares.behind ?? { detector: new Set(), merger: new Set() };
    this.catchUps = new CatchUpQueue(parts.gauges?.now ?? (() => 0), (owner, rule) => this.catchUpJob(owner, rule));
    for (const track of this.registry.tracks())
      for (const { rule, sinceAt } of track.lags ?? []) this.catchUps.add(rule, track, sinceAt);
  }

  /** The uptime at which there is next something to do. */
  get nextAt(): number {
    const queued = this.urgent.size + this.chores.size + this.rewinds.size > 0 || this.refresher.backfills.ready;
    if (queued || this.passes.calendarMoved) return 0;
    return Math.min(this.registry.timers.nextAt, this.parts.clock.uptimeMs + this.catchUps.waitMs);
  }

  /** How many tracks and groups wait for a correction or a refresh. */
  get backlog(): number {
    return this.chores.size + this.rewinds.size + this.refresher.backfills.size;
  }

  get backfillsWaiting(): number {
    return this.refresher.backfills.size;
  }

  /** Judges a reading that is in the history already and is no duplicate. */
  accept(track: Track, reading: Reading): void {
    const { flags } = reading;
    reading.flags &= STORED_FLAGS;
    if (flags & FLAGS.unjudged) return this.parts.engineOutput.unjudged(reading);
    this.registry.edit(track);
    this.judge(track, reading, flags);
    this.registry.trim();
  }

  private judge(track: Track, reading: Reading, flags: number): void {
    const { ts } = reading;
    if (!track.heard) {
      // A track that was not waited for has no time yet.
      if (track.newest !== 0) this.refresher.endWait(track, ts);
      this.firstHeard(track);
      this.step(track, reading, 0, false);
    } else if (ts <= track.newest) {
      if (this.parts.engineOutput.reading) (track.unsent ??= new Set()).add(ts);
      this.roaming.heard(track, ts);
      if (flags & ORDER.present) this.goBack(track, ts);
      else this.changedAt(track, ts);
    } else if (flags & ORDER.early) {
      track.page.earlyFrom = Math.min(track.earlyFrom, ts);
      this.parts.engineOutput.unjudged(reading);
      this.registry.timers.set(track, this.parts.clock.uptimeMs);
    } else if (ts >= track.earlyFrom) this.judgeEarly(track, ts);
    else {
      snapshotIfDue(this.parts.seriesStore, track);
      // A recovery does not repeat the timer of an early reading, so it cannot tell whether this one was passed on.
      this.step(track, reading, 0, Number.isFinite(track.earlyFrom));
    }
  }

  /** To be called when `siteVersions.current` has changed, and once for the first. */
  siteChanged(): void {
    const { current } = this.parts.siteVersions;
    this.parts.gauges?.watch();
    for (const { kind, device } of current.awaited(this.parts.attributes)) {
      this.await(kind, device, current.sinceMs, current.uptimeMs);
      this.registry.trim();
    }
    this.followSite();
  }

  /** Rewinds a device whose attributes have changed in the past, and else refreshes it. */
  attributesChanged(device: string, changedMs: number, wallMs: number): void {
    const { siteVersions, attributes, clock } = this.parts;
    const fromMs = Math.max(changedMs, Number.MIN_SAFE_INTEGER + 1);
    for (const kind of siteVersions.current.awaitedKinds(attributes, device))
      this.await(kind, device, wallMs, clock.uptimeMs);
    const tracks = this.registry.tracksOf(device);
    for (const track of tracks) {
      this.registry.edit(track);
      const backMs = track.heard ? track.processor.lacksFrom(fromMs, !track.rewinding) : fromMs;
      if (track.heard && backMs <= track.newest) {
        // The rewind goes to the end, since an event that was raised meanwhile may be emitted at any later reading.
        for (const time of [backMs, track.newest]) this.changedAt(track, time);
        track.unsure ||= fromMs <= track.newest;
      } else {
        if (track.urgency > URGENCY.soon) track.urgency = URGENCY.soon;
        this.chores.add(track);
      }
    }
    if (tracks.length > 0 && Number.isFinite(fromMs)) this.rewindReaders(device, tracks, fromMs);
    this.registry.trim();
  }

  /** When the gateway's clock last raised an event for a device after its newest reading; -Infinity if it has not. */
  lastRaisedByCalendar(device: string): number {
    const { calendarKinds } = this.parts.siteVersions.current;
    const tracks = this.registry.tracksOf(device).filter(({ kind }) => calendarKinds.has(kind));
    const times = tracks.flatMap((track) => this.refresher.raisedByCalendar(track));
    this.registry.trim();
    return Math.max(...times);
  }

  /** Does what an alarm may hang on. To be called after each batch of readings. */
  settle(): void {
    const { gauges } = this.parts;
    if (this.behind.detector.size + this.behind.merger.size > 0) gauges?.shares.repay(gauges.now());
    for (let owner = this.urgent.take(); owner; owner = this.urgent.take()) {
      this.refreshOrQueue(owner);
      this.registry.trim();
    }
    this.registry.trim();
  }

  /** Does background work for as long as `more` allows. Returns false once nothing is left for now. */
  work(more: () => boolean): boolean {
    const { gauges } = this.parts;
    if (gauges) gauges.inBackground = true;
    const isLeft = this.workWhile(more);
    if (gauges) gauges.inBackground = false;
    return isLeft;
  }

  private workWhile(more: () => boolean): boolean {
    const { backfills } = this.refresher;
    if (this.passes.calendarMoved) this.rewinds.add(this.passes.followCalendar((group) => this.outdate(group)));
    do {
      const due = this.registry.timers.takeDue((owner) => this.registry.edit(owner));
      if (due) this.onTimer(due);
      else if (backfills.ready) this.chores.add(backfills.begin((track) => this.registry.edit(track)));
      else if (this.catchUps.isOverdue) this.catchUps.advance();
      else if (this.chores.size > 0 && (this.rewinds.size === 0 || this.turn++ % 2 === 0))
        this.refreshOrQueue(this.chores.take() as Track | Group);
      else if (this.rewinds.size > 0) this.advance(this.rewinds.take() as Job);
      else if (this.catchUps.waitMs === 0) this.catchUps.advance();
      else if (this.urgent.size === 0) return false;
      this.settle();
    } while (more());
    return true;
  }

  /** Brings every conclusion up to date, with no waiting and no pause. A rule that is far behind stays so. */
  catchUp(): void {
    this.hurried = true;
    this.catchUps.allowanceMs = HURRIED_CATCH_UP_MS;
    this.refresher.backfills.allowance = HURRIED_BACKFILLS;
    this.followSite();
    for (const track of this.registry.tracks()) if (track.late || track.awaited) this.chores.add(track);
    for (const group of this.registry.groups.values()) if (group.stale) this.chores.add(group);
    this.work(() => true);
    this.refresher.backfills.allowance = Number.POSITIVE_INFINITY;
    this.catchUps.allowanceMs = undefined;
    this.hurried = false;
  }

  /** Has a rule that is behind in a track catch up some way, out of turn. */
  hurry(track: Track): void {
    const job = this.catchUpJob(track, track.lags?.[0]?.rule);
    if (job) this.advance(job);
  }

  private followSite(): void {
    this.rewinds.add(this.passes.followSite((group) => this.chores.add(group)));
  }

  /** Begins to wait for a listed device, unless it has reported or is waited for already. */
  private await(kind: string, device: string, sinceMs: number, uptimeMs: number): void {
    if (this.registry.track(kind, device) || this.registry.tracksOf(device).some(({ heard }) => heard)) return;
    const track = this.registry.addTrack(kind, device);
    track.newest = sinceMs;
    track.heardAt = uptimeMs;
    track.refreshedIn = 0;
  }

  /** Has the groups whose records show a device's attributes run again. */
  private rewindReaders(device: string, tracks: Track[], fromMs: number): void {
    const { seriesStore } = this.parts;
    const isBackdated = tracks.some(({ heard, newest }) => heard && fromMs <= newest);
    for (const name of readersOf(seriesStore, device)) {
      const group = this.registry.group(name);
      if (!group) {
        forgetReaders(seriesStore, device, [name]);
        continue;
      }
      const lastPartMs = seriesStore.before(group.parts, fromMs)?.time ?? fromMs;
      this.changedAt(group, Math.max(Math.min(lastPartMs, fromMs - LONGEST_PART_MS), Number.MIN_SAFE_INTEGER + 1));
      this.changedAt(group, Number.MAX_SAFE_INTEGER);
      group.corrected ||= isBackdated;
    }
  }

  private firstHeard(track: Track): void {
    track.heard = true;
    this.registry.heard += 1;
    for (const awaited of this.registry.tracksOf(track.device)) {
      this.registry.edit(awaited);
      awaited.urgency = URGENCY.now;
      this.urgent.add(awaited);
    }
  }

  /** Judges the stored readings that wait, up to a time. */
  private judgeEarly(track: Track, throughMs: number): void {
    const { history, siteVersions } = this.parts;
    while (track.earlyFrom <= throughMs) {
      const page = history.after(track.name, track.earlyFrom - 1, EARLY_PAGE).filter(({ ts }) => ts <= throughMs);
      let nth = 0;
      const judged = page.filter(({ flags }) => !(flags & FLAGS.unjudged));
      const instants = [...instantsOf(judged, siteVersions.current.site.kinds.get(track.kind))];
      for (const [index, reading] of instants.entries()) {
        nth = index > 0 && compareReadings(instants[index - 1] as Reading, reading) === 0 ? nth + 1 : 0;
        if (reading.ts > track.newest) snapshotIfDue(this.parts.seriesStore, track);
        this.step(track, reading, nth, true);
      }
      this.findEarly(track, page.at(-1)?.ts ?? throughMs);
    }
  }

  private findEarly(track: Track, afterMs: number): void {
    track.page.earlyFrom = this.parts.history.after(track.name, afterMs, 1)[0]?.ts ?? Number.POSITIVE_INFINITY;
  }

  /** Makes a reading its track's newest. Those after it become early ones, and what came of them is retracted. */
  private goBack(track: Track, ts: number): void {
    const { uptimeMs } = this.parts.clock;
    this.catchUps.finish(track);
    while (track.rewinding) this.advance(this.rewinds.take() as Job);
    track.newest = ts;
    track.heardAt = uptimeMs;
    track.page.versions = track.versions.filter(([fromMs], index) => index === 0 || fromMs <= ts);
    track.late = spanning(track.late, { from: ts, to: Number.MAX_SAFE_INTEGER });
    track.unsure = true;
    this.findEarly(track, ts);
    this.backTo = ts;
    for (const group of track.watchers) this.outdate(group);
    // The track's state is of the future until this has ended, so no reading may come between.
    for (const job = this.refresher.rewindTrack(track, () => {}); !job.next().done; );
    this.backTo = Number.POSITIVE_INFINITY;
    this.registry.timers.set(track, uptimeMs);
  }

  /** `again`: the sinks may have had the reading before. */
  private step(track: Track, reading: Reading, nth: number, again: boolean): void {
    const { out } = this;
    const { siteVersions, engineOutput, clock } = this.parts;
    const { current } = siteVersions;
    const { versions } = track;
    if (this.behind.detector.size > 0) leaveBehind(this.parts, this.catchUps, track, reading.ts);
    if (versions[versions.length - 1]?.[1] !== current.version) {
      this.refresher.backfills.follow(track);
      track.page.versions = versions.concat([[reading.ts, current.version]]);
    }
    out.sharing = engineOutput.sharing;
    this.roaming.heard(track, reading.ts);
    if (track.itinerary) {
      stepOtherReadings(track, track.processor, reading.ts - 1, siteVersions, out);
      // A reading that another gateway has too is judged at once, and a rewind settles who counts it.
      if (track.itinerary.isElsewhereIn(reading.ts - 1, reading.ts)) this.changedAt(track, reading.ts);
    }
    const sample = track.processor.step(reading, current, out, this.fleetQuality.add);
    track.newest = reading.ts;
    track.heardAt = clock.uptimeMs;
    track.page.sinceSnapshot += 1;
    engineOutput.reading?.(sample, nth, again);
    if (out.outputs.length > 0) this.router.emitFinal(track, out.take());
    if (track.page.timerDecided || reading.ts >= track.wakeAt) out.changed(URGENCY.now);
    if (out.urgency < track.urgency) {
      if (track.urgency === URGENCY.none) track.page.staleAt = clock.uptimeMs;
      track.urgency = out.urgency;
      if (out.urgency === URGENCY.now) this.urgent.add(track);
    }
    out.urgency = URGENCY.none;
    this.registry.timers.set(track, clock.uptimeMs + TIMER_MS);
  }

  /** Has a track judged again, since what is known of its time on other gateways has changed from a time on. */
  review(track: Track, fromMs = Number.POSITIVE_INFINITY): void {
    this.registry.edit(track);
    if (track.heard && fromMs <= (track.processor.ts ?? Number.NEGATIVE_INFINITY)) return this.changedAt(track, fromMs);
    if (track.urgency > URGENCY.soon) track.urgency = URGENCY.soon;
    this.chores.add(track);
  }

  /** The input of a track or a group has changed at a time. */
  changedAt(owner: Track | Group, time: number): void {
    this.registry.edit(owner);
    owner.late = spanning(owner.late, { from: time, to: time });
    if (owner instanceof Group) this.outdate(owner);
    else if (this.hurried) this.chores.add(owner);
    else this.registry.timers.set(owner, this.parts.clock.uptimeMs + COALESCE_MS);
  }

  private outdate(group: Group): void {
    this.registry.edit(group);
    group.stale = true;
    group.seen = Math.min(group.seen, this.backTo);
    const at = mergeAt(group, this.registry.heard);
    if (!group.debounced) this.urgent.add(group);
    else if (this.hurried || at <= this.parts.clock.uptimeMs) this.chores.add(group);
    else this.registry.timers.set(group, at);
  }

  /** Something has come due: decides whether it needs work, and how soon. */
  private onTimer(owner: Track | Group): void {
    if (owner.removed) return;
    const { timers } = this.registry;
    const { uptimeMs } = this.parts.clock;
    if (owner instanceof Group) return this.outdate(owner);
    if (Number.isFinite(owner.earlyFrom)) this.onEarlyTimer(owner);
    if (owner.late) this.chores.add(owner);
    this.refresher.backfills.resume(owner);
    const deadlineAt = this.deadlineAt(owner);
    if (deadlineAt <= uptimeMs) {
      owner.urgency = URGENCY.now;
      this.urgent.add(owner);
      return;
    }
    const dueAt = publishAt(owner, this.registry.heard);
    if (dueAt <= uptimeMs) this.chores.add(owner);
    timers.set(owner, Math.min(deadlineAt, dueAt > uptimeMs ? dueAt : Number.POSITIVE_INFINITY));
  }

  /** The uptime at which the clock alone next changes what a track's rules find. */
  private deadlineAt(track: Track): number {
    return track.heard && !track.page.timerDecided
      ? track.processor.deadline(this.refresher.aheadOf(track)) - track.newest + track.heardAt
      : 0;
  }

  /** The timer that follows each reading mostly just sets a later one. A track is not loaded again for that. */
  private skipIdleTimer(track: Track): void {
    if (track.late || Number.isFinite(track.earlyFrom)) return;
    this.registry.timers.postpone(track, Math.min(this.deadlineAt(track), publishAt(track, this.registry.heard)));
  }

  /** An early reading is judged when its device's clock or the gateway's reaches it. */
  private onEarlyTimer(track: Track): void {
    const { uptimeMs, ceilingMs } = this.parts.clock;
    const nowMs = Math.max(track.clockAt(uptimeMs), Number.isFinite(ceilingMs) ? ceilingMs : 0);
    this.judgeEarly(track, nowMs);
    if (Number.isFinite(track.earlyFrom))
      this.registry.timers.set(track, uptimeMs + Math.min(EARLY_TIMER_MS, track.earlyFrom - nowMs));
  }

  /** Refreshes a track or a group, or begins its rewind. */
  refresh(owner: Track | Group): void {
    if (owner.removed) return;
    this.registry.edit(owner);
    if (owner instanceof Group) return this.advance(this.merge(owner, false));
    // An alarm from a live reading does not wait for the history behind it.
    const alarmed = owner.urgency === URGENCY.now;
    if (alarmed || !owner.late || owner.rewinding) this.refresher.refreshTrack(owner, false);
    if (!owner.late || owner.rewinding) return;
    if (alarmed && !this.hurried) this.registry.timers.set(owner, this.parts.clock.uptimeMs + COALESCE_MS);
    else this.advance(this.refresher.rewindTrack(owner, (time) => this.changedAt(owner, time)));
  }

  /** The same, but the part of a rule that is behind waits for that rule's turn. */
  private refreshOrQueue(owner: Track | Group): void {
    const { siteVersions, clock } = this.parts;
    if (owner instanceof Group) {
      const rule = siteVersions.current.rules.get(owner.rule)?.listedId ?? owner.rule;
      if (this.behind.merger.has(rule)) return this.catchUps.add(rule, owner, clock.uptimeMs);
    } else if (this.behind.detector.size > 0 && owner.heard && !owner.removed && !owner.late && !owner.rewinding) {
      this.registry.edit(owner);
      leaveBehind(this.parts, this.catchUps, owner);
    }
    this.refresh(owner);
  }

  private catchUpJob(owner: Track | Group, rule: string | undefined): Job | undefined {
    if (owner.rewinding || (owner instanceof Group && !owner.stale)) return undefined;
    this.registry.edit(owner);
    if (owner instanceof Group) return this.merge(owner, true);
    const lag = owner.lags?.find((each) => each.rule === rule);
    return lag && this.refresher.rewindTrack(owner, (time) => this.changedAt(owner, time), lag);
  }

  /** Merges a group unless it has to wait, and charges its rule for each slice. */
  private *merge(group: Group, isSliced: boolean): Job {
    const { siteVersions, gauges } = this.parts;
    const rule = siteVersions.current.rules.get(group.rule);
    if (rule?.merger?.members && this.passes.holds(group)) return;
    if (group.rewinding) return;
    const job = this.refresher.mergeGroup(group, isSliced);
    if (!gauges) return yield* job;
    for (;;) {
      const fromMs = gauges.now();
      const { done } = job.next();
      const nowMs = gauges.now();
      gauges.chargeRefresh("merger", rule?.listedId ?? group.rule, rule, nowMs - fromMs, nowMs);
      if (done) return;
      yield;
    }
  }

  private advance(job: Job): void {
    if (!job.next().done) this.rewinds.add(job);
  }
}
