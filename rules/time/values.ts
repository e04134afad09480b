// Reads the values that expressions take as times. Each reader gives epoch milliseconds, undefined for what is no time,
// and NaN for a date such as 03/04/2026, which could be day first or month first.
import { LRUCache } from "lru-cache";
import { areSerialDates, parseSpelledTime } from "./spelling.ts";
import { parseIso } from "./timestamp.ts";
import type { Zone } from "./zone.ts";

const LONGEST_TIME = 80;
const NUMERIC = /^\s*[\d]*([.,]\d*)?\s*$/;
const FULL_YEAR = /(?<!\d)(19|2\d)\d\d(?!\d)/;
/** A smaller number could be epoch seconds, or a date such as 202603020805. */
const SURELY_MS = 1e12;
const YEAR_10000_MS = 253_402_300_800_000;

/** An attribute is read again for each reading, and only ISO 8601 is quick to parse. */
const spelled = new LRUCache<string, { zone: Zone; ms: number | undefined }>({
  // With `max` it would take all its room at once.
  maxSize: 50_000,
  sizeCalculation: () => 1,
});

function fromText(text: string, zone: Zone): number | undefined {
  if (text.length > LONGEST_TIME) return undefined;
  const iso = parseIso(text, 0, text.length, zone);
  if (!Number.isNaN(iso)) return iso;
  let known = spelled.get(text);
  if (known?.zone !== zone) {
    known = { zone, ms: parseSpelledTime(text, zone, { serial: areSerialDates([text]) }) };
    spelled.set(text, known);
  }
  return known.ms;
}

/** A time in any form: as people write it, as epoch seconds or milliseconds, or as a spreadsheet's day number. */
export function readTime(value: unknown, zone: Zone): number | undefined {
  if (typeof value === "string") return fromText(value, zone);
  if (typeof value !== "number") return undefined;
  return value >= SURELY_MS && value < YEAR_10000_MS ? value : fromText(String(value), zone);
}

/** For where a number may be a duration: it stays as it is. */
export function readTimeText(value: unknown, zone: Zone): number | undefined {
  if (typeof value === "number") return value;
  return typeof value === "string" && !NUMERIC.test(value) ? fromText(value, zone) : undefined;
}

/** For where nothing says that a time is meant. The year must have four digits, so that version 1.2.30 stays text. */
export function readPlainDate(value: unknown, zone: Zone): number | undefined {
  return typeof value !== "string" || FULL_YEAR.test(value) ? readTimeText(value, zone) : undefined;
}

/** The time, if it is one that a calendar can show. */
export function knownTime(ms: number | undefined): number | undefined {
  return ms !== undefined && ms >= -YEAR_10000_MS / 10 && ms < YEAR_10000_MS ? ms : undefined;
}
