import { URGENCY } from "../compile/rule.ts";
import type { Group } from "./group.ts";
import type { Track } from "./track.ts";

// When changes that no alarm hangs on are published. A large fleet, of `heard` tracks, could otherwise do nothing else.

/** How often a track that is reporting is looked at, and how often at most a window's rows are refreshed. */
export const TIMER_MS = 1000;
/** A running total is published once its device has paused this long, and otherwise at this age. */
const PAUSE_MS = 1500;
const TOTALS_MS = 30_000;
const ROWS_MS_A_DEVICE = 2;
/** What no record waits for is published less often still in a fleet of over 10,000. */
const UNSEEN_MS_A_DEVICE = 3;

/** How often open rows are refreshed. */
function rowsMs(heard: number): number {
  return Math.min(TOTALS_MS, Math.max(TIMER_MS, heard * ROWS_MS_A_DEVICE));
}

/** The uptime at which what has changed in a track's live outputs is to be published. */
export function publishAt(track: Track, heard: number): number {
  const { urgency, heardAt } = track;
  const { staleAt } = track.page;
  if (urgency === URGENCY.none) return Number.POSITIVE_INFINITY;
  if (urgency === URGENCY.now) return 0;
  if (urgency === URGENCY.soon) return staleAt + rowsMs(heard);
  if (track.awaited) return Math.min(staleAt + TOTALS_MS, heardAt + PAUSE_MS);
  return staleAt + Math.max(TOTALS_MS, heard * UNSEEN_MS_A_DEVICE);
}

/** The uptime from which a debounced group may be merged again. */
export function mergeAt({ freshAt }: Group, heard: number): number {
  return freshAt + Math.max(TIMER_MS, rowsMs(heard) / 4);
}
