import { URGENCY } from "../compile/rule.ts";
import type { EventRecord } from "../records.ts";
import { stepOtherReadings } from "./roaming/other-readings.ts";
import { SLOT_MS } from "./roaming/messages.ts";
import { HOUR_MS, MINUTE_MS } from "../time/duration.ts";
import type { Roaming } from "./roaming/roaming.ts";
import { BackfillQueue } from "./backfill-queue.ts";
import { CatchUp } from "./catch-up.ts";
import type { Lag } from "./lag.ts";
import { dropLagSnapshot } from "./snapshots.ts";
import { ViewTimer } from "./view-timer.ts";
import type { Job } from "./queues.ts";
import { GroupReplaySource, TrackReplaySource } from "./replay-sources.ts";
import type { Group } from "./group.ts";
import { GroupProcessor } from "./group-processor.ts";
import { type Collector, outlastsWait } from "./outputs.ts";
import type { EngineParts } from "./ports.ts";
import type { OutputRouter } from "./output-router.ts";
import { RefreshCollector } from "./refresh-collector.ts";
import type { Registry } from "./registry.ts";
import { Resender } from "./resender.ts";
import { type Rewound, rewind } from "./rewind.ts";
import type { Track } from "./track.ts";
import { TrackProcessor } from "./track-processor.ts";
import { spanning, type TimeRange } from "./keyed-state.ts";
import { attributesReadBy } from "./attribute-readers.ts";

/** How long after the start of the slot in which a device came here its state from elsewhere is waited for. */
const HANDOVER_MS = SLOT_MS + MINUTE_MS;
/** A group whose clock stands is not merged more often than this for its deadline. */
const STANDING_MS = 1000;

interface View {
  /** The time until the track's next deadline. */
  waitMs: number;
  timerDecided: boolean;
  elsewhere: boolean;
  /** Whether rules are held back for its state from another gateway. */
  waits?: boolean;
}

/** The rules whose backfill has not run yet. */
function unreadyRules({ backfills, late, rewinding }: Track): string[] {
  return backfills
    .filter(({ dueThroughMs, fromMs }) => dueThroughMs !== null || late?.from === fromMs || rewinding?.from === fromMs)
    .map(({ rule }) => rule);
}

/** Brings one track's or one group's outputs up to date with its input and its clock. */
export class Refresher {
  readonly backfills: BackfillQueue;
  private readonly parts: EngineParts;
  private readonly registry: Registry;
  private readonly router: OutputRouter;
  private readonly roaming: Roaming;
  private readonly outdate: (group: Group) => void;

  constructor(
    parts: EngineParts,
    registry: Registry,
    router: OutputRouter,
    roaming: Roaming,
    outdate: (group: Group) => void,
  ) {
    this.roaming = roaming;
    this.parts = parts;
    this.backfills = new BackfillQueue(parts.siteVersions);
    this.registry = registry;
    this.router = router;
    this.outdate = outdate;
  }

  /** How far the gateway's clock is ahead of a device's, if any rule cares. A device's clock stands while the gateway is down. */
  aheadOf(track: Track): number {
    const { siteVersions, clock } = this.parts;
    if (!siteVersions.current.calendarKinds.has(track.kind)) return 0;
    return Math.max(0, Math.floor(clock.floorMs) - track.clockAt(clock.uptimeMs));
  }

  refreshTrack(track: Track, corrected: boolean): void {
    const { siteVersions, clock, gauges } = this.parts;
    const out = this.collector();
    const timer = gauges && new ViewTimer(gauges, out);
    if (track.refreshedIn !== siteVersions.current.version) this.backfills.follow(track);
    out.recall(track.page);
    const { waitMs, timerDecided, elsewhere, waits = false } = this.view(track, out, timer);
    this.router.emitProvisional(track, out, corrected);
    track.slowOutputs = timer?.charge(track);
    track.urgency = URGENCY.none;
    track.refreshedIn = siteVersions.current.version;
    track.page.timerDecided = timerDecided || elsewhere;
    track.elsewhere = elsewhere;
    track.awaitsHandover = waits;
    this.registry.timers.set(track, clock.uptimeMs + waitMs);
    if (track.newest < track.wakeAt) return;
    track.wakeAt = Number.POSITIVE_INFINITY;
    for (const group of track.watchers) {
      if (group.waitsFor(track, siteVersions.current)) continue;
      if (group.deadline <= track.newest) this.outdate(group);
      else track.wakeAt = Math.min(track.wakeAt, group.deadline);
    }
  }

