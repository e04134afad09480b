import { parseSpelledTime } from "../../rules/time/spelling.ts";
import { zoneOf } from "../../rules/time/zone.ts";
import { UsageError } from "../../rules/usage-error.ts";

/** From this time, and before that one, as a caller writes them. */
export interface SpanQuery {
  from?: string | undefined;
  to?: string | undefined;
}

/** A time with no offset is in the site's zone. */
export function timeOf(name: string, text: string | undefined, zone: string): number | undefined {
  if (text === undefined) return undefined;
  // An unescaped + in a query string arrives as a space.
  const ms = parseSpelledTime(text.replace(/(?<=T[\d:.]+) (?=\d\d:?\d\d$)/, "+"), zoneOf(zone));
  if (!Number.isFinite(ms)) throw new UsageError(`"${name}" is not a time. Write it as 2026-03-02T08:00:00Z.`);
  return ms;
}

export function spanOf({ from, to }: SpanQuery, zone: string): { fromMs?: number; toMs?: number } {
  const [fromMs, toMs] = [timeOf("from", from, zone), timeOf("to", to, zone)];
  if ((fromMs ?? -Infinity) > (toMs ?? Infinity)) throw new UsageError('"from" is after "to".');
  return { fromMs, toMs };
}
