import type { Arrival } from "../rules/decode/route.ts";
import type { EngineClock } from "../rules/engine/ports.ts";
import { LIMITS } from "../rules/limits.ts";
import { iso } from "../rules/records.ts";
import type { Stamp } from "./store/frames.ts";

/** No gateway runs before this, so a clock that says so has not been set. */
const EARLIEST_MS = Date.UTC(2026, 0, 1);
const STEP_MS = 60_000;
/** Speech needs a reading younger than this. */
const FRESH_MS = 2 * 60_000;
/** This many readings in a row that agree with the clock end the doubt after a step. */
const WITNESSES = 20;

export interface TimeSource {
  wall(): number;
  /** Milliseconds from any origin; never steps. */
  monotonic(): number;
}

export const SYSTEM_TIME: TimeSource = { wall: Date.now, monotonic: () => performance.now() };

/** The gateway's own time, which it does not trust: after a step it holds both answers possible until devices settle it. */
export class Clock implements EngineClock, Arrival, Stamp {
  wallMs = 0;
  uptimeMs = 0;
  ceilingMs = 0;
  /** Called when the clock has jumped ahead, so that what it refused as too new may now be in time. */
  onAdvance: (() => void) | undefined = undefined;
  private readonly source: TimeSource;
  private uptimeOffset = 0;
  private wallOffset = 0;
  /** What the time would be if the clock had not stepped, less what it shows. */
  private doubtMs: number | undefined = undefined;
  private agreeing = 0;

  constructor(source: TimeSource) {
    this.source = source;
  }

  get nowMs(): number {
    return this.wallMs;
  }

  get latestMs(): number {
    return this.ceilingMs + LIMITS.aheadMs;
  }

  /** What is wrong with the clock, if anything. */
  get fault(): string | undefined {
    if (this.wallMs < EARLIEST_MS) return `The gateway's clock says ${iso(this.wallMs)}, so it has not been set.`;
    if (this.doubtMs === undefined) return undefined;
    const minutes = Math.round(Math.abs(this.doubtMs) / 60_000);
    return `The gateway's clock has stepped ${minutes} min ${this.doubtMs > 0 ? "back" : "ahead"}, and no device agrees with it yet.`;
  }

  /** Goes on from the last stored time. */
  start(last: Stamp): void {
    const monotonic = this.source.monotonic();
    this.uptimeOffset = last.uptimeMs - monotonic;
    this.wallOffset = this.source.wall() - monotonic;
    const behindMs = last.wallMs - this.source.wall();
    if (behindMs > STEP_MS) this.doubtMs = behindMs;
    this.tick();
  }

  tick(): void {
    const monotonic = this.source.monotonic();
    const wallMs = this.source.wall();
    const stepMs = wallMs - monotonic - this.wallOffset;
    const wasUnset = this.wallMs < EARLIEST_MS;
    this.wallOffset += stepMs;
    this.wallMs = wallMs;
    this.uptimeMs = Math.round(monotonic + this.uptimeOffset);
    if (Math.abs(stepMs) > STEP_MS) {
      const doubtMs = (this.doubtMs ?? 0) - stepMs;
      this.doubtMs = wasUnset || Math.abs(doubtMs) <= STEP_MS ? undefined : doubtMs;
      this.agreeing = 0;
    }
    this.ceilingMs = wallMs < EARLIEST_MS ? Number.POSITIVE_INFINITY : wallMs + Math.max(0, this.doubtMs ?? 0);
    if (stepMs > STEP_MS) this.onAdvance?.();
  }

  /** A device's newest reading has this time. */
  witness(ts: number): void {
    if (this.doubtMs === undefined) return;
    const offMs = Math.abs(ts - this.wallMs);
    if (offMs < STEP_MS / 2) this.agreeing += 1;
    else if (Math.abs(ts - this.wallMs - this.doubtMs) < offMs) this.agreeing = 0;
    if (this.agreeing >= WITNESSES) this.doubtMs = undefined;
  }

  /** Whether a reading is recent enough to speak about. While the clock is unset, its device's clock decides. */
  isFresh(ts: number, deviceClockMs: number): boolean {
    const times = this.wallMs < EARLIEST_MS ? [deviceClockMs] : [this.wallMs, this.wallMs + (this.doubtMs ?? 0)];
    return times.some((now) => now - ts < FRESH_MS && ts - now <= LIMITS.aheadMs);
  }
}
