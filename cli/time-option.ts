import { parseSpelledTime } from "../rules/time/spelling.ts";
import type { Zone } from "../rules/time/zone.ts";
import { UsageError } from "../rules/usage-error.ts";

/** A time as a user types it after a flag. */
export function timeOption(flag: string, text: string | undefined, zone: Zone): number | undefined {
  if (text === undefined) return undefined;
  const ms = text === "now" ? Date.now() : parseSpelledTime(text, zone);
  if (ms === undefined) throw new UsageError(`${flag} "${text}" is not a time. Write it as 2026-03-02T08:00:00Z.`);
  if (Number.isNaN(ms))
    throw new UsageError(`${flag} "${text}" could have the day or the month first. Write it as 2026-03-02.`);
  return ms;
}
