import type { Output } from "./outputs.ts";
import type { Shelf } from "./ports.ts";
import { addressOf, type Mark, markAfter, markBefore, type TimeRange, type Trail } from "./trail.ts";

/** All the input of one time. */
export interface Moment<Item> {
  time: number;
  items: Item[];
}

/** How to run a track or a group again. */
export interface Course<Item> {
  /** Starts from a saved state, or from nothing. */
  resume(state: string | undefined): void;
  /** The input after a time, read as it is asked for; undefined where it is safe to pause. */
  moments(afterMs: number): Iterable<Moment<Item> | undefined>;
  /** Returns the outputs that the moment sealed. */
  step(moment: Moment<Item>): Output[];
  /** How much work a moment is, and how much is worth a mark when the state has a size. */
  weight(moment: Moment<Item>): number;
  markEvery(stateChars: number): number;
  save(): string;
}

/** What a rewind found. Nothing has been changed yet. */
export interface Rewound {
  /** The marks that it passed, and those that take their place. */
  before: Mark[];
  after: Mark[];
  /** All that it sealed, by address. */
  outputs: Map<string, Output>;
  /** What it sealed after its last mark, and the work since; null if it stopped on meeting an unchanged mark. */
  end: { sealed: string[]; weight: number } | null;
}

/**
 * Runs input again from the last mark before a change, until the state equals a mark after the change or the input
 * ends. It yields between slices of work, and changes nothing, so it can be abandoned at any of those points.
 */
export function* rewind<Item>(
  trail: Trail,
  range: TimeRange,
  course: Course<Item>,
  shelf: Shelf,
): Generator<void, Rewound> {
  const base = markBefore(shelf, trail, Math.max(range.from, trail.floor + 1));
  course.resume(base?.state);
  const found: Rewound = { before: [], after: [], outputs: new Map(), end: null };
  let time = base?.time ?? Number.MIN_SAFE_INTEGER;
  let passed = time;
  let old = markAfter(shelf, trail, passed);
  let sealed: string[] = [];
  let weight = 0;
  let every = course.markEvery(base?.state.length ?? 0);
  const mark = (at: number): string => {
    const state = course.save();
    found.after.push({ time: at, state, sealed });
    sealed = [];
    weight = 0;
    every = course.markEvery(state.length);
    return state;
  };

  for (const moment of course.moments(time)) {
    if (moment === undefined) {
      yield;
      old = markAfter(shelf, trail, passed);
      continue;
    }
    for (; old && old.time < moment.time; old = markAfter(shelf, trail, passed)) {
      found.before.push(old);
      passed = old.time;
      if (mark(old.time) === old.state && old.time >= range.to) return found;
    }
    // Between old marks, a stretch that has grown a little is not worth splitting.
    if (weight >= (old ? 2 * every : every)) mark(time);
    for (const output of course.step(moment)) {
      const address = addressOf(output, trail);
      sealed.push(address);
      found.outputs.set(address, output);
    }
    weight += course.weight(moment);
    time = moment.time;
  }
  for (; old; old = markAfter(shelf, trail, old.time)) found.before.push(old);
  found.end = { sealed, weight };
  return found;
}

/** Groups items that are in order of time into moments. */
export function* momentsOf<Item>(items: Item[], timeOf: (item: Item) => number): Generator<Moment<Item>> {
  for (let from = 0, to = 0; from < items.length; from = to) {
    const time = timeOf(items[from] as Item);
    while (to < items.length && timeOf(items[to] as Item) === time) to += 1;
    yield { time, items: items.slice(from, to) };
  }
}
