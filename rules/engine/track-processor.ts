import type { DriverAssignments } from "../enrich/driver.ts";
import { enrich, type KindTerms, NO_KIND } from "../enrich/enrich.ts";
import { startPace } from "../enrich/pace.ts";
import type { Memory, Place, Sample } from "../enrich/sample.ts";
import { eraseFromEnrichment } from "../erasure/enrichment.ts";
import type { Subject } from "../erasure/subject.ts";
import type { Reading } from "../reading.ts";
import type { Attrs } from "../records.ts";
import { type Attributes, NO_ROWS, rowAt } from "../site/attrs.ts";
import { DAY_MS } from "../time/duration.ts";
import type { Detector, Rule } from "../compile/rule.ts";
import { migrated } from "../compile/rule-state.ts";
import { type Backfill, emitBackfills, stepBackfills } from "./backfill.ts";
import { BEHIND, BEHIND_TEXT, type Lag } from "./lag.ts";
import { goesOnAs, SiteChange } from "./site-change.ts";
import type { Collector, Custody } from "./outputs.ts";
import {
  enrichmentFrom,
  type Handover,
  handoverOf,
  isHandedOver,
  ruleStateFrom,
  stateKeyOf,
} from "./roaming/handover.ts";
import type { Absence, Itinerary } from "./roaming/itinerary.ts";
import { type DetectingRule, isPlanOf, type Plan, type SiteVersion, type SiteVersions } from "./site-version.ts";
import { loadTrackState, saveTrackState, startTrackState, type TrackState } from "./track-state.ts";
import type { ViewTimer } from "./view-timer.ts";

const NO_PLAN: Plan = { rules: [], memos: [] };
const NEVER_MS = Number.MIN_SAFE_INTEGER;
/** A longer gap between two readings is a clock that has been set, as from 1970. No episode or sum spans it. */
const CLOCK_SET_MS = 3 * 365 * DAY_MS;

/** Sees a sample as the rules that cover its device have just seen it. */
export type Inspect = (sample: Sample, rules: readonly Rule[]) => void;

export interface TrackIdentity {
  kind: string;
  device: string;
  assignments: DriverAssignments;
  attributes: Attributes;
  readonly backfills?: readonly Backfill[];
  readonly itinerary?: Itinerary | null;
  readonly lags?: readonly Lag[] | undefined;
}

/** How the rules are looked at while time passes. */
export interface Outlook {
  /** How far the gateway's clock is ahead of the device's. Rules that go by the calendar add it. */
  aheadMs: number;
  /** The ids of rules that are still reading the past, and must raise nothing until they have. */
  unready?: readonly string[];
  timer?: ViewTimer | undefined;
}

const ON_TIME: Outlook = { aheadMs: 0 };

function copyOf<T>(state: T): T {
  return JSON.parse(JSON.stringify(state)) as T;
}

/** The first stage for one device: a reading's whole way through enrichment and rules. Readings come in order. */
export class TrackProcessor implements Custody {
  awaited = false;
  /** The listed id of a rule that runs although the track has a lag for it. */
  catchingUp: string | undefined = undefined;
  private readonly track: TrackIdentity;
  private readonly siteVersions: SiteVersions;
  private readonly state: TrackState;
  private siteVersion: SiteVersion | undefined = undefined;
  private plan = NO_PLAN;
  private cells: Memory[] = [];
  private attrs: Attrs = {};
  private attrsUntilMs = 0;
  /** The rows that `attrs` is from, and the revision of all attributes at which those were last seen to be current. */
  private rows = NO_ROWS;
  private revision = -1;
  private kind: KindTerms = NO_KIND;

  /** `saved` is what `save` gave, or a copy of what `saved` gave. */
  constructor(track: TrackIdentity, siteVersions: SiteVersions, saved?: string | TrackState) {
    this.track = track;
    this.siteVersions = siteVersions;
    const { state, rules } = saved ? loadTrackState(saved, siteVersions) : { state: startTrackState(), rules: [] };
    this.state = state;
    if (state.ts !== null) this.bind(siteVersions.at(state.version), state.ts, rules);
  }

