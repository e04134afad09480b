import { DAY_MS } from "../time/duration.ts";
import type { Sample } from "./sample.ts";

/** A step is a spike only if it is this large, and this many times the meter's last rate. */
const SPIKE_KWH = 100;
const SPIKE_TIMES = 50;

export interface EnergyState {
  kwh: number;
  ts: number;
  /** The last rate, in kWh a millisecond. */
  rate: number;
  /** A value that does not follow from `kwh`: a glitch, or the first of a new meter. The next one tells. */
  odd: number | null;
  /** The register before the last change of meter, plus what has been counted since, in case it comes back. */
  former: number | null;
}

function follows(state: EnergyState, from: number, kwh: number, ts: number): boolean {
  const step = kwh - from;
  if (step < 0) return false;
  if (step <= SPIKE_KWH) return true;
  const elapsedMs = Math.max(ts - state.ts, 60_000);
  if (state.rate > 0) return step <= SPIKE_TIMES * state.rate * elapsedMs || step < from / 100;
  // With no rate to go by, all that the register has counted is taken to have needed at least a day.
  return step < from * Math.min(1, elapsedMs / DAY_MS);
}

/** Sets the energy since the previous reading from a register that may dip, spike or start again. Never negative. */
export function enrichEnergy(state: EnergyState | null, sample: Sample, kwh: number): EnergyState {
  const { ts } = sample;
  sample.energy = 0;
  if (state === null) return { kwh, ts, rate: 0, odd: null, former: null };
  const { former, odd } = state;
  if (former !== null && kwh >= former - SPIKE_KWH / 10 && kwh - state.kwh > former / 2) {
    sample.energy = Math.max(0, kwh - former);
    state.former = null;
  } else if (follows(state, state.kwh, kwh, ts)) {
    sample.energy = kwh - state.kwh;
    if (former !== null) state.former = kwh < former / 4 ? former + sample.energy : null;
  } else if (
    odd !== null &&
    kwh > odd &&
    (odd > state.kwh || kwh < state.kwh - SPIKE_KWH / 10 || kwh < state.kwh / 2)
  ) {
    // Two values that follow each other. After a rise at the same pace, the rise was real too.
    const real = odd > state.kwh && odd - state.kwh <= SPIKE_TIMES * (kwh - odd);
    sample.energy = kwh - (real ? state.kwh : odd);
    state.former = odd < state.kwh ? state.kwh + sample.energy : null;
  } else {
    state.odd = kwh;
    return state;
  }
  if (sample.energy > 0 && ts > state.ts) state.rate = sample.energy / (ts - state.ts);
  state.kwh = kwh;
  state.ts = ts;
  state.odd = null;
  return state;
}

/** The last power of a meter that has sent no register. */
export interface PowerState {
  kw: number;
  ts: number;
}

/** Sets the energy from the mean of this power and the last, unless that is stale. */
export function enrichPower(before: PowerState | null, sample: Sample, kw: number, maxGapMs: number): PowerState {
  const { ts } = sample;
  const state = before ?? { kw, ts };
  sample.energy = ts - state.ts > maxGapMs ? 0 : (Math.max(0, (state.kw + kw) / 2) * (ts - state.ts)) / 3_600_000;
  state.kw = kw;
  state.ts = ts;
  return state;
}
