import type { Core } from "./core.ts";

/** Background work gets this share of the time that went into messages since the last turn, within these bounds. */
const BACKGROUND_SHARE = 0.25;
const LEAST_SLICE_MS = 0.25;
const MOST_SLICE_MS = 8;

/** Gives a core its turns: right after the event loop has read from the sockets, and when something comes due. */
export class Pump {
  private core: Core | undefined = undefined;
  private immediate: NodeJS.Immediate | undefined = undefined;
  private timer: NodeJS.Timeout | undefined = undefined;
  private timerAt = Number.POSITIVE_INFINITY;
  private endedAt = 0;

  start(core: Core): void {
    this.core = core;
    this.wake();
  }

  stop(): void {
    this.core = undefined;
    clearTimeout(this.timer);
  }

  wake(): void {
    this.immediate ??= setImmediate(() => this.turn());
  }

  private turn(): void {
    this.immediate = undefined;
    if (!this.core) return;
    const sliceMs = Math.min(
      MOST_SLICE_MS,
      Math.max(LEAST_SLICE_MS, (performance.now() - this.endedAt) * BACKGROUND_SHARE),
    );
    const waitMs = this.core.turn(() => {
      const until = performance.now() + sliceMs;
      return () => performance.now() < until;
    });
    this.endedAt = performance.now();
    if (waitMs === 0) return this.wake();
    if (this.endedAt + waitMs >= this.timerAt - 1) return;
    clearTimeout(this.timer);
    this.timerAt = this.endedAt + waitMs;
    this.timer = setTimeout(() => {
      this.timerAt = Number.POSITIVE_INFINITY;
      this.wake();
    }, waitMs);
  }
}
