import { distanceKm } from "../geo/distance.ts";
import { HOUR_MS } from "../time/duration.ts";
import { type Fix, MOVING_KMH } from "./sample.ts";

/** Fixes of a standing truck wander this far. */
export const DRIFT_KM = 0.05;
/** A truck that is driving has gone further than that by now. */
const SETTLED_MS = (HOUR_MS * DRIFT_KM) / MOVING_KMH;

/** The place that a device with no speed of its own has stayed near since `ts`. */
export interface Anchor extends Fix {
  standing: boolean;
}

/** Tells drift from driving by fixes alone. Returns how far the truck has gone, where its last fix is `straightKm` away. */
export function withoutDrift(
  state: { anchor?: Anchor | undefined },
  { lat, lon, ts }: Fix,
  straightKm: number,
): number {
  const { anchor } = state;
  const awayKm = anchor ? distanceKm(anchor.lat, anchor.lon, lat, lon) : Number.POSITIVE_INFINITY;
  if (!anchor || awayKm > DRIFT_KM) {
    state.anchor = { lat, lon, ts, standing: false };
    return anchor?.standing ? awayKm : straightKm;
  }
  if (anchor.standing) return 0;
  if (ts - anchor.ts >= SETTLED_MS) state.anchor = { lat, lon, ts, standing: true };
  return straightKm;
}