  save(): string {
    return JSON.stringify(this.saved());
  }

  /** The same as plain JSON values, which the next step changes. */
  saved(): TrackState {
    return saveTrackState(this.state, this.plan.rules);
  }

  /** The time of its last reading. */
  get ts(): number | null {
    return this.state.ts;
  }

  /** What a step makes final belongs to the gateway that had the reading before, which always gets the next. */
  heldAt(): number | null | undefined {
    const { foreign, ts } = this.state;
    return foreign ? null : ts === null ? undefined : this.track.itinerary?.lastBorder(ts);
  }

  /** Its state for another gateway. It shares its members with this one. */
  handover(): Handover | null {
    const { state } = this;
    return state.ts === null ? null : handoverOf(state.ts, state, this.plan.rules);
  }

  /** Ends what is open when the device goes to other gateways, and leaves the state as it is. */
  leave(atMs: number, out: Collector): void {
    out.siteVersion = this.siteVersion ?? this.siteVersions.current;
    out.custody = this;
    for (const [index, { listedId, detector, merger }] of this.plan.rules.entries()) {
      const own = copyOf(this.state.rules[index]);
      if (own === BEHIND) continue;
      try {
        if (detector.deadline(own) < atMs) detector.expire(own, atMs - 1, out);
        if (merger?.roaming) detector.emitProvisional(own, out);
        else detector.finish(own, atMs, out);
      } catch (error) {
        out.failed(listedId, error);
      }
    }
  }

  /** A copy with nothing of a driver. */
  without(driver: Subject): TrackProcessor {
    const processor = new TrackProcessor(this.track, this.siteVersions, this.save());
    const { state, plan } = processor;
    eraseFromEnrichment(state, driver);
    for (const own of state.backfills ?? []) {
      const rule = this.siteVersions.at(own.version).rules.get(own.rule);
      if (rule?.detector && !rule.merger && own.stateVersion === rule.stateVersion)
        own.state = rule.detector.eraseDriver(own.state, driver) ?? own.state;
    }
    // A backfill that is taken out starts again at the next reading.
    state.backfills &&= state.backfills.filter((backfill) => !driver.mayBeIn(JSON.stringify(backfill)));
    const last = state.ts === null ? null : { ts: state.ts, place: processor.place(), speed: 0 };
    state.rules = plan.rules.map(({ detector }, index) => {
      const own = state.rules[index];
      return own === BEHIND ? own : (detector.eraseDriver(own, driver) ?? detector.start(this.track.device, last));
    });
    return processor;
  }

  place(): Place {
    const fix = this.state.motion?.good;
    return { driver: this.state.driver?.name ?? null, lat: fix?.lat ?? null, lon: fix?.lon ?? null };
  }

  /** Whether it knows something that later readings need and will not tell again. */
  get hasLastingState(): boolean {
    const { held = {}, rules } = this.state;
    if (Object.values(held).some((value) => value !== null)) return true;
    if (rules.includes(BEHIND)) return true;
    if (this.plan.rules.some(({ detector }, index) => detector.isLasting?.(rules[index]))) return true;
    // A rule that was added while the device slept has its state among the backfills.
    return (this.state.backfills ?? []).some(({ rule: id }) => {
      const rule = this.siteVersions.current.rules.get(id);
      const own = rule && this.backfilledState(rule);
      return own !== undefined && rule?.detector?.isLasting?.(own);
    });
  }

  /**
   * The time from which the readings must be run again for attributes that have changed at `changedMs`, if that is
   * earlier. With `isSure` false, the state may be about to be replaced, and is not relied on.
   */
  lacksFrom(changedMs: number, isSure: boolean): number {
    const { attributes, device, kind } = this.track;
    const { current } = this.siteVersions;
    let fromMs = changedMs;
    for (const rule of current.calendarKinds.has(kind) ? current.site.rules : []) {
      if (rule.kind !== kind || !rule.detector?.lacksFrom) continue;
      const own = isSure ? this.state.rules[this.plan.rules.findIndex((each) => goesOnAs(each, rule))] : undefined;
      fromMs = Math.min(
        fromMs,
        rule.detector.lacksFrom(own === BEHIND ? undefined : own, attributes.rowsOf(device), changedMs),
      );
    }
    return fromMs;
  }

