import { URGENCY } from "../compile/rule.ts";
import { takeSnapshot } from "./snapshots.ts";
import { type DriverState, enrichDriver } from "../enrich/driver.ts";
import { Sample } from "../enrich/sample.ts";
import type { Subject } from "../erasure/subject.ts";
import { StoredDriverAssignments } from "./driver-assignments.ts";
import type { LiveEngine } from "./engine.ts";
import { EVER, removeKeyedState, settleFloor } from "./forgetting.ts";
import { snapshotBefore, type TimeRange } from "./keyed-state.ts";
import { type Task, until } from "./task.ts";
import { readingsAfter } from "./trace.ts";
import type { Track } from "./track.ts";
import { TrackProcessor } from "./track-processor.ts";

/** The stored readings, as the erasure of a driver needs them. */
export interface ErasableReadings {
  /** Whether any reading of a track names the driver. */
  name(track: string, driver: Subject): Task<boolean>;
  /** Prepares the removal of a track's readings in some ranges, both ends included. Returns what carries it out. */
  prepareRemoval(track: string, ranges: TimeRange[]): Task<() => void>;
}

export function* eraseDeviceTracks(engine: LiveEngine, device: string): Task {
  const { registry } = engine;
  yield* until(() => registry.tracksOf(device).every(({ rewinding }) => rewinding === null));
  for (const track of registry.tracksOf(device)) removeKeyedState(engine, track);
}

/** The times of the readings that name the driver, or that were taken while they were punched in. */
function* shiftsOf({ parts }: LiveEngine, track: Track, driver: Subject, atFloor?: TrackProcessor): Task<TimeRange[]> {
  const held = atFloor?.place().driver === driver.id;
  const state: DriverState = { name: held ? driver.id : null, namedAt: held ? track.floor : 0, named: false };
  const assignments = new StoredDriverAssignments(parts.seriesStore, track.name);
  const maxGapMs = parts.siteVersions.current.site.kinds.get(track.kind)?.maxGapMs ?? 0;
  const shifts: TimeRange[] = [];
  let shift: TimeRange | undefined;
  // This goes on past the track's newest reading, to those that are dated ahead of their time.
  for (const reading of readingsAfter(parts.history, track.name, EVER)) {
    const sample = new Sample(reading, {}, {});
    track
      .siteVersionAt(Math.max(reading.ts, track.floor + 1), parts.siteVersions)
      .site.kinds.get(track.kind)
      ?.screen.apply(sample);
    enrichDriver(state, sample, assignments, maxGapMs);
    if (state.name !== driver.id && !driver.isIn(reading.fields)) shift = undefined;
    else if (shift) shift.to = reading.ts;
    else shifts.push((shift = { from: reading.ts, to: reading.ts }));
    yield;
  }
  return shifts;
}

function remembers(processor: TrackProcessor | undefined, driver: Subject): boolean {
  const saved = processor?.save();
  return saved !== undefined && driver.mayBeIn(saved) && processor?.without(driver).save() !== saved;
}

/**
 * Takes a driver out of every track, and removes the readings of their shifts. A truck that they drove is never run
 * again across the gaps, which would give their driving to others: its floor goes to its newest reading.
 */
export function* eraseDriverTracks(engine: LiveEngine, driver: Subject, readings: ErasableReadings): Task {
  const { registry, parts } = engine;
  for (const track of [...registry.tracks()].filter(({ heard }) => heard)) {
    yield;
    const saved = snapshotBefore(parts.seriesStore, track, track.floor + 1)?.state;
    const atFloor = saved && driver.mayBeIn(saved) ? new TrackProcessor(track, parts.siteVersions, saved) : undefined;
    const remembered = remembers(track.processor, driver) || remembers(atFloor, driver);
    if (!remembered && !(yield* readings.name(track.name, driver))) continue;
    const remove = yield* readings.prepareRemoval(track.name, yield* shiftsOf(engine, track, driver, atFloor));
    while (track.late || track.rewinding || track.lags) {
      yield* until(() => track.rewinding === null);
      if (track.lags) engine.hurry(track);
      else engine.refresh(track);
    }
    // All of this goes into one checkpoint: half of it could not be found again after a crash.
    remove();
    registry.edit(track);
    track.processor = track.processor.without(driver);
    takeSnapshot(engine.parts.seriesStore, track);
    settleFloor(engine, track, track.newest);
    track.urgency = URGENCY.now;
    engine.refresh(track);
  }
}
