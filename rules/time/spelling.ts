import { DAY_MS, MINUTE_MS, SECOND_MS } from "./duration.ts";
import { clockMs, dateMs, parseTimestamp } from "./timestamp.ts";
import type { Zone } from "./zone.ts";

export const DATE_ORDERS = ["dmy", "mdy", "ymd"] as const;
export type DateOrder = (typeof DATE_ORDERS)[number];

/** What a single cell cannot tell about the times of its column. */
export interface TimeStyle {
  order?: DateOrder;
  /** Numbers are a spreadsheet's days since 1899, and not epoch times. */
  serial?: boolean;
}

const MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const LONGEST_TIME = 80;
const SERIAL_OF_1970 = 25_569;
const WEEKDAY = /^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? /;
const NUMERIC_DATE = /^(\d{1,4})([-/.年]) ?(\d\d?)[-/.月] ?(\d{4}|\d\d?)[日.]?(?!\d)/;
const DAY_THEN_NAME = /^(?<day>\d\d?)(?:st|nd|rd|th)?[-/. ]*(?<month>[a-z]{3})[a-z]*[-/., ]*(?<year>\d{4}|\d\d)(?!\d)/;
const NAME_THEN_DAY =
  /^(?<month>[a-z]{3})[a-z]*[-/. ]*(?<day>\d\d?)(?:st|nd|rd|th)?[-/, ]+(?<year>\d{4}|\d\d)(?![\d:])/;
const COMPACT = /^((?:19|20)\d\d)(\d\d)(\d\d)(?:[t _-]?(\d\d)(\d\d)(\d\d)?)?(?=$|[ z+])/;
const CLOCK =
  /^[t,:_ ]*(上午|下午)? ?(\d\d?)[:.](\d\d)(?:[:.](\d\d)(?:[.,:](\d+))?)? ?(?:([ap])\.?m\.?)? ?(z|utc|gmt)? ?(?:([-+])(\d\d?):?(\d\d)?)?$/;
const NUMBER = /^\d+([.,]\d+)?(e\+?\d+)?$/;

/**
 * Epoch milliseconds for a time as people and spreadsheets write it. Undefined if it is none, and NaN if it is a
 * date such as 01/02/2026 and the style has no order.
 */
export function parseSpelledTime(written: string, zone: Zone, style: TimeStyle = {}): number | undefined {
  if (written.length > LONGEST_TIME) return undefined;
  const text = simplified(written);
  const date = dateOf(text, style.order);
  if (date === undefined) return NUMBER.test(text) ? fromNumber(text, zone, style) : undefined;
  const [readings, rest] = date;
  const clock = rest === "" ? { ms: 0, offsetMs: undefined } : clockOf(rest);
  if (clock === undefined || readings[0] === undefined) return undefined;
  if (readings.some((other) => other !== readings[0])) return Number.NaN;
  const local = readings[0] + clock.ms;
  return clock.offsetMs === undefined ? zone.toUtc(local) : local - clock.offsetMs;
}

/** Whether a cell is a time of day with no date. */
export function isClock(written: string): boolean {
  return written.length <= LONGEST_TIME && written.includes(":") && clockOf(simplified(written)) !== undefined;
}

/** The order that a date such as 31/01/2026 proves for its column. */
export function provenOrder(written: string): DateOrder | undefined {
  const parts = NUMERIC_DATE.exec(simplified(written));
  if (parts === null || parts[1]!.length > 2) return undefined;
  const possible = plausibleOrders(parts).filter((order) => !Number.isNaN(inOrder(parts, order)));
  return possible.length === 1 ? possible[0] : undefined;
}

/** Whether all the cells are numbers that a spreadsheet would show as dates between 1982 and 2064. */
export function areSerialDates(cells: readonly string[]): boolean {
  return cells.length > 0 && cells.every((cell) => /^[345]\d{4}([.,]\d+)?$/.test(cell));
}

function simplified(written: string): string {
  return written.normalize("NFKC").toLowerCase().replace(/\s+/g, " ").trim().replace(WEEKDAY, "");
}