  /** As last reported. */
  movement(): { speed: number | null; heading: number | null } {
    return { speed: this.state.motion?.speed ?? null, heading: this.state.motion?.heading ?? null };
  }

  /** The rules that cover the device at its next reading. */
  rulesAt(siteVersion: SiteVersion, ts: number): readonly Rule[] {
    const { attributes, kind, device } = this.track;
    if (siteVersion === this.siteVersion && this.attrsHoldAt(ts)) return this.plan.rules;
    return siteVersion.planFor(kind, device, rowAt(attributes.rowsOf(device), ts).attrs).rules;
  }

  /** Drops the state of a rule that falls behind, and whose open outputs the caller has made final. */
  dropState(listedId: string): void {
    for (const [index, rule] of this.plan.rules.entries())
      if (rule.listedId === listedId) this.state.rules[index] = BEHIND;
  }

  step(reading: Reading, siteVersion: SiteVersion, out: Collector, inspect?: Inspect): Sample {
    const { state } = this;
    const { ts } = reading;
    const absence = this.track.itinerary?.absenceIn(state.ts ?? NEVER_MS, ts);
    out.custody = this;
    if (absence) this.comeBack(absence, siteVersion, ts, out);
    if (ts - (state.ts ?? ts) > CLOCK_SET_MS) this.startAfresh(out);
    if (siteVersion !== this.siteVersion || !this.attrsHoldAt(ts)) this.change(siteVersion, ts, out);
    out.siteVersion = siteVersion;
    const sample = enrich(state, reading, this.attrs, this.kind, this.track, out.outputs);
    const { rules, memos } = this.plan;
    const { lags } = this.track;
    let timedFrom = out.gauges?.sample();
    for (let index = 0; index < rules.length; index++) {
      const rule = rules[index] as DetectingRule;
      const { listedId, detector } = rule;
      const own = state.rules[index];
      if (typeof own === "string" && own === BEHIND) continue;
      const fallsBehind = lags !== undefined && this.fallsBehind(lags, listedId, ts);
      if (fallsBehind) state.rules[index] = BEHIND;
      try {
        if (detector.deadline(own) < ts) detector.expire(own, ts - 1, out);
        if (fallsBehind) detector.emitProvisional(own, out);
        else detector.step(own, sample, out);
      } catch (error) {
        out.failed(listedId, error);
      }
      if (timedFrom !== undefined) timedFrom = out.gauges?.chargeStep(rule, timedFrom);
    }
    if (state.backfills || siteVersion !== this.siteVersions.current)
      state.backfills = stepBackfills(
        this.track.backfills ?? [],
        state.backfills ?? [],
        sample,
        this.siteVersions,
        out,
      );
    inspect?.(sample, rules);
    this.remember(memos, sample);
    state.ts = ts;
    if (reading.foreign || state.foreign) state.foreign = reading.foreign;
    return sample;
  }

  /** A step that leaves the rules out, after which the run is good for nothing else. */
  enrichOnly(reading: Reading, siteVersion: SiteVersion): Sample {
    const { ts } = reading;
    if (ts - (this.state.ts ?? ts) > CLOCK_SET_MS) this.forgetPast();
    if (siteVersion !== this.siteVersion || !this.attrsHoldAt(ts)) this.bind(siteVersion, ts);
    const sample = enrich(this.state, reading, this.attrs, this.kind, this.track, []);
    this.state.ts = ts;
    return sample;
  }

  /** On the device's clock. */
  deadline(aheadMs = 0): number {
    return this.plan.rules.reduce(
      (next, rule, index) => Math.min(next, this.dueAt(rule, this.state.rules[index], aheadMs)),
      this.nextAttrsAfter(this.state.ts ?? Number.POSITIVE_INFINITY) - aheadMs,
    );
  }