  /** The times at which rules that go by the calendar have raised events since a track's newest reading. */
  raisedByCalendar(track: Track): number[] {
    const { rules } = this.parts.siteVersions.current;
    const out = this.collector();
    this.view(track, out);
    return out
      .take()
      .flatMap((output) =>
        output.type === "record" && output.stream === "events" ? (output.record as EventRecord) : [],
      )
      .filter(({ rule }) => rules.get(rule)?.byCalendar)
      .map(({ raised }) => Date.parse(raised))
      .filter((raisedMs) => !track.heard || raisedMs > track.newest);
  }

  /** Emits what is live in a track now, and changes nothing. */
  private view(track: Track, out: Collector, timer?: ViewTimer): View {
    const { siteVersions, clock } = this.parts;
    const now = track.clockAt(clock.uptimeMs);
    const processor = track.heard ? this.followElsewhere(track, now, out) : this.awaitingProcessor(track, out);
    if (!processor) return { waitMs: Number.POSITIVE_INFINITY, timerDecided: false, elsewhere: true };
    const version = track.versions.at(-1)?.[1] ?? siteVersions.current.version;
    const edited = version !== siteVersions.current.version;
    const editedAt = edited ? track.clockAt(siteVersions.at(version + 1).uptimeMs) : 0;
    const aheadMs = this.aheadOf(track);
    const elsewhere = track.heard && processor !== track.processor;
    // What a device has done on the gateway that it has just left may have met a deadline.
    const arrivedMs = track.heard ? track.itinerary?.arrivedWithoutState : undefined;
    const readyMs = arrivedMs === undefined ? now : arrivedMs + HANDOVER_MS;
    const waits = readyMs > now || (track.awaitsHandover && (track.late ?? track.rewinding) !== null);
    const unready = unreadyRules(track);
    for (const { id, byCalendar, backfill } of waits ? siteVersions.current.site.rules : [])
      if (byCalendar && backfill) unready.push(id);
    const deadline = processor.view(Math.max(now, processor.ts ?? now), editedAt, out, { aheadMs, unready, timer });
    return {
      waitMs: (readyMs > now ? Math.min(deadline, readyMs) : deadline) - now,
      timerDecided: edited || waits || processor.deadline(aheadMs) <= now,
      elsewhere,
      waits,
    };
  }

  /** A track's processor, or a copy that has taken what other gateways have heard since. Undefined while it is away. */
  private followElsewhere(track: Track, now: number, out: Collector): TrackProcessor | undefined {
    const { siteVersions, clock } = this.parts;
    const { itinerary, newest } = track;
    if (!itinerary) return track.processor;
    // What is dated far ahead is no sign that the device is elsewhere now.
    const throughMs = Math.max(now, clock.ceilingMs) + HOUR_MS;
    if (!itinerary.isElsewhereIn(newest, throughMs)) return track.processor;
    const absence = itinerary.absenceIn(newest, throughMs);
    const processor = new TrackProcessor(track, siteVersions, track.processor.save());
    stepOtherReadings(track, processor, absence?.fromMs ?? throughMs, siteVersions, out);
    if (!absence) return processor;
    processor.leave(absence.fromMs, out);
    return undefined;
  }

  /** The uptime from which a group goes by the gateway's clock, since one of its devices has been silent for long. */
  private calendarFrom({ rule, clockSources }: Group): number {
    const { byCalendar, calendarAfterMs = 0 } = this.parts.siteVersions.current.rules.get(rule) ?? {};
    if (!byCalendar) return Number.POSITIVE_INFINITY;
    return Math.min(...clockSources.map(({ heardAt }) => heardAt)) + calendarAfterMs;
  }

  private clockOf(group: Group): number {
    const { clock, siteVersions } = this.parts;
    const own = group.clock(clock, siteVersions.current);
    if (clock.uptimeMs < this.calendarFrom(group) || this.waitsForParts(group)) return own;
    return Math.max(own, Math.floor(clock.floorMs));
  }

  private waitsForParts(group: Group): boolean {
    return group.clockSources.some((track) => group.waitsFor(track, this.parts.siteVersions.current));
  }

  /** A listed device sends its first reading. The empty rows that it has had until then stay. */
  endWait(track: Track, firstMs: number): void {
    const out = this.collector();
    this.awaitingProcessor(track, out).view(firstMs, 0, out);
    this.router.emitForGood(track, out.take().filter(outlastsWait));
  }

