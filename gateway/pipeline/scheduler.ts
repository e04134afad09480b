import { once } from "node:events";
import { performance } from "node:perf_hooks";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { Task } from "../../rules/engine/index.ts";

// Readings and alerts share one event loop with all long work, so that work runs in slices. This file sets their
// length.

interface SlicePolicy {
  leastMs: number;
  /** A slice grows to this share of the time that other work has taken since the last, so a flood cannot starve it. */
  share: number;
}

/** Acknowledgements stop when a checkpoint is late, so the work that leads to one has a share. Other work can wait. */
export const SLICES = {
  /** The engine's timers and rewinds, and preparing a checkpoint and handing it to the thread that writes it. */
  core: { leastMs: 0.25, share: 0.25 },
  query: { leastMs: 2, share: 0 },
  /** All the queries of a `QueryQueue` together. */
  queue: { leastMs: 1, share: 0.1 },
  maintenance: { leastMs: 3, share: 0 },
} satisfies Record<string, SlicePolicy>;

const POLL_MS = 5;

function sliceMs({ leastMs, share }: SlicePolicy, otherWorkMs: number): number {
  return Math.max(leastMs, share * otherWorkMs);
}

/** The time that one job may still keep the event loop. */
class Slice {
  private readonly policy: SlicePolicy;
  private endsAt: number;

  constructor(policy: SlicePolicy, firstMs: number) {
    this.policy = policy;
    this.endsAt = performance.now() + firstMs;
  }

  get over(): boolean {
    return performance.now() >= this.endsAt;
  }

  /** Lets other work run, and begins the next slice, of `factor` times the usual length. */
  async renew(factor = 1): Promise<void> {
    const pausedAt = performance.now();
    await nextTurn();
    const now = performance.now();
    this.endsAt = now + factor * sliceMs(this.policy, now - pausedAt);
  }
}

/** Hands `take` one item after another until it returns false, and lets other work run between slices. */
export async function inSlices<T>(
  items: Iterable<T>,
  take: (item: T) => boolean | void,
  policy: SlicePolicy = SLICES.query,
  factor?: () => number,
): Promise<void> {
  const slice = new Slice(policy, policy.leastMs);
  for (const item of items) {
    if (take(item) === false) return;
    if (slice.over) await slice.renew(factor?.());
  }
}

/** Runs a query that yields where it may pause, and gives its result. */
export async function resultInSlices<Result>(work: Generator<void, Result>): Promise<Result> {
  const slice = new Slice(SLICES.query, SLICES.query.leastMs);
  for (let step = work.next(); ; step = work.next()) {
    if (step.done) return step.value;
    if (slice.over) await slice.renew();
  }
}

/** For a query that a whole fleet may ask at once. They run one after another, and all share one slice. */
export class QueryQueue<Result> {
  private readonly waiting = new Map<string, Promise<Result>>();
  private readonly slice = new Slice(SLICES.queue, 0);
  private last: Promise<unknown> = Promise.resolve();

  /** A query whose key is in the queue already gets that one's result, so askers who try again do not make it longer. */
  ask(key: string, query: () => Generator<void, Result>): Promise<Result> {
    let result = this.waiting.get(key);
    if (result) return result;
    result = this.last.then(() => this.run(query)).finally(() => this.waiting.delete(key));
    this.waiting.set(key, result);
    this.last = result.catch(() => {});
    return result;
  }

  private async run(query: () => Generator<void, Result>): Promise<Result> {
    for (const work = query(); ; ) {
      if (this.slice.over) await this.slice.renew();
      const step = work.next();
      if (step.done) return step.value;
    }
  }
}

/** Slices a job of maintenance, which chooses where it may be interrupted. Every method throws after the signal. */
export class Pace {
  private readonly signal: AbortSignal;
  private readonly slice = new Slice(SLICES.maintenance, 0);

  constructor(signal: AbortSignal) {
    this.signal = signal;
  }

  /** To be awaited wherever the store is fit for a checkpoint. */
  async yield(): Promise<void> {
    this.signal.throwIfAborted();
    if (!this.slice.over) return;
    await this.slice.renew();
    this.signal.throwIfAborted();
  }

  /** Runs one of the engine's tasks to its end. */
  async run<Result>(task: Task<Result>): Promise<Result> {
    for (let step = task.next(); ; step = task.next()) {
      if (step.done) return step.value;
      await (step.value ? this.until(step.value) : this.yield());
    }
  }

  async until(condition: () => boolean): Promise<void> {
    while (!condition()) await sleep(POLL_MS, undefined, { signal: this.signal });
  }

  /** For a write, which a failing disk can hold up for ever. */
  async wait(written: Promise<void>): Promise<void> {
    this.signal.throwIfAborted();
    const done = new AbortController();
    await Promise.race([written, once(this.signal, "abort", { signal: done.signal })]).finally(() => done.abort());
    this.signal.throwIfAborted();
  }
}

/**
 * Begins a slice that is `factor` times the usual length. The function that it returns is true while the slice lasts.
 */
export type BeginSlice = (factor: number) => () => boolean;

interface TakesTurns {
  /** Returns the milliseconds after which the next turn is due. */
  turn(beginSlice: BeginSlice): number;
}

/** How long the event loop has been at work. */
const busyMs = (): number => performance.eventLoopUtilization().active;

/** Gives a core its turns: right after the event loop has read from the sockets, and when something comes due. */
export class Scheduler {
  private core: TakesTurns | undefined = undefined;
  private woken = false;
  private timer: NodeJS.Timeout | undefined = undefined;
  private timerAt = Number.POSITIVE_INFINITY;
  private busyBeforeMs = 0;

  start(core: TakesTurns): void {
    this.core = core;
    this.busyBeforeMs = busyMs();
    this.wake();
  }

  stop(): void {
    this.core = undefined;
    clearTimeout(this.timer);
  }

  wake(): void {
    if (!this.woken) setImmediate(() => this.turn());
    this.woken = true;
  }

  private turn(): void {
    this.woken = false;
    if (!this.core) return;
    const usualMs = sliceMs(SLICES.core, busyMs() - this.busyBeforeMs);
    const waitMs = this.core.turn((factor) => {
      const until = performance.now() + factor * usualMs;
      return () => performance.now() < until;
    });
    this.busyBeforeMs = busyMs();
    if (waitMs === 0) return this.wake();
    const dueAt = performance.now() + waitMs;
    if (dueAt >= this.timerAt - 1) return;
    clearTimeout(this.timer);
    this.timerAt = dueAt;
    this.timer = setTimeout(() => {
      this.timerAt = Number.POSITIVE_INFINITY;
      this.wake();
    }, waitMs);
  }
}
