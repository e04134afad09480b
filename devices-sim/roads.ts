import CheapRuler from "cheap-ruler";

type Point = [lon: number, lat: number];

/** A straight piece of road. */
export interface Leg {
  fromKm: number;
  toKm: number;
  lat: number;
  lon: number;
  latPerKm: number;
  lonPerKm: number;
  heading: number;
}

export interface Road {
  /** A ring has no ends. Any other road has a depot at each. */
  ring: boolean;
  lengthKm: number;
  legs: readonly Leg[];
  tunnel: readonly [fromKm: number, toKm: number];
}

// The towns are real and the depots and roads are made up. examples/fleet/fences/ is drawn around them.
const NANCHANG_NORTH: Point = [115.88, 28.76];
const NANCHANG_SOUTH: Point = [115.93, 28.56];
const JIUJIANG: Point = [115.96, 29.66];
const FUZHOU: Point = [116.34, 27.99];
const GAOAN: Point = [115.39, 28.43];

/** Cuts every corner, over and over (Chaikin's method), until a truck can take the bends at speed. */
function smooth(points: Point[], ring: boolean): Point[] {
  let line = points;
  for (let pass = 0; pass < 5; pass++) {
    const cut = line.slice(1).flatMap(([lon, lat], index): Point[] => {
      const [fromLon, fromLat] = line[index]!;
      return [0.25, 0.75].map((share) => [fromLon + (lon - fromLon) * share, fromLat + (lat - fromLat) * share]);
    });
    line = ring ? [...cut, cut[0]!] : [line[0]!, ...cut, line.at(-1)!];
  }
  return line;
}

function road(tunnel: Road["tunnel"], ...points: Point[]): Road {
  const ring = points[0] === points.at(-1);
  const line = smooth(points, ring);
  let lengthKm = 0;
  const legs = line.slice(1).map((to, index): Leg => {
    const from = line[index]!;
    const ruler = new CheapRuler(from[1]);
    const km = ruler.distance(from, to);
    const fromKm = lengthKm;
    lengthKm += km;
    return {
      fromKm,
      toKm: lengthKm,
      lon: from[0],
      lat: from[1],
      lonPerKm: (to[0] - from[0]) / km,
      latPerKm: (to[1] - from[1]) / km,
      heading: (ruler.bearing(from, to) + 360) % 360,
    };
  });
  return { ring, lengthKm, legs, tunnel };
}

const RING_TOP: Point = [115.9, 28.84];

// biome-ignore format: a road reads best as one run of points
export const ROADS: readonly Road[] = [
  road([18, 19.8], RING_TOP, [115.75, 28.8], [115.7, 28.66], [115.76, 28.52], [115.93, 28.48], [116.06, 28.57], [116.05, 28.76], RING_TOP),
  road([84, 86.2], NANCHANG_NORTH, [115.85, 28.9], [115.79, 29.03], [115.79, 29.2], [115.76, 29.33], [115.84, 29.5], [115.89, 29.61], JIUJIANG),
  road([52, 53.1], NANCHANG_SOUTH, [116.02, 28.47], [116.08, 28.33], [116.2, 28.22], [116.24, 28.07], FUZHOU),
  road([8, 10.4], NANCHANG_NORTH, [115.8, 28.7], [115.74, 28.6], [115.6, 28.52], [115.5, 28.49], GAOAN),
  road([11, 12.5], NANCHANG_SOUTH, [115.96, 28.62], [115.94, 28.69], [115.89, 28.71], NANCHANG_NORTH),
];
