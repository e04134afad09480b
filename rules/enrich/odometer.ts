/** Many odometers count whole kilometres. */
const COARSEST_STEP_KM = 1;
const TOP_SPEED_KMH = 200;
/** Between readings this close, fixes and speed say better than an odometer's step when the distance was covered. */
const DENSE_MS = 10_000;

export interface OdometerState {
  km: number | null;
  /** When the odometer first showed `km`. */
  ts: number;
  /** Distance reported since then. */
  reportedKm: number;
  /** Distance that the odometer has counted and that is not yet reported; negative if too much was. */
  owedKm: number;
}

function isPossible(state: OdometerState, countedKm: number, ts: number): boolean {
  return countedKm <= (TOP_SPEED_KMH * (ts - state.ts)) / 3_600_000 + COARSEST_STEP_KM;
}

/** What the odometer has counted beyond the reported distance and its own coarseness, as it does in a tunnel. */
export function unseenKm(state: OdometerState, odometer: number | undefined, ts: number): number {
  if (odometer === undefined || state.km === null || !isPossible(state, odometer - state.km, ts)) return 0;
  return Math.max(0, odometer - state.km - Math.max(state.reportedKm, COARSEST_STEP_KM));
}

/** The distance since the previous reading: the estimate from fixes and speed, kept in step with a sane odometer. */
export function checkedDistance(
  state: OdometerState,
  odometer: number | undefined,
  estimateKm: number,
  ts: number,
  elapsedMs: number,
): number {
  if (odometer === undefined && state.km === null) return estimateKm;
  state.reportedKm += estimateKm;
  if (odometer !== undefined && odometer !== state.km) {
    const countedKm = odometer - (state.km ?? Number.NaN);
    const sane =
      countedKm > 0 && countedKm >= state.reportedKm / 1.2 - COARSEST_STEP_KM && isPossible(state, countedKm, ts);
    if (sane) state.owedKm += countedKm - state.reportedKm;
    state.km = odometer;
    state.ts = ts;
    state.reportedKm = 0;
  }
  const mostKm = elapsedMs <= DENSE_MS && estimateKm > 0 ? estimateKm : Number.POSITIVE_INFINITY;
  const settledKm = Math.max(-estimateKm, Math.min(state.owedKm, mostKm));
  state.owedKm -= settledKm;
  if (Math.abs(state.owedKm) < 1e-9) state.owedKm = 0;
  return estimateKm + settledKm;
}