  /**
   * Emits what is live when the device's clock shows a time, and leaves the state as it is. `editedAt` is what that
   * clock showed when the site last changed. Returns the next deadline.
   */
  view(clock: number, editedAt: number, out: Collector, outlook = ON_TIME): number {
    const { current } = this.siteVersions;
    const { aheadMs } = outlook;
    out.custody = this;
    const next = Math.min(this.nextAttrsAfter(clock), this.nextAttrsAfter(clock + aheadMs) - aheadMs);
    const isEdited = this.siteVersion !== undefined && this.siteVersion.version !== current.version;
    if (!isEdited && this.planHoldsAt(clock)) return Math.min(next, this.viewAsItWas(clock, out, outlook));
    const edited = new TrackProcessor(this.track, this.siteVersions, this.save());
    edited.awaited = this.awaited;
    edited.change(current, isEdited ? Math.max(editedAt, this.state.ts ?? editedAt) : clock, out, clock);
    return Math.min(next, edited.viewAsItWas(clock, out, outlook));
  }

  /** The same under the rules of the last reading, whatever has been edited since. */
  viewAsItWas(clock: number, out: Collector, { aheadMs, unready, timer } = ON_TIME): number {
    out.siteVersion = this.siteVersion ?? this.siteVersions.current;
    if (this.state.backfills) emitBackfills(this.state.backfills, this.siteVersions, out);
    let next = Number.POSITIVE_INFINITY;
    timer?.mark();
    for (const [index, rule] of this.plan.rules.entries()) {
      const { id, listedId, detector, merger } = rule;
      if ((!merger && unready?.includes(id)) || this.state.rules[index] === BEHIND) continue;
      const shiftMs = clock >= this.calendarFrom(rule) ? aheadMs : 0;
      try {
        const own = this.expired(detector, index, clock + shiftMs, out);
        detector.emitProvisional(own, out);
        next = Math.min(next, this.dueAt(rule, own, aheadMs));
      } catch (error) {
        out.failed(listedId, error);
      }
      timer?.mark(rule);
    }
    return next;
  }

  /** Starts the rules for a listed device that has never reported, as if it had last been heard at a time. */
  await(sinceMs: number, out: Collector): void {
    this.state.ts = sinceMs;
    this.awaited = true;
    this.change(this.siteVersions.current, sinceMs, out);
  }

  /** What one rule is doing at a time; undefined if it does not cover the device. */
  describe(ruleId: string, clock: number, out: Collector): string[] | undefined {
    const index = this.plan.rules.findIndex(({ id }) => id === ruleId);
    const detector = this.plan.rules[index]?.detector;
    if (!detector && this.state.backfills?.some(({ rule }) => rule === ruleId)) {
      const rule = this.siteVersions.current.rules.get(ruleId);
      const own = rule && this.backfilledState(rule);
      if (!own || !rule.detector) return [];
      rule.detector.expire(own, clock, out);
      return rule.detector.describe(own);
    }
    if (this.state.rules[index] === BEHIND) return [BEHIND_TEXT];
    return detector?.describe(this.expired(detector, index, clock, out));
  }

  private fallsBehind(lags: readonly Lag[], listedId: string, ts: number): boolean {
    return listedId !== this.catchingUp && lags.some(({ rule, fromMs }) => rule === listedId && fromMs <= ts);
  }

  /** From when, on the device's clock, a rule goes by the gateway's. */
  private calendarFrom({ byCalendar, calendarAfterMs = 0 }: Rule): number {
    return byCalendar ? (this.state.ts ?? NEVER_MS) + calendarAfterMs : Number.POSITIVE_INFINITY;
  }

  /** A rule's next deadline on the device's clock. */
  private dueAt(rule: DetectingRule, own: unknown, aheadMs: number): number {
    if (own === BEHIND) return Number.POSITIVE_INFINITY;
    const deadline = rule.detector.deadline(own);
    return aheadMs === 0 ? deadline : Math.min(deadline, Math.max(deadline - aheadMs, this.calendarFrom(rule)));
  }

