import type { Scalar, Tally } from "../records.ts";
import { bucketOf, percentile } from "./histogram.ts";

export const AGGREGATE_FUNCTIONS = [
  "count",
  "sum",
  "min",
  "max",
  "avg",
  "first",
  "last",
  "distinct",
  "p50",
  "p95",
  "p99",
] as const;
export type AggregateFunction = (typeof AGGREGATE_FUNCTIONS)[number];

export function isScalar(value: unknown): value is Scalar {
  return value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);
}

/** Six decimals hide the order in which a sum was added up. */
export function rounded(value: number): number {
  return Math.abs(value) < 1e15 ? Math.round(value * 1e6) / 1e6 + 0 : value;
}

/** V8 leaves room for four members inside an object that starts empty. A literal's later ones would be a jump away. */
export function emptyTally(): Tally {
  const tally = {} as Tally;
  tally.n = 0;
  return tally;
}

/** A longer list of distinct values gets an index, which stands beside it because a tally is plain JSON. */
const SEARCHED_VALUES = 16;
const indexes = new WeakMap<string[], Set<string>>();

function addDistinct(tally: Tally, text: string): void {
  const set = (tally.set ??= []);
  if (set.length < SEARCHED_VALUES) {
    if (!set.includes(text)) set.push(text);
    return;
  }
  let index = indexes.get(set);
  if (!index) indexes.set(set, (index = new Set(set)));
  if (index.add(text).size > set.length) set.push(text);
}

function addNumber(fn: AggregateFunction, tally: Tally, value: number): void {
  const held = tally.v as number;
  if (tally.n === 0 || (fn === "min" ? value < held : fn === "max" && value > held)) tally.v = value;
  else if (fn !== "min" && fn !== "max") {
    // A sum that overflowed could not be stored as JSON.
    tally.v = Math.max(-Number.MAX_VALUE, Math.min(Number.MAX_VALUE, held + value));
  }
}

function addTimed(fn: "first" | "last", tally: Tally, value: Scalar, timeMs: number): void {
  if (tally.t !== undefined && (fn === "first" ? timeMs >= tally.t : timeMs < tally.t)) return;
  tally.v = value;
  tally.t = timeMs;
}

function addToBin(tally: Tally, bucket: number | string, count: number): void {
  const bins = (tally.bins ??= {});
  bins[bucket] = (bins[bucket] ?? 0) + count;
}

/** Takes one value in. What the function cannot use, such as text in a sum, is passed over. */
export function addValue(fn: AggregateFunction, tally: Tally, value: unknown, timeMs: number): void {
  switch (fn) {
    case "count":
      if (value === undefined || value === null || value === false) return;
      break;
    case "sum":
    case "avg":
    case "min":
    case "max":
      if (!Number.isFinite(value)) return;
      addNumber(fn, tally, value as number);
      break;
    case "first":
    case "last":
      if (value === null || !isScalar(value)) return;
      addTimed(fn, tally, value, timeMs);
      break;
    case "distinct":
      if (value === null || !isScalar(value)) return;
      addDistinct(tally, JSON.stringify(value));
      break;
    default:
      if (!Number.isFinite(value)) return;
      addToBin(tally, bucketOf(value as number), 1);
  }
  tally.n += 1;
}

export function mergeTally(fn: AggregateFunction, into: Tally, from: Tally): void {
  if (from.n === 0) return;
  if (fn === "first" || fn === "last") addTimed(fn, into, from.v ?? null, from.t ?? 0);
  else if (typeof from.v === "number") addNumber(fn, into, from.v);
  for (const text of from.set ?? []) addDistinct(into, text);
  for (const bucket in from.bins) addToBin(into, bucket, from.bins[bucket] ?? 0);
  into.n += from.n;
}

/** Of no values, a count is 0, a sum is 0 unless `orNull` is set, and anything else is null. */
export function tallyValue(fn: AggregateFunction, tally: Tally, orNull = false): Scalar {
  if (fn === "count") return tally.n;
  if (fn === "distinct") return tally.set?.length ?? 0;
  if (tally.n === 0) return fn === "sum" && !orNull ? 0 : null;
  if (fn === "avg") return rounded((tally.v as number) / tally.n);
  const value = tally.bins ? percentile([tally], Number(fn.slice(1))) : (tally.v ?? null);
  return typeof value === "number" ? rounded(value) : value;
}

/** The value of several tallies together, which are oldest first. */
export function mergedValue(fn: AggregateFunction, tallies: readonly Tally[], orNull = false): Scalar {
  if (tallies.length === 1) return tallyValue(fn, tallies[0] as Tally, orNull);
  const ranked = tallies.some(({ bins }) => bins) ? percentile(tallies, Number(fn.slice(1))) : null;
  if (ranked !== null) return rounded(ranked);
  const whole = emptyTally();
  for (const tally of tallies) mergeTally(fn, whole, tally);
  return tallyValue(fn, whole, orNull);
}
