import type { Shelf } from "./ports.ts";
import type { Track } from "./track.ts";
import { markBefore, putMark, removeMark } from "./trail.ts";

const KEEP_ONE_IN = 8;
/** Marks further apart than this are all kept: retention can only forget a track up to a mark. */
const DENSE_MS = 3_600_000;

/**
 * Most late readings are only a little late, so a track needs close marks at its end alone, and older ones would take
 * more disk than its readings. To be called before a new mark is made.
 */
export function thinMarks(shelf: Shelf, track: Track): void {
  if (track.rewinding) return;
  const last = markBefore(shelf, track, track.newest);
  const older = last && markBefore(shelf, track, last.time);
  if (!last || !older || older.time <= track.floor || last.time - older.time > DENSE_MS) return;
  track.thinned = (track.thinned + 1) % KEEP_ONE_IN;
  if (track.thinned === 0) return;
  removeMark(shelf, track, older);
  putMark(shelf, track, { ...last, sealed: [...older.sealed, ...last.sealed] });
}
