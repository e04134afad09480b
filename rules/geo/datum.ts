import { RADIANS } from "./distance.ts";

/** GCJ-02 is defined on the Krasovsky ellipsoid. */
const AXIS_M = 6_378_245;
const ECCENTRICITY_SQUARED = 0.006693421622965943;
/** Each round cuts the error some hundredfold; three leave millimetres. */
const ROUNDS = 3;

/** Undoes the shift that Chinese maps put on positions. Outside China's bounding box there is none. */
export function gcj02ToWgs84(lat: number, lon: number): [lat: number, lon: number] {
  if (lon < 72.004 || lon > 137.8347 || lat < 0.8293 || lat > 55.8271) return [lat, lon];
  let guess: [number, number] = [lat, lon];
  for (let round = 0; round < ROUNDS; round++) {
    const [north, east] = shiftAt(...guess);
    guess = [lat - north, lon - east];
  }
  return guess;
}

function wave(metres: number, halfTurns: number): number {
  return ((2 * metres) / 3) * Math.sin(halfTurns * Math.PI);
}

/** The shift in degrees at a WGS 84 position. */
function shiftAt(lat: number, lon: number): [north: number, east: number] {
  const x = lon - 105;
  const y = lat - 35;
  const shared = 0.1 * x * y + wave(20, 6 * x) + wave(20, 2 * x);
  const root = Math.sqrt(Math.abs(x));
  const northWaves = wave(20, y) + wave(40, y / 3) + wave(160, y / 12) + wave(320, y / 30);
  const eastWaves = wave(20, x) + wave(40, x / 3) + wave(150, x / 12) + wave(300, x / 30);
  const northM = -100 + 2 * x + 3 * y + 0.2 * y * y + 0.2 * root + shared + northWaves;
  const eastM = 300 + x + 2 * y + 0.1 * x * x + 0.1 * root + shared + eastWaves;
  const squash = 1 - ECCENTRICITY_SQUARED * Math.sin(lat * RADIANS) ** 2;
  const meridianRadiusM = (AXIS_M * (1 - ECCENTRICITY_SQUARED)) / squash ** 1.5;
  const parallelRadiusM = (AXIS_M / Math.sqrt(squash)) * Math.cos(lat * RADIANS);
  return [northM / meridianRadiusM / RADIANS, eastM / parallelRadiusM / RADIANS];
}
