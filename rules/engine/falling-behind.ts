import type { CatchUpQueue } from "./catch-up-queue.ts";
import type { EngineParts } from "./ports.ts";
import { takeSnapshot } from "./snapshots.ts";
import type { Track } from "./track.ts";

/**
 * Has the rules that have taken more than their share leave out a track's readings from `nextMs` on. Without it, a
 * refresh is at hand, and they leave that out too if their outputs are known.
 */
export function leaveBehind(parts: EngineParts, catchUps: CatchUpQueue, track: Track, nextMs?: number): void {
  const { siteVersions, seriesStore, clock, gauges } = parts;
  const { page, processor } = track;
  const fromMs = nextMs ?? track.newest + 1;
  // No snapshot can lie between two readings of one time.
  if (processor.ts !== null && fromMs <= track.newest) return;
  for (const { listedId: rule } of processor.rulesAt(siteVersions.current, fromMs)) {
    if (!gauges?.shares.behind.detector.has(rule) || track.lags?.some((lag) => lag.rule === rule)) continue;
    const outputs = track.provisional.length === 0 ? [] : track.slowOutputs?.get(rule);
    if (!outputs && nextMs === undefined) continue;
    if (page.sinceSnapshot > 0) takeSnapshot(seriesStore, track);
    track.lags = [...(track.lags ?? []), { rule, fromMs, sinceAt: clock.uptimeMs }];
    catchUps.add(rule, track, clock.uptimeMs);
    // Known outputs stay as they were last emitted. The next step emits any others once more.
    if (!outputs) continue;
    const own = new Set(outputs);
    track.final = track.final.concat(track.provisional.filter((address) => own.has(address)));
    track.provisional = track.provisional.filter((address) => !own.has(address));
    processor.dropState(rule);
  }
}
