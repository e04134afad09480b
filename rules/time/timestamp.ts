import { DateTime } from "luxon";
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from "./duration.ts";
import type { Zone } from "./zone.ts";

/** An epoch time below this is in seconds. */
const FIRST_EPOCH_MS = 1e11;
const YEAR_10000_MS = 253_402_300_800_000;
const DAYS_BEFORE_MONTH = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
const LEAP_DAYS_BEFORE_1970 = 477;
const EPOCH_TEXT = /^\d+(\.\d+)?$/;
const BASIC_ISO = /^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)/;

const SPACE = 32;
const PLUS = 43;
const COMMA = 44;
const MINUS = 45;
const POINT = 46;
const ZERO = 48;
const COLON = 58;
const LOWER_CASE = 32;
const LOWER_T = 116;
const LOWER_Z = 122;

/**
 * Whole epoch milliseconds for ISO 8601, or for epoch seconds or milliseconds as a number or as text.
 * A time that names no offset is in `zone`.
 */
export function parseTimestamp(value: unknown, zone: Zone): number | undefined {
  if (typeof value === "number") return fromEpoch(value);
  if (typeof value !== "string") return undefined;
  if (value.charCodeAt(4) === MINUS) {
    const ms = parseIso(value, 0, value.length, zone);
    return Number.isNaN(ms) ? undefined : ms;
  }
  if (EPOCH_TEXT.test(value)) return fromEpoch(Number(value));
  return BASIC_ISO.test(value) ? parseTimestamp(value.replace(BASIC_ISO, "$1-$2-$3T$4:$5:$6"), zone) : undefined;
}

/** Reads a time by a Luxon format such as `dd/MM/yyyy HH:mm`. */
export function parseFormatted(text: string, format: string, zone: Zone): number | undefined {
  const namesOffset = /[Zz]/.test(format.replace(/'[^']*'/g, ""));
  const time = DateTime.fromFormat(text, format, { zone: "utc", locale: "en-US" });
  if (!time.isValid) return undefined;
  // Luxon settles a repeated local time by today's offset, which would make the result depend on when it is read.
  return namesOffset ? time.toMillis() : zone.toUtc(time.toMillis());
}

/** Writes a time by a Luxon format, on the zone's clock. */
export function formatTime(ms: number, format: string, zone: Zone): string {
  return DateTime.fromMillis(ms, { zone: zone.name, locale: "en-US" }).toFormat(format);
}

/** The local time at which a date begins; NaN if there is no such date. Months count from 1. */
export function dateMs(year: number, month: number, day: number): number {
  if (!(year >= 1 && month >= 1 && month <= 12 && day >= 1)) return Number.NaN;
  const leap = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0) ? 1 : 0;
  const first = DAYS_BEFORE_MONTH[month - 1]! + (month > 2 ? leap : 0);
  if (first + day > DAYS_BEFORE_MONTH[month]! + (month >= 2 ? leap : 0)) return Number.NaN;
  const past = year - 1;
  const leapDays = (past >> 2) - ((past / 100) | 0) + ((past / 400) | 0) - LEAP_DAYS_BEFORE_1970;
  return ((year - 1970) * 365 + leapDays + first + day - 1) * DAY_MS;
}

/** Milliseconds since midnight; NaN if no clock shows it. Meters write 24:00, and receivers a leap second. */
export function clockMs(hour: number, minute: number, second: number): number {
  const shown = hour >= 0 && minute >= 0 && second >= 0 && minute < 60 && second <= 60;
  const ms = hour * HOUR_MS + minute * MINUTE_MS + second * SECOND_MS;
  return shown && ms <= DAY_MS ? ms : Number.NaN;
}

function fromEpoch(value: number): number | undefined {
  const ms = Math.round(value < FIRST_EPOCH_MS ? value * SECOND_MS : value);
  return ms >= 0 && ms < YEAR_10000_MS ? ms : undefined;
}

/** The two digits at `at`; far below zero if they are not digits, so that any sum with it is too. */
function pair(text: string, at: number): number {
  const tens = text.charCodeAt(at) - ZERO;
  const ones = text.charCodeAt(at + 1) - ZERO;
  return tens >= 0 && tens <= 9 && ones >= 0 && ones <= 9 ? tens * 10 + ones : -1e6;
}

/** Reads ISO 8601 in place, from `start` up to `end` of a longer text. NaN if that is something else. */
export function parseIso(text: string, start: number, end: number, zone: Zone): number {
  let at = start + 10;
  if (at > end || text.charCodeAt(start + 4) !== MINUS || text.charCodeAt(start + 7) !== MINUS) return Number.NaN;
  let local = dateMs(pair(text, start) * 100 + pair(text, start + 2), pair(text, start + 5), pair(text, start + 8));
  if (at < end) {
    const separator = text.charCodeAt(at);
    if (separator !== SPACE && (separator | LOWER_CASE) !== LOWER_T) return Number.NaN;
    if (at + 6 > end || text.charCodeAt(at + 3) !== COLON) return Number.NaN;
    const hasSeconds = at + 9 <= end && text.charCodeAt(at + 6) === COLON;
    local += clockMs(pair(text, at + 1), pair(text, at + 4), hasSeconds ? pair(text, at + 7) : 0);
    at += hasSeconds ? 9 : 6;
  }
  if (at === start + 19 && at + 1 < end && (text.charCodeAt(at) === POINT || text.charCodeAt(at) === COMMA)) {
    for (let weight = 100; ++at < end; weight = (weight / 10) | 0) {
      const digit = text.charCodeAt(at) - ZERO;
      if (digit < 0 || digit > 9) break;
      local += digit * weight;
    }
    if (at === start + 20) return Number.NaN;
  }
  if (Number.isNaN(local)) return local;
  return at === end ? zone.toUtc(local) : local - offsetIn(text, text.charCodeAt(at) === SPACE ? at + 1 : at, end);
}

/** The offset that ends a time: `Z`, `UTC`, `+08`, `+0800` or `+08:00`. */
function offsetIn(text: string, at: number, end: number): number {
  const rest = end - at;
  const sign = text.charCodeAt(at);
  if (rest === 1 ? (sign | LOWER_CASE) === LOWER_Z : rest === 3 && text.startsWith("UTC", at)) return 0;
  if (sign !== PLUS && sign !== MINUS) return Number.NaN;
  const hasMinutes = rest === 5 || (rest === 6 && text.charCodeAt(at + 3) === COLON);
  if (rest !== 3 && !hasMinutes) return Number.NaN;
  const ms = clockMs(pair(text, at + 1), hasMinutes ? pair(text, end - 2) : 0, 0);
  return sign === PLUS ? ms : -ms;
}
