import { FileFault } from "../tables/fault.ts";
import { type Box, boundsOf, Chain } from "./chain.ts";
import { DEGREE_M, distanceKm, lonReach, RADIANS } from "./distance.ts";

/** A corridor is indexed in pieces of this many edges, so that a long route does not claim all the land it spans. */
const PIECE_EDGES = 16;

/** One ring, circle or piece of a corridor. */
export interface Shape {
  role: "shell" | "hole" | "circle" | "corridor";
  /** The position of its fence in the set. */
  fence: number;
  /** Shared by a shell and its holes. */
  polygon: number;
  /** A circle's is one edge from its centre to its centre. */
  chain: Chain;
  radiusM: number;
}

/** Gathers the shapes of a set. Coordinates come as longitude and latitude of each vertex in turn. */
export class Shapes {
  readonly list: Shape[] = [];
  /** West, south, east and north of each shape. */
  readonly boxes: number[] = [];
  /** Square metres by fence. */
  readonly areas: number[] = [];
  private polygons = 0;

  /** The first ring is the shell. A ring need not repeat its first vertex. */
  addPolygon(fence: number, rings: readonly number[][]): void {
    const polygon = this.polygons++;
    rings.forEach((written, index) => {
      const ring = closed(written);
      const box = boundsOf(ring);
      if (box[2] - box[0] >= 720) throw new FileFault("a ring winds round the globe more than once");
      this.place(ring, box, index === 0 ? "shell" : "hole", fence, polygon, 0);
      this.grow(fence, (index === 0 ? 1 : -1) * ringArea(ring, box));
    });
  }

  /** All that lies within `radiusM` of a point or a line. */
  addAround(fence: number, written: number[], radiusM: number): void {
    const role = written.length === 2 ? "circle" : "corridor";
    const line = unwrapped(role === "circle" ? [...written, ...written] : written, false);
    for (let at = 0; at + 2 < line.length; at += PIECE_EDGES * 2) {
      const piece = line.slice(at, at + PIECE_EDGES * 2 + 2);
      const [west, south, east, north] = boundsOf(piece);
      const across = lonReach(Math.max(-south, north), radiusM);
      const up = radiusM / DEGREE_M;
      this.place(piece, [west - across, south - up, east + across, north + up], role, fence, -1, radiusM);
    }
    let lengthM = 0;
    for (let at = 2; at < line.length; at += 2) {
      lengthM += 1000 * distanceKm(line[at - 1]!, line[at - 2]!, line[at + 1]!, line[at]!);
    }
    this.grow(fence, radiusM * (Math.PI * radiusM + 2 * lengthM));
  }

  private grow(fence: number, squareMetres: number): void {
    this.areas[fence] = (this.areas[fence] ?? 0) + squareMetres;
  }

  /** A shape that reaches over the antimeridian is placed on both sides of the map. */
  private place(xy: number[], box: Box, role: Shape["role"], fence: number, polygon: number, radiusM: number): void {
    const [west, south, east, north] = box;
    for (let shift = Math.ceil((-180 - east) / 360) * 360; west + shift <= 180; shift += 360) {
      // A copy has no spare capacity, which counts with 100,000 fences.
      const chain = new Chain(shift === 0 ? xy.slice() : xy.map((value, at) => (at % 2 === 0 ? value + shift : value)));
      this.list.push({ role, fence, polygon, chain, radiusM });
      this.boxes.push(west + shift, south, east + shift, north);
    }
  }
}

/** The ring with its first vertex repeated last. One that circles the globe is closed over the nearer pole. */
function closed(written: number[]): number[] {
  const [x, y] = written as [number, number];
  const ring = unwrapped(written.at(-2) === x && written.at(-1) === y ? written : [...written, x, y], true);
  const end = ring.at(-2)!;
  if (end !== x) {
    const [, south, , north] = boundsOf(ring);
    const pole = south + north < 0 ? -90 : 90;
    ring.push(end, pole, x, pole, x, y);
  }
  return ring;
}

/** Takes each edge the short way round the globe, so that longitudes run on past 180 and do not jump. */
function unwrapped(xy: number[], isRing: boolean): number[] {
  let result = xy;
  let shift = 0;
  for (let at = 2; at < xy.length; at += 2) {
    const step = xy[at]! - xy[at - 2]!;
    if (Math.abs(step) > 180 && !(isRing && spansMap(xy, at))) shift -= Math.round(step / 360) * 360;
    if (shift === 0) continue;
    if (result === xy) result = [...xy];
    result[at]! += shift;
  }
  return result;
}

/**
 * Whether the edge that ends at `at` is meant to run across the whole map, as along Antarctica's foot. It is if the
 * ring turns along the antimeridian there; if the ring carries straight on, the edge only steps over the seam.
 */
function spansMap(ring: readonly number[], at: number): boolean {
  const onSeam = (index: number): boolean => Math.abs(Math.abs(ring[index]!) - 180) < 1e-6;
  const before = at >= 4 ? at - 4 : ring.length - 4;
  const after = at + 2 < ring.length ? at + 2 : 2;
  return onSeam(at - 2) && onSeam(at) && (onSeam(before) || onSeam(after));
}

function ringArea(ring: readonly number[], [west, south, , north]: Box): number {
  let twice = 0;
  for (let at = 2; at < ring.length; at += 2) {
    twice += (ring[at - 2]! - west) * (ring[at + 1]! - south) - (ring[at]! - west) * (ring[at - 1]! - south);
  }
  return Math.abs(twice / 2) * DEGREE_M ** 2 * Math.cos(((south + north) / 2) * RADIANS);
}