  /** Goes on from the state that another gateway has sent. Without it, the time away is neither distance nor silence. */
  private comeBack(absence: Absence, siteVersion: SiteVersion, ts: number, out: Collector): void {
    const { state, track } = this;
    this.leave(absence.fromMs, out);
    const lasting = new Map(
      this.plan.rules.flatMap((rule, index) =>
        state.rules[index] !== BEHIND && rule.detector.isLasting?.(state.rules[index])
          ? [[stateKeyOf(rule), state.rules[index]] as const]
          : [],
      ),
    );
    const sent = track.itinerary?.stateAfter(absence);
    const enrichment = sent && enrichmentFrom(sent);
    const handover = enrichment && sent;
    this.forgetPast();
    if (handover) Object.assign(state, { held: undefined, ...enrichment, ts: handover.ts });
    else state.driver = absence.driver === null ? null : { name: absence.driver, namedAt: ts - 1, named: false };
    state.foreign = handover && true;
    this.bind(siteVersion, handover?.ts ?? ts);
    const last = { ts: absence.untilMs, place: this.place(), speed: 0 };
    state.rules = this.plan.rules.map((rule) => {
      if (!isHandedOver(rule)) return rule.detector.start(track.device, last);
      const own = (handover && ruleStateFrom(handover, rule)) ?? lasting.get(stateKeyOf(rule));
      return own ?? rule.detector.start(track.device, null);
    });
  }

  /** Ends every episode at the last reading, and goes on as a new device with the same driver. */
  private startAfresh(out: Collector): void {
    const { state } = this;
    if (this.siteVersion) out.siteVersion = this.siteVersion;
    for (const [index, { listedId, detector }] of this.plan.rules.entries()) {
      try {
        if (state.rules[index] !== BEHIND) detector.finish(state.rules[index], state.ts as number, out);
      } catch (error) {
        out.failed(listedId, error);
      }
    }
    this.forgetPast();
  }

  private forgetPast(): void {
    Object.assign(this.state, {
      ts: null,
      motion: null,
      fuel: null,
      energy: null,
      power: null,
      memories: {},
      pace: startPace(),
      rules: [],
    });
    this.plan = NO_PLAN;
    this.siteVersion = undefined;
  }

  private expired(detector: Detector, index: number, clock: number, out: Collector): unknown {
    const own = this.state.rules[index];
    if (!detector.followsAttributes && detector.deadline(own) > clock) return own;
    const copy = copyOf(own);
    detector.expire(copy, clock, out);
    return copy;
  }

  private remember(memos: Plan["memos"], sample: Sample): void {
    for (let index = 0; index < memos.length; index++) {
      // While a truck runs without a fix, `prev(speed)` stays what it was, so that reports count its driving.
      if (sample.runsBlind && memos[index]?.name === ".speed" && sample.memories[".speed"]?.value)
        (this.cells[index] as Memory).ts = sample.ts;
      const value = memos[index]?.read(sample);
      if (value === undefined || (typeof value === "number" && !Number.isFinite(value))) continue;
      const cell = this.cells[index] as Memory;
      cell.value = value;
      cell.ts = sample.ts;
    }
  }

  /** Whether `attrs` is still right for a time that is not before the last reading. */
  private attrsHoldAt(ts: number): boolean {
    const { attributes, device } = this.track;
    if (attributes.revision !== this.revision) {
      if (attributes.rowsOf(device) !== this.rows) return false;
      this.revision = attributes.revision;
    }
    return ts < this.attrsUntilMs;
  }

  private nextAttrsAfter(ts: number): number {
    const { attributes, device } = this.track;
    return this.attrsHoldAt(ts) ? this.attrsUntilMs : rowAt(attributes.rowsOf(device), ts).untilMs;
  }

