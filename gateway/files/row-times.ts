import { parseSpelledTime, type TimeStyle } from "../../rules/time/spelling.ts";
import { parseTimestamp } from "../../rules/time/timestamp.ts";
import { UsageError } from "../../rules/usage-error.ts";
import { Unfit } from "./cells.ts";
import { FileClock } from "./file-clock.ts";
import type { Pass } from "./options.ts";
import type { Plan } from "./plan.ts";
import { shown } from "./sample.ts";
import { ambiguousDate } from "./time-columns.ts";

const MINUS = 45;
const ONE = 49;

/** Reads the times of one pass over a file. */
export class RowTimes {
  private readonly clock: FileClock;
  private readonly style: TimeStyle;
  /** Neighbouring rows often have the same time, from one device after another. */
  private lastText = "";
  private lastMs = Number.NaN;

  constructor({ zone, style }: Plan) {
    this.clock = new FileClock(zone);
    this.style = style;
  }

  read(text: string, device: string): number | Unfit {
    const { clock } = this;
    if (text === this.lastText && !clock.isNearRepeat && text !== "") return this.lastMs;
    clock.device = device;
    const ms =
      (isWireForm(text) ? parseTimestamp(text, clock) : undefined) ?? parseSpelledTime(text, clock, this.style);
    if (ms === undefined) return new Unfit(text === "" ? "it has no time" : `${shown(text)} is not a time`);
    if (Number.isNaN(ms)) return new Unfit(ambiguousDate(text), true);
    this.lastText = text;
    this.lastMs = ms;
    return ms;
  }
}

/** ISO 8601, or epoch seconds or milliseconds of this century: what needs no look at other spellings. */
function isWireForm(text: string): boolean {
  return text.charCodeAt(4) === MINUS || ((text.length === 10 || text.length === 13) && text.charCodeAt(0) === ONE);
}

/** Passes over a bad row, or stops at one that a flag would settle. */
export function refuseRow(pass: Pass, { cause, isAmbiguous }: Unfit): void {
  if (isAmbiguous) throw new UsageError(`${pass.place.file}:${pass.place.line}: ${cause}`);
  pass.badRow(cause);
}
