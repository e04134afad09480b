import { DAY_MS, WEEK_MS } from "./duration.ts";
import { nextShift, type Zone } from "./zone.ts";

/** The instants at which windows start. */
export interface Steps {
  /** The latest one that is not after `ms`. */
  floor(ms: number): number;
  /** The one after `start`, which is itself one. */
  next(start: number): number;
}

const FIRST_MONDAY_MS = 4 * DAY_MS;

function remainder(value: number, step: number): number {
  return value - Math.floor(value / step) * step;
}

export function sinceMonday(localMs: number): number {
  return remainder(localMs - FIRST_MONDAY_MS, WEEK_MS);
}

/** Every instant at which the clock shows a multiple of the step, or jumps over one. A repeated hour counts twice. */
export function clockSteps(stepMs: number, zone: Zone): Steps {
  const offsetMs = (ms: number): number => zone.offsetMs(ms);
  function floor(ms: number): number {
    const offset = offsetMs(ms);
    const start = ms - remainder(ms + offset, stepMs);
    const earlier = offsetMs(start);
    if (earlier === offset) return start;
    const shift = nextShift(offsetMs, start, ms);
    return start + offset >= shift + earlier ? shift : floor(shift - 1);
  }
  function next(start: number): number {
    const offset = offsetMs(start);
    const end = start - remainder(start + offset, stepMs) + stepMs;
    const later = offsetMs(end);
    if (later === offset) return end;
    const shift = nextShift(offsetMs, start, end);
    return end + offset < shift + later ? shift : shift + remainder(-(shift + later), stepMs);
  }
  return { floor, next };
}

/** Steps of a day or more. Whole weeks start on a Monday. */
export function daySteps(stepMs: number, zone: Zone): Steps {
  const origin = stepMs % WEEK_MS === 0 ? FIRST_MONDAY_MS : 0;
  return calendarSteps(
    (localMs) => Math.floor((localMs - origin) / stepMs),
    (index) => origin + index * stepMs,
    zone,
  );
}

/** Steps of whole months, counted from January, so that three make a quarter. */
export function monthSteps(months: number, zone: Zone): Steps {
  return calendarSteps(
    (localMs) => {
      const date = new Date(localMs);
      return Math.floor(((date.getUTCFullYear() - 1970) * 12 + date.getUTCMonth()) / months);
    },
    (index) => Date.UTC(1970, index * months),
    zone,
  );
}

function calendarSteps(indexAt: (localMs: number) => number, localAt: (index: number) => number, zone: Zone): Steps {
  const startOf = (index: number): number => zone.toUtc(localAt(index));
  function indexOf(ms: number): number {
    // Where the clock shifts around midnight, the date that it shows can be a step off.
    let index = indexAt(ms + zone.offsetMs(ms));
    while (startOf(index + 1) <= ms) index++;
    while (startOf(index) > ms) index--;
    return index;
  }
  return { floor: (ms) => startOf(indexOf(ms)), next: (start) => startOf(indexOf(start) + 1) };
}
