import { addValue, emptyTally, mergeTally } from "../../aggregates/tally.ts";
import { type Accrual, accrualsOf, accruedSince } from "../../enrich/accrual.ts";
import { atSpeed, drivenSpan } from "../../enrich/hindsight.ts";
import { MOVING_KMH, type Sample } from "../../enrich/sample.ts";
import { figureWithout, isIdFigure, isOwnKey } from "../../erasure/figures.ts";
import type { Scalar, Tally } from "../../records.ts";
import type { Span } from "../../time/panes.ts";
import { readingGatherer } from "../../compile/measures.ts";
import { type Detector, type Emitter, URGENCY } from "../../compile/rule.ts";
import { type Mark, sliceAt, tickAt } from "./marks.ts";
import {
  emitPart,
  type Share,
  sharePart,
  talliesBy,
  type WindowMeasure,
  type WindowPart,
  type WindowTerms,
} from "./parts.ts";
import { keepGroups, type RecentGroups, useGroup } from "./recent-groups.ts";
import { accruingIn, slicesOf } from "./sharing.ts";
import { totalsWithout } from "./totals.ts";

/** Up to so many groups in a pane are simply emitted again at each refresh. */
const FEW_GROUPS = 16;

export interface PaneState {
  device: string;
  /** When this version of the rule came to the device, if in mid-pane: an earlier version has a part there too. */
  joined: number | null;
  pane: Span | null;
  /** By the group's values as JSON. */
  groups: Record<string, Tally[]>;
  /** The last sample that gave earlier panes parts of their own, and how many with the same `ts` did so before it. */
  shared?: [ts: number, nth: number];
  /** Only for a rule that raises early. `groups` then holds one slice of the pane, and `earlier` the slices before it. */
  slice?: { span: Span; marks: Record<string, Mark[]>; earlier: Record<string, Tally[]> };
  /** Only in a pane with many groups. */
  recent?: RecentGroups;
}

function keysOf({ recent, slice, groups }: PaneState): string[] {
  return recent?.keys ?? Object.keys(slice ? { ...slice.earlier, ...groups } : groups);
}

