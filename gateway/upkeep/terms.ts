import type { Site } from "../../rules/site/site.ts";
import { parseDuration } from "../../rules/time/duration.ts";

/** Longer than any rest, so that no driving time is lost with an idle device or group. */
const LEAST_IDLE_MS = 7 * 24 * 3_600_000;

/** What a site says about retention. Ages are in the gateway's running time, which no wrong clock can inflate. */
export interface Terms {
  readingsMs: number;
  recordsMs: number;
  partsMs: number;
  /** After which the engine forgets a device or a group that has nothing open. */
  idleMs: number;
  maxBytes: number;
}

export function termsOf({ settings, lateHorizonMs }: Site): Terms {
  const written = (settings.retention ?? {}) as { readings?: string; events?: string; maxBytes?: number };
  const readingsMs = parseDuration(written.readings ?? "30d") as number;
  return {
    readingsMs,
    recordsMs: parseDuration(written.events ?? "365d") as number,
    partsMs: Math.min(readingsMs, lateHorizonMs),
    idleMs: Math.max(readingsMs, lateHorizonMs, LEAST_IDLE_MS),
    maxBytes: written.maxBytes ?? Number.POSITIVE_INFINITY,
  };
}