  private planHoldsAt(ts: number): boolean {
    const { attributes, kind, device } = this.track;
    if (!this.siteVersion || this.attrsHoldAt(ts)) return true;
    return this.siteVersion.planFor(kind, device, rowAt(attributes.rowsOf(device), ts).attrs) === this.plan;
  }

  /** When a rule stops: at `ts` if an edit of the site ends it, and else when the attributes took the device out of it. */
  private endOf(rule: DetectingRule, hasHeir: boolean, ts: number, attrsMs: number): number {
    const { rows, state, track } = this;
    if (rule.covers(track.device, this.attrs)) return ts;
    const covered = rows.findLastIndex(({ fromMs, attrs }) => fromMs <= attrsMs && rule.covers(track.device, attrs));
    const endMs = Math.max(state.ts ?? ts, Math.min(attrsMs, rows[covered + 1]?.fromMs ?? attrsMs));
    return hasHeir ? endMs : Math.min(ts, endMs);
  }

  /** `savedRules` are those of a saved state. If attributes have changed since, they stay until the next reading. */
  private bind(siteVersion: SiteVersion, ts: number, savedRules?: readonly DetectingRule[]): void {
    const { kind, device, attributes } = this.track;
    this.rows = attributes.rowsOf(device);
    this.revision = attributes.revision;
    const { attrs, untilMs } = rowAt(this.rows, ts);
    this.siteVersion = siteVersion;
    this.attrs = attrs;
    this.attrsUntilMs = untilMs;
    this.kind = siteVersion.site.kinds.get(kind) ?? NO_KIND;
    this.plan = siteVersion.planFor(kind, device, attrs);
    if (savedRules && !isPlanOf(this.plan, savedRules)) {
      this.plan = siteVersion.planOf(savedRules);
      this.attrsUntilMs = NEVER_MS;
    }
    const before = this.state.memories;
    this.state.version = siteVersion.version;
    this.state.memories = {};
    this.cells = this.plan.memos.map(
      ({ name }) => (this.state.memories[name] = before[name] ?? { value: null, ts: NEVER_MS }),
    );
  }

  /** Moves to another version of the site, or to new attributes. Rules that detect the same keep their state. */
  private change(siteVersion: SiteVersion, ts: number, out: Collector, attrsMs = ts): void {
    const { state, plan: before } = this;
    const edited = siteVersion !== (this.siteVersion ?? siteVersion);
    const change = SiteChange.between(this.siteVersion ?? siteVersion, siteVersion);
    if (this.siteVersion) out.siteVersion = this.siteVersion;
    this.bind(siteVersion, attrsMs);
    const digests = new Set(this.plan.rules.map(({ digest }) => digest));
    const kept = new Map<string, unknown>();
    for (const [index, rule] of before.rules.entries()) {
      const { listedId, detector } = rule;
      const own = state.rules[index];
      const heir = change.heirOf(rule);
      if (heir && digests.has(heir.digest)) {
        if (own !== BEHIND) detector.followFences?.(own, change.fences);
        kept.set(heir.digest, own);
        continue;
      }
      if (own === BEHIND) continue;
      try {
        const endMs = this.endOf(rule, heir !== undefined, ts, attrsMs);
        if (detector.deadline(own) < endMs) detector.expire(own, endMs - 1, out);
        detector.finish(own, endMs, out);
      } catch (error) {
        out.failed(listedId, error);
      }
    }
    const last =
      state.ts === null
        ? null
        : { ts: state.ts, place: this.place(), speed: state.motion?.speed ?? 0, awaited: this.awaited, edited };
    state.rules = this.plan.rules.map(
      (rule) => kept.get(rule.digest) ?? this.backfilledState(rule) ?? rule.detector.start(this.track.device, last),
    );
  }

  /** What a rule with no groups has made of the readings from before it came into force. */
  private backfilledState(rule: Rule): unknown {
    const own = this.state.backfills?.findLast(({ version, rule: id }) =>
      goesOnAs(this.siteVersions.at(version).rules.get(id), rule),
    );
    return own && copyOf(migrated(rule, "detector", own.stateVersion, own.state));
  }
}
