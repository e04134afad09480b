export const RADIANS = Math.PI / 180;
const EARTH_RADIUS_KM = 6371.0088;
/** The length of a degree of latitude. */
export const DEGREE_M = EARTH_RADIUS_KM * 1000 * RADIANS;
/** Up to this many degrees apart, a flat map errs by less than a millionth. */
const FLAT_DEGREES = 0.1;

/** The great-circle distance. */
export function distanceKm(lat1: number, lon1: number, lat2: number, lon2: number): number {
  const north = (lat2 - lat1) * RADIANS;
  const east = (lon2 - lon1) * RADIANS;
  if (Math.abs(north) + Math.abs(east) < FLAT_DEGREES * RADIANS) {
    const across = east * Math.cos((lat1 + lat2) * (RADIANS / 2));
    return EARTH_RADIUS_KM * Math.sqrt(north * north + across * across);
  }
  const haversine =
    Math.sin(north / 2) ** 2 + Math.cos(lat1 * RADIANS) * Math.cos(lat2 * RADIANS) * Math.sin(east / 2) ** 2;
  return 2 * EARTH_RADIUS_KM * Math.asin(Math.sqrt(Math.min(1, haversine)));
}

/** The most degrees of longitude that lie within `metres` of a point at this latitude. */
export function lonReach(lat: number, metres: number): number {
  const arc = metres / DEGREE_M;
  return Math.abs(lat) + arc >= 90 ? 180 : Math.asin(Math.sin(arc * RADIANS) / Math.cos(lat * RADIANS)) / RADIANS;
}