/** Each local time at which the date that starts the text may begin, and the text after it. */
function dateOf(text: string, order: DateOrder | undefined): [readings: number[], rest: string] | undefined {
  const numeric = NUMERIC_DATE.exec(text);
  if (numeric !== null) {
    const isStated = order !== undefined && numeric[1]!.length <= 2;
    const readings = (isStated ? [order] : plausibleOrders(numeric)).map((each) => inOrder(numeric, each));
    return [readings.filter((ms) => !Number.isNaN(ms)), text.slice(numeric[0].length)];
  }
  const named = DAY_THEN_NAME.exec(text) ?? NAME_THEN_DAY.exec(text);
  if (named !== null) {
    const { year, month, day } = named.groups!;
    const ms = dateMs(fullYear(year!), MONTHS.indexOf(month!) + 1, Number(day));
    return Number.isNaN(ms) ? undefined : [[ms], text.slice(named[0].length)];
  }
  const compact = COMPACT.exec(text);
  if (compact === null) return undefined;
  const [whole, year, month, day, hour, minute, second = "00"] = compact;
  const ms = dateMs(Number(year), Number(month), Number(day));
  // Ten digits are epoch seconds, and never match: the hour comes with its minutes.
  return Number.isNaN(ms) ? undefined : [[ms], (hour ? `${hour}:${minute}:${second}` : "") + text.slice(whole.length)];
}

/** Dates with points are day first wherever they are written; with dashes and a short year, anything goes. */
function plausibleOrders([, first, separator, , last]: RegExpExecArray): readonly DateOrder[] {
  if (first!.length > 2 || separator === "年") return ["ymd"];
  if (separator === ".") return ["dmy"];
  return separator === "-" && last!.length <= 2 ? DATE_ORDERS : ["dmy", "mdy"];
}

function inOrder([, a, , b, c]: RegExpExecArray, order: DateOrder): number {
  const part = (letter: string): string => [a, b, c][order.indexOf(letter)]!;
  return dateMs(fullYear(part("y")), Number(part("m")), Number(part("d")));
}

function fullYear(digits: string): number {
  const year = Number(digits);
  if (digits.length === 2) return year + (year < 70 ? 2000 : 1900);
  return digits.length === 4 ? year : Number.NaN;
}

function clockOf(text: string): { ms: number; offsetMs: number | undefined } | undefined {
  const parts = CLOCK.exec(text);
  if (parts === null) return undefined;
  const [
    ,
    halfBefore,
    hours,
    minutes,
    seconds = 0,
    fraction = "",
    halfAfter,
    utc,
    sign,
    offsetHours,
    offsetMinutes = 0,
  ] = parts;
  const half = halfAfter ?? halfBefore;
  const isAfternoon = half === "p" || half === "下午";
  if (half !== undefined && Number(hours) > 12 && !isAfternoon) return undefined;
  const hour = half === undefined ? Number(hours) : (Number(hours) % 12) + (isAfternoon ? 12 : 0);
  const ms = clockMs(hour, Number(minutes), Number(seconds)) + Number(fraction.slice(0, 3).padEnd(3, "0"));
  const offsetMs = (Number(offsetHours ?? 0) * 60 + Number(offsetMinutes)) * (sign === "-" ? -MINUTE_MS : MINUTE_MS);
  if (Number.isNaN(ms) || Math.abs(offsetMs) > DAY_MS) return undefined;
  return { ms, offsetMs: utc === undefined && sign === undefined ? undefined : offsetMs };
}

function fromNumber(text: string, zone: Zone, { serial }: TimeStyle): number | undefined {
  let value = Number(text.replace(",", "."));
  if (serial && value < 1e6) {
    // A spreadsheet saves as many decimals as it shows; nine of them are needed to tell milliseconds.
    const stepMs = /[.,]\d{9}/.test(text) ? 1 : SECOND_MS;
    return zone.toUtc(Math.round(((value - SERIAL_OF_1970) * DAY_MS) / stepMs) * stepMs);
  }
  // Databases export microseconds and nanoseconds.
  if (value >= 1e15) value /= value >= 1e18 ? 1e6 : 1e3;
  return parseTimestamp(value, zone);
}