  /** `again` is told the time from which the track has changed once more meanwhile. With `lag`, its rule catches up some way. */
  *rewindTrack(track: Track, again: (time: number) => void, lag?: Lag): Job {
    const { siteVersions, history, seriesStore, engineOutput } = this.parts;
    const isCorrection = track.late !== null;
    const late = spanning(track.late, lag ? { from: lag.fromMs, to: lag.fromMs } : null) as TimeRange;
    // An event that has ended here when the device left may have gone on after it came back.
    const range = (track.rewinding = track.itinerary ? { ...late, to: Number.MAX_SAFE_INTEGER } : late);
    track.late = null;
    track.unsure ||= isCorrection && track.itinerary !== null;
    const resender = engineOutput.reading && new Resender(track, this.parts, range.from);
    const source = new TrackReplaySource(track, siteVersions, history, this.collector(), resender);
    source.catchUp = lag && new CatchUp(lag);
    const rewound = yield* rewind(track, range, source, seriesStore);
    this.registry.edit(track);
    this.router.replace(track, rewound, true);
    source.processor.catchingUp = undefined;
    if (rewound.end) {
      track.processor = source.processor;
      track.page.sinceSnapshot = rewound.end.weight;
    }
    track.rewinding = null;
    if (source.catchUp) this.moveLag(track, source.catchUp, rewound);
    const meanwhile = track.late as TimeRange | null;
    if (!meanwhile) track.unsent = undefined;
    this.refreshTrack(track, true);
    this.roaming.rewound(track, range.from);
    if (meanwhile) again(meanwhile.from);
  }

  private moveLag(track: Track, catchUp: CatchUp, rewound: Rewound): void {
    const { siteVersions, clock } = this.parts;
    const waited = [...track.watchers].filter((group) => group.waitsFor(track, siteVersions.current));
    track.lags = catchUp.lagsAfter(track, rewound);
    dropLagSnapshot(this.parts, track, catchUp.lag.fromMs);
    // Their clock moves on, even if none of their parts has changed.
    for (const group of waited) {
      track.wakeAt = Math.min(track.wakeAt, group.deadline);
      const dueAt = clock.uptimeMs + group.deadline - track.clockAt(clock.uptimeMs);
      if (dueAt >= group.dueAt) continue;
      this.registry.edit(group);
      this.registry.timers.set(group, dueAt);
    }
  }

  /** With `isSliced` it pauses by time too. Otherwise an alarm could come to wait behind all other rewinds. */
  *mergeGroup(group: Group, isSliced: boolean): Job {
    const { siteVersions, seriesStore, clock } = this.parts;
    const { late: range, corrected } = group;
    group.corrected = false;
    if (range) {
      group.rewinding = range;
      group.late = null;
      const source = new GroupReplaySource(
        group,
        siteVersions,
        seriesStore,
        this.collector(group),
        this.clockOf(group),
      );
      source.isSliced = isSliced;
      const rewound = yield* rewind(group, range, source, seriesStore);
      this.registry.edit(group);
      this.router.replace(group, rewound, corrected);
      source.keep(rewound);
      group.rewinding = null;
    }
    const out = this.collector(group);
    const now = this.clockOf(group);
    const processor = group.parsed?.processor.copy() ?? new GroupProcessor(group, siteVersions, group.state);
    out.recall(group.parsed);
    if (processor.lapsed(out)) out.raisesUntil = now - (clock.uptimeMs - siteVersions.current.uptimeMs);
    group.deadline = processor.view(now, out);
    this.router.emitProvisional(group, out, corrected);
    group.stale = false;
    group.freshAt = clock.uptimeMs;
    this.registry.watch(group);
    // A deadline that has passed with no effect waits for a reading, not for the clock.
    if (group.deadline > now) {
      const dueAt = (timeMs: number): number => clock.uptimeMs + group.deadline - timeMs;
      const byCalendar = Math.max(this.calendarFrom(group), dueAt(Math.floor(clock.floorMs)));
      const at = Math.min(dueAt(group.runningClock(clock, siteVersions.current)), byCalendar);
      this.registry.timers.set(group, this.waitsForParts(group) ? Math.max(at, clock.uptimeMs + STANDING_MS) : at);
    }
    if (group.late) this.outdate(group);
  }

  /** The rules of a listed device that has never reported. There are none once it has, under any kind. */
  private awaitingProcessor(track: Track, out: Collector): TrackProcessor {
    const { siteVersions, attributes } = this.parts;
    const processor = new TrackProcessor(track, siteVersions);
    const listed = siteVersions.current.awaitedKinds(attributes, track.device).includes(track.kind);
    const isHeard = this.registry.tracksOf(track.device).some(({ heard }) => heard);
    if (listed && !isHeard && !this.roaming.isHeardElsewhere(track.device)) processor.await(track.newest, out);
    return processor;
  }

  private collector(group?: Group): RefreshCollector {
    const { siteVersions, attributes, seriesStore, engineOutput, gauges } = this.parts;
    const read = group ? attributesReadBy(group.name, attributes, seriesStore) : attributes;
    return new RefreshCollector(siteVersions.current, read, engineOutput.sharing, gauges);
  }
}
