import { DAY_MS } from "../../rules/time/duration.ts";
import type { Zone } from "../../rules/time/zone.ts";

/**
 * A zone for the rows of one file. When the clocks go back, a log shows the same local hour twice; only the order of
 * a device's rows, oldest first or newest first, tells which is which.
 */
export class FileClock implements Zone {
  readonly name: string;
  /** The device of the row being read. */
  device = "";
  /** Whether the last local time was within a day of such a change, and so may depend on the device. */
  isNearRepeat = false;
  private readonly zone: Zone;
  /** Kept only for those times. */
  private readonly paces = new Map<string, { lastMs: number; stepMs: number }>();

  constructor(zone: Zone) {
    this.name = zone.name;
    this.zone = zone;
  }

  offsetMs(utcMs: number): number {
    return this.zone.offsetMs(utcMs);
  }

  toUtc(localMs: number): number {
    const before = this.zone.offsetMs(localMs - DAY_MS);
    const after = this.zone.offsetMs(localMs + DAY_MS);
    this.isNearRepeat = before > after;
    if (before === after) return localMs - before;
    const earlier = this.zone.toUtc(localMs);
    if (!this.isNearRepeat) return earlier;
    const later = localMs - after;
    const pace = this.paces.get(this.device);
    const isLater =
      pace !== undefined &&
      this.zone.offsetMs(later) === after &&
      Math.abs(pace.lastMs + pace.stepMs - later) < (before - after) / 2;
    const ms = isLater ? later : earlier;
    const stepMs = pace === undefined ? 0 : ms - pace.lastMs || pace.stepMs;
    this.paces.set(this.device, { lastMs: ms, stepMs });
    return ms;
  }
}
