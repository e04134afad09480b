import type { Reading } from "../reading.ts";
import type { Attrs } from "../records.ts";
import type { Kind } from "../site/site.ts";
import { circuitOf, sumCircuits } from "./circuits.ts";
import { type DriverAssignments, enrichDriver } from "./driver.ts";
import { enrichMeter } from "./energy.ts";
import type { EnrichmentState } from "./enrichment-state.ts";
import { enrichFuel } from "./fuel.ts";
import { enrichHeld } from "./held.ts";
import { enrichMotion, startMotion } from "./motion.ts";
import { gapOf, notePace } from "./pace.ts";
import { enrichPhases } from "./phases.ts";
import { MOVING_KMH, numberIn, Sample } from "./sample.ts";

/** What enrichment needs of a kind. */
export type KindTerms = Pick<Kind, "maxGapMs" | "paced" | "hold"> & Partial<Pick<Kind, "screen">>;

/** For the stored readings of a kind that the site has no longer. */
export const NO_KIND: KindTerms = { maxGapMs: 0, paced: false, hold: [] };

/** A reading's whole way through enrichment. `state.ts` is the time of the one before, and is the caller's to move on. */
export function enrich(
  state: EnrichmentState & { readonly ts: number | null },
  reading: Reading,
  attrs: Attrs,
  kind: KindTerms,
  track: { readonly assignments: DriverAssignments },
  punches: { push(punch: { type: "punch"; driver: string; time: number }): unknown },
): Sample {
  const { paced } = kind;
  const sample = new Sample(reading, attrs, state.memories);
  kind.screen?.apply(sample);
  const { ts, fields } = sample;
  const elapsedMs = ts - (state.ts ?? ts);
  sample.elapsed = elapsedMs / 1000;
  if (paced && elapsedMs > 0) notePace(state.pace, elapsedMs, kind.maxGapMs);
  const maxGapMs = (sample.maxGapMs = paced ? gapOf(state.pace, kind.maxGapMs) : kind.maxGapMs);
  if (state.motion || fields.lat !== undefined || fields.speed !== undefined || fields.odometer !== undefined) {
    enrichMotion((state.motion ??= startMotion()), sample, elapsedMs, kind.maxGapMs);
    if (sample.heldSpeed !== undefined) state.pace.wasMoving = sample.heldSpeed > MOVING_KMH;
  }
  sample.nextGapMs = paced ? gapOf(state.pace, kind.maxGapMs) : maxGapMs;
  if (state.driver || fields.driver !== undefined) {
    state.driver ??= { name: null, namedAt: 0, named: false };
    const claims = enrichDriver(state.driver, sample, track.assignments, maxGapMs);
    if (claims && sample.driver !== null && !reading.foreign)
      punches.push({ type: "punch", driver: sample.driver, time: ts });
  }
  sample.fuelFromMs = state.fuel?.ts;
  const litres = numberIn(fields.fuel);
  if (state.fuel || litres !== undefined) state.fuel = enrichFuel(state.fuel, sample, litres ?? 0);
  if (reading.kind === "meter") state.phases = enrichPhases(state.phases, sample);
  const circuit = circuitOf(state, sample);
  // The first circuit is all that many devices have, and is counted where a meter without circuits is.
  if (fields.kwh !== undefined || fields.kw !== undefined) enrichMeter(circuit?.number ? circuit : state, sample);
  if (circuit) sumCircuits(state.circuits!, circuit, sample);
  if (state.held || kind.hold.length > 0) state.held = enrichHeld(state.held, sample, kind.hold);
  return sample;
}