/** The first stage of a window on readings: gathers one device's present pane. */
export function paneDetector(terms: WindowTerms): Detector<PaneState> {
  const { compiler, panes, grouping, graceMs } = terms;
  const measures = terms.measures.filter(({ fromEvents }) => !fromEvents);
  const gathers = measures.map((measure) => readingGatherer(compiler, measure, measure.perDevice));
  const filter = compiler.rule.spec.from === "events" ? undefined : compiler.readingFilter("own");
  const groupOf = grouping.reader<Sample>((at, tree) => compiler.onReadings(at, "own", tree));
  const { byDevice } = grouping;
  /** For each sum of what builds up between readings: the value that it goes by. */
  const accruing = measures.map(({ fn, perDevice, valuesAt }) =>
    (perDevice ?? fn) === "sum" ? valuesAt.map((at) => accruingIn(compiler.tree(at))).find(Boolean) : undefined,
  );
  const accrues = accruing.some(Boolean);
  const watches = measures.map((measure) => terms.watched.includes(measure));
  const isSliced = terms.watched.length > 0;
  const noTallies = (): Tally[] => measures.map(emptyTally);
  const keyOf = (sample: Sample): string => (byDevice ? "own" : JSON.stringify(groupOf(sample)));
  const groupNamed = (device: string, key: string): Scalar[] => (byDevice ? [device] : (JSON.parse(key) as Scalar[]));

  /** Whether some of what a sample adds to a measure built up before a time. */
  function reachesBack(sample: Sample, index: number, startMs: number): boolean {
    const name = accruing[index];
    return name !== undefined && accruedSince(sample, name) < startMs;
  }

  function amountOf(sample: Sample, index: number): number {
    const whole = emptyTally();
    gathers[index]?.(whole, sample, sample.ts);
    return whole.n === 0 ? 0 : (whole.v as number);
  }

  /** What a sum of time has missed, or has counted too much, because a false stop was taken for standing. */
  function hiddenShare(sample: Sample, index: number): Accrual[] {
    const { hidden, elapsed = 0, ts } = sample;
    if (!hidden || sample.meanSpeed !== undefined) return [];
    if (accruing[index] !== "elapsed" || sample.fields.elapsed !== undefined) return [];
    const { fromMs, toMs, kmh } = drivenSpan(hidden, sample);
    const isOwnCounted = Number(sample.memories[".speed"]?.value) > MOVING_KMH;
    const untilMs = isOwnCounted ? Math.min(toMs, ts - Math.round(elapsed * 1000)) : toMs;
    if (untilMs <= fromMs) return [];
    const read = (each: Sample): number => amountOf(each, index);
    sample.elapsed = (untilMs - fromMs) / 1000;
    const amount = atSpeed(sample, kmh, read) - atSpeed(sample, 0, read);
    sample.elapsed = elapsed;
    // A rule that raises early relies on its sums never falling.
    return amount < 0 && watches[index] ? [] : [[fromMs, untilMs, amount]];
  }

  /** The shares of a sample's sums in all the panes that they built up in, by the pane's start. */
  function sharesOf(sample: Sample, own: Span): Map<number, Tally[]> {
    const shares = new Map<number, Tally[]>();
    for (const [index, name] of accruing.entries()) {
      const whole = reachesBack(sample, index, own.start) ? amountOf(sample, index) : 0;
      const accruals = [...(name && whole !== 0 ? accrualsOf(sample, name, whole) : []), ...hiddenShare(sample, index)];
      for (const { pane, lastMs, amount } of accruals.flatMap((accrual) => slicesOf(accrual, panes))) {
        if (amount === 0 || !compiler.scheduled(lastMs)) continue;
        if (!shares.has(pane.start)) shares.set(pane.start, noTallies());
        addValue("sum", shares.get(pane.start)?.[index] as Tally, amount, lastMs);
      }
    }
    return shares;
  }

  function mark({ pane, slice }: PaneState, key: string, index: number, added: Tally, ms: number): void {
    const { slot, fn, perDevice } = measures[index] as WindowMeasure;
    if (!pane || !slice || added.n === 0 || ((perDevice ?? fn) === "sum" && added.v === 0)) return;
    const marks = (slice.marks[key] ??= []);
    let last = marks.at(-1);
    if (!last || tickAt(pane, last[0]) !== tickAt(pane, ms)) marks.push((last = [ms, {}]));
    mergeTally(perDevice ?? fn, (last[1][slot] ??= emptyTally()), added);
  }

  /** The tallies of a group that a reading is about to add to. Among many groups, a new list tells of the change. */
  function talliesOf(state: PaneState, key: string, ts: number, out: Emitter): Tally[] {
    const held = state.groups[key];
    if (held && !state.recent) return held;
    if (!byDevice && keysOf(state).length >= FEW_GROUPS) state.recent ??= { keys: keysOf(state) };
    if (state.recent) useGroup(state.recent, key, ts, (oldest) => finishGroup(state, oldest, out));
    return (state.groups[key] = held ? [...held] : noTallies());
  }

  function addShare(state: PaneState, key: string, tallies: Tally[], share: Tally[], ms: number): void {
    for (const [index, added] of share.entries()) {
      addValue("sum", tallies[index] as Tally, added.v, 0);
      if (watches[index]) mark(state, key, index, added, ms);
    }
  }

  function gatherWatched(state: PaneState, key: string, index: number, sample: Sample): void {
    const { fn, perDevice } = measures[index] as WindowMeasure;
    const added = emptyTally();
    gathers[index]?.(added, sample, sample.ts);
    mergeTally(perDevice ?? fn, state.groups[key]?.[index] as Tally, added);
    mark(state, key, index, added, sample.ts);
  }

  /** Gives the panes before a sample's own their shares, and returns the share of its own. */
  function shareBack(state: PaneState, sample: Sample, own: Span, out: Emitter): Tally[] | undefined {
    const { device, shared } = state;
    const { ts } = sample;
    const nth = shared?.[0] === ts ? shared[1] + 1 : 0;
    const shares = sharesOf(sample, own);
    for (const [start, tallies] of shares) {
      if (start === own.start) continue;
      if (start === state.pane?.start) {
        const key = keyOf(sample);
        addShare(state, key, talliesOf(state, key, ts, out), tallies, state.pane.end - 1);
        continue;
      }
      const group = byDevice ? [device] : groupOf(sample);
      const source = `${ts}+${nth} ${device}`;
      const pane = panes.at(start);
      emitPart(terms, { group, pane, source, device, status: "closed" }, measures, tallies, pane.end - 1, out);
      state.shared = [ts, nth];
    }
    return shares.get(own.start);
  }

  function spansPanes(sample: Sample, own: Span): boolean {
    for (let index = 0; index < accruing.length; index++) if (reachesBack(sample, index, own.start)) return true;
    return false;
  }

  const joinedIn = ({ joined }: PaneState, pane: Span): boolean => joined !== null && joined >= pane.start;
  const sourceOf = (state: PaneState, pane: Span, key: string): string =>
    `${state.recent?.sources?.[key] ?? (joinedIn(state, pane) ? state.joined : "-")} ${state.device}`;

  function emitSlice(state: PaneState, pane: Span, key: string, out: Emitter): void {
    const { device, groups, slice } = state;
    const tallies = groups[key];
    if (!tallies) return;
    const part: WindowPart = { device, end: pane.end, tallies: talliesBy("slot", measures, tallies) };
    if (compiler.rule.spec.empty && joinedIn(state, pane)) part.isCut = true;
    if (slice) part.marks = slice.marks[key] ?? [];
    out.part(compiler.rule, groupNamed(device, key), (slice?.span ?? pane).start, sourceOf(state, pane, key), part);
  }

  /** A group's tallies of the pane so far. */
  function wholePane({ groups, slice }: PaneState, key: string): Tally[] {
    if (!slice) return groups[key] as Tally[];
    const whole = noTallies();
    for (const tallies of [slice.earlier[key], groups[key]].filter((each) => each !== undefined)) {
      for (const [index, { fn, perDevice }] of measures.entries())
        mergeTally(perDevice ?? fn, whole[index] as Tally, tallies[index] as Tally);
    }
    return whole;
  }

  function emit(state: PaneState, key: string, status: Share["status"], out: Emitter): void {
    const { device, pane } = state;
    if (!pane) return;
    emitSlice(state, pane, key, out);
    if (!out.sharing || !terms.onFlink) return;
    const share = { group: groupNamed(device, key), pane, source: sourceOf(state, pane, key), device, status };
    sharePart(terms, share, talliesBy("name", measures, wholePane(state, key)), out);
  }

  function enterSlice(state: PaneState, pane: Span, ts: number, out: Emitter): void {
    if (state.slice && ts < state.slice.span.end) return;
    const span = sliceAt(pane, ts);
    if (!state.slice) {
      // A pane that an earlier release began has its part at the start of the pane.
      if (state.pane) span.start = pane.start;
      state.slice = { span, marks: {}, earlier: {} };
      return;
    }
    const keys = keysOf(state);
    for (const key of keys) emitSlice(state, pane, key, out);
    state.slice = { span, marks: {}, earlier: Object.fromEntries(keys.map((key) => [key, wholePane(state, key)])) };
    state.groups = {};
  }

  function finishGroup(state: PaneState, key: string, out: Emitter): void {
    emit(state, key, "closed", out);
    for (const byKey of [state.groups, state.slice?.marks, state.slice?.earlier]) delete byKey?.[key];
  }

  function finish(state: PaneState, _time: number, out: Emitter): void {
    if (!state.pane) return;
    for (const key of keysOf(state)) emit(state, key, "closed", out);
    state.joined = state.pane = null;
    state.groups = {};
    if (state.slice) delete state.slice;
    if (state.recent) delete state.recent;
  }

  return {
    start: (device, last) => ({ device, joined: last?.ts ?? null, pane: null, groups: {} }),
    step(state, sample, out) {
      const { ts } = sample;
      const counts = !sample.reading.foreign && (!filter || filter(sample) === true);
      const isNewPane = !state.pane || ts >= state.pane.end;
      const own = isNewPane ? panes.at(ts) : (state.pane as Span);
      if (state.shared && state.shared[0] < ts) delete state.shared;
      const isShared = counts && accrues && (sample.hidden !== undefined || spansPanes(sample, own));
      const share = isShared ? shareBack(state, sample, own, out) : undefined;
      if (isNewPane) finish(state, ts, out);
      const isScheduled = compiler.scheduled(ts);
      if (!counts || !(isScheduled || share)) return;
      if (isSliced) enterSlice(state, own, ts, out);
      state.pane = own;
      const key = keyOf(sample);
      const tallies = talliesOf(state, key, ts, out);
      if (share) addShare(state, key, tallies, share, ts);
      for (let index = 0; isScheduled && index < gathers.length; index++) {
        if (isShared && reachesBack(sample, index, own.start)) continue;
        if (watches[index]) gatherWatched(state, key, index, sample);
        else gathers[index]?.(tallies[index] as Tally, sample, ts);
      }
      out.changed(URGENCY.soon);
    },
    deadline: ({ pane }) => (pane ? pane.end + graceMs : Number.POSITIVE_INFINITY),
    expire: finish,
    finish,
    emitProvisional(state, out) {
      const { recent, groups, slice } = state;
      for (const key of keysOf(state)) {
        const basis = recent && (groups[key] ?? slice?.earlier[key]);
        if (basis && out.unlessShown) out.unlessShown(basis, () => emit(state, key, "open", out));
        else emit(state, key, "open", out);
      }
    },
    eraseDriver(state, driver) {
      const stays = (key: string): boolean => byDevice || !isOwnKey(driver, grouping.key(JSON.parse(key) as Scalar[]));
      const without = <T>(byKey: Record<string, T[]>, change: (item: T, index: number) => T): Record<string, T[]> =>
        Object.fromEntries(
          Object.entries(byKey)
            .filter(([key]) => stays(key))
            .map(([key, items]) => [key, items.map(change)]),
        );
      const tallyWithout = (tally: Tally, index: number): Tally =>
        isIdFigure(driver, compiler.rule.spec, (measures[index] as WindowMeasure).name)
          ? figureWithout(driver, tally)
          : tally;
      state.groups = without(state.groups, tallyWithout);
      const { slice, recent } = state;
      if (recent) keepGroups(recent, stays);
      if (slice) {
        slice.earlier = without(slice.earlier, tallyWithout);
        slice.marks = without(slice.marks, ([ms, tallies]): Mark => [ms, totalsWithout(terms, tallies, driver)]);
      }
      return state;
    },
    describe: () => [],
  };
}
