import type { EngineParts, SeriesStore } from "./ports.ts";
import type { Track } from "./track.ts";
import { type Snapshot, snapshotAfter, snapshotBefore, putSnapshot, removeSnapshot } from "./keyed-state.ts";
import { readingsPerSnapshot } from "./replay-sources.ts";

const KEEP_ONE_IN = 8;
/** Snapshots further apart than this are all kept: retention can only forget a track up to a snapshot. */
const DENSE_MS = 3_600_000;

/** Saves a track's state where a rewind can start from it. */
export function takeSnapshot(seriesStore: SeriesStore, track: Track): void {
  const state = track.processor.save();
  putSnapshot(seriesStore, track, { time: track.newest, state, final: track.final });
  track.final = [];
  track.page.sinceSnapshot = 0;
  track.page.snapshotEvery = readingsPerSnapshot(state.length);
}

export function snapshotIfDue(seriesStore: SeriesStore, track: Track): void {
  if (track.page.sinceSnapshot < (track.page.snapshotEvery ||= readingsPerSnapshot(0))) return;
  thinSnapshots(seriesStore, track);
  takeSnapshot(seriesStore, track);
}

/** Whether a rule that is behind goes on from a snapshot. */
function isStartOfLag({ lags }: Track, { time }: Snapshot, next: Snapshot | undefined): boolean {
  return lags?.some(({ fromMs }) => time < fromMs && fromMs <= (next?.time ?? fromMs)) ?? false;
}

/**
 * Most late readings are only a little late, so a track needs close snapshots at its end alone, and older ones would take
 * more disk than its readings. To be called before a new snapshot is made.
 */
function thinSnapshots(seriesStore: SeriesStore, track: Track): void {
  if (track.rewinding) return;
  const last = snapshotBefore(seriesStore, track, track.newest);
  const older = last && snapshotBefore(seriesStore, track, last.time);
  if (!last || !older || older.time <= track.floor || last.time - older.time > DENSE_MS) return;
  if (isStartOfLag(track, older, last)) return;
  track.page.thinned = (track.page.thinned + 1) % KEEP_ONE_IN;
  if (track.page.thinned === 0) return;
  removeSnapshot(seriesStore, track, older);
  putSnapshot(seriesStore, track, { ...last, final: [...older.final, ...last.final] });
}

/** Removes the snapshot from which a rule has just caught up, unless enough readings lie between it and the one before. */
export function dropLagSnapshot({ seriesStore, history }: EngineParts, track: Track, fromMs: number): void {
  const snapshot = snapshotBefore(seriesStore, track, fromMs);
  if (!snapshot || snapshot.time <= track.floor) return;
  const next = snapshotAfter(seriesStore, track, snapshot.time);
  if (isStartOfLag(track, snapshot, next)) return;
  const afterMs = snapshotBefore(seriesStore, track, snapshot.time)?.time ?? Number.MIN_SAFE_INTEGER;
  const least = readingsPerSnapshot(0);
  const readings = history.after(track.name, afterMs, least).filter(({ ts }) => ts <= snapshot.time).length;
  if (readings >= least) return;
  removeSnapshot(seriesStore, track, snapshot);
  if (next) return putSnapshot(seriesStore, track, { ...next, final: [...snapshot.final, ...next.final] });
  track.final = [...snapshot.final, ...track.final];
  track.page.sinceSnapshot += readings;
}
