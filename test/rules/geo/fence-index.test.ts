import assert from "node:assert/strict";
import fc from "fast-check";
import inside from "point-in-polygon-hao";
import { gcj02ToWgs84 } from "../../../rules/geo/datum.ts";
import { distanceKm } from "../../../rules/geo/distance.ts";
import { box, feature, namesOf, polygon, setOf } from "./drawing.ts";

/** In degrees of latitude. */
const METRE = 1 / 111_195;
const holds = (set, ...positions) => positions.map(([lat, lon]) => set.holding(lat, lon).length > 0);

describe("distance", () => {
  it("is right near by, far off and across the antimeridian", () => {
    assert.equal(distanceKm(60, 10, 60, 10.01).toFixed(4), "0.5560");
    assert.equal(Math.round(distanceKm(0, 0, 90, 50)), 10_008);
    assert.equal(Math.round(distanceKm(10, 20, -10, -160)), 20_015);
    assert.equal(distanceKm(0, 179.995, 0, -179.995).toFixed(3), "1.112");
  });

  it("undoes the Chinese datum to within a metre, and only in China", () => {
    assert.ok(distanceKm(...gcj02ToWgs84(24.980501, 102.666374), 24.983561, 102.665039) < 0.001);
    assert.deepEqual(gcj02ToWgs84(52, 5), [52, 5]);
  });
});

describe("fences", () => {
  it("leaves out holes, keeps edges, and takes either winding or an open ring", () => {
    for (const redraw of [(ring) => ring, (ring) => ring.toReversed(), (ring) => ring.slice(0, -1)]) {
      const set = setOf(polygon("a", redraw(box(0, 0, 10, 10)), redraw(box(4, 4, 6, 6))));
      assert.deepEqual(holds(set, [2, 2], [5, 5], [4, 5], [0, 0], [10, 5], [10.001, 5]), [
        true,
        false,
        true,
        true,
        true,
        false,
      ]);
    }
  });

  it("holds an island in a hole, and both lobes of a ring that crosses itself", () => {
    const island = setOf(feature("MultiPolygon", [[box(0, 0, 10, 10), box(2, 2, 8, 8)], [box(4, 4, 6, 6)]]));
    assert.deepEqual(holds(island, [3, 3], [5, 5]), [false, true]);
    const bow = setOf(
      polygon("bow", [
        [0, 0],
        [4, 4],
        [4, 0],
        [0, 4],
      ]),
    );
    assert.deepEqual(holds(bow, [2, 1], [2, 3], [1, 2]), [true, true, false]);
  });

  it("crosses the antimeridian however the ring is written", () => {
    const stepped = [
      [170, 0],
      [180, 0],
      [-180, 0],
      [-178, 0],
      [-178, 5],
      [-180, 5],
      [180, 5],
      [170, 5],
    ];
    for (const ring of [
      box(170, 0, -178, 5),
      box(-178, 0, 170, 5),
      box(170, 0, 182, 5),
      box(-190, 0, -178, 5),
      stepped,
    ]) {
      const set = setOf(polygon("a", ring, box(-179.5, 3, -179, 4)));
      const answers = holds(set, [2, 176], [2, 180], [2, -180], [2, -179], [2, -176], [2, 0], [3.5, -179.2]);
      assert.deepEqual(answers, [true, true, true, true, false, false, false]);
    }
  });

  it("covers a pole or a whole band", () => {
    const coast = [
      [-180, -70],
      [-90, -72],
      [0, -70],
      [90, -66],
      [180, -70],
    ];
    for (const ring of [coast, [...coast, [180, -90], [-180, -90]], coast.slice(1)]) {
      assert.deepEqual(holds(setOf(polygon("a", ring)), [-80, 45], [-89, -170], [-60, 0]), [true, true, false]);
    }
    assert.deepEqual(holds(setOf(polygon("tropics", box(-180, -23, 180, 23))), [0, 0], [0, 179], [30, 0]), [
      true,
      true,
      false,
    ]);
  });

  it("measures circles and corridors in metres at any latitude", () => {
    const circle = setOf(feature("Point", [179.9999, 60], { radius: 100 }));
    const east = (metres) => [60, 179.9999 + 2 * metres * METRE - 360];
    assert.deepEqual(holds(circle, east(99), east(101), [60 + 99 * METRE, 179.9999]), [true, false, true]);
    const route = Array.from({ length: 101 }, (_, i) => [10 + i / 100, 60]);
    const corridor = setOf(feature("LineString", route, { name: "a", radius: 50 }));
    assert.deepEqual(holds(corridor, [60 + 49 * METRE, 10.505], [60 - 51 * METRE, 10.505], [60, 11 + 98 * METRE]), [
      true,
      false,
      true,
    ]);
    assert.deepEqual(namesOf(corridor.holding(60, 10.16)), ["a"]);
  });

  it("lists the smallest first", () => {
    const set = setOf(
      polygon("county", box(0, 0, 2, 2)),
      feature("Point", [1, 1], { name: "gate", radius: 50 }),
      polygon("town", box(0.9, 0.9, 1.1, 1.1)),
    );
    assert.deepEqual(namesOf(set.holding(1, 1)), ["gate", "town", "county"]);
  });

  it("knows what lies within a margin, in a hole too", () => {
    const set = setOf(
      polygon("a", box(10, 60, 11, 61), box(10.4, 60.4, 10.6, 60.6)),
      feature("Point", [0, 0], { radius: 100 }),
    );
    const [a, circle] = set.fences;
    assert.deepEqual(
      [29, 31].map((m) => set.near(a, 60 - m * METRE, 10.5, 30)),
      [true, false],
    );
    assert.deepEqual(
      [29, 31].map((m) => set.near(a, 60, 10 - 2 * m * METRE, 30)),
      [true, false],
    );
    assert.deepEqual(
      [29, 31].map((m) => set.near(a, 60.4 + m * METRE, 10.5, 30)),
      [true, false],
    );
    assert.deepEqual(
      [129, 131].map((m) => set.near(circle, m * METRE, 0, 30)),
      [true, false],
    );
    assert.deepEqual([set.near(a, 60.2, 10.2, 0), set.near(circle, 60.2, 10.2, 30)], [true, false]);
  });

  it("finds fences passed between two fixes", () => {
    const set = setOf(
      polygon("gate", box(1, 1, 1.001, 1.001)),
      feature("Point", [-179.9999, 0], { name: "buoy", radius: 20 }),
    );
    assert.deepEqual(namesOf(set.crossed(1.0005, 0.999, 1.0005, 1.002)), ["gate"]);
    assert.deepEqual(namesOf(set.crossed(1.0005, 0.999, 1.0005, 1.0005)), []);
    assert.deepEqual(namesOf(set.crossed(1.0005, 0.999, 1.003, 1.001)), []);
    assert.deepEqual(namesOf(set.crossed(19 * METRE, 179.998, 19 * METRE, -179.998)), ["buoy"]);
    assert.deepEqual(namesOf(set.crossed(21 * METRE, -179.998, 21 * METRE, 179.998)), []);
    assert.deepEqual(namesOf(set.crossed(-40, -40, 40, 40)), ["gate"]);
  });

  it("agrees with a plain point-in-polygon library on tangled rings of every size", () => {
    // Few distinct coordinates put many points on edges and level with vertices.
    const point = fc.tuple(fc.integer({ min: -12, max: 12 }), fc.integer({ min: -12, max: 12 }));
    const rings = fc.array(
      fc.tuple(
        fc.uniqueArray(point, { minLength: 3, maxLength: 70, size: "max", selector: String }),
        fc.integer({ min: 0, max: 12 }),
      ),
      { minLength: 1, maxLength: 6 },
    );
    fc.assert(
      fc.property(rings, fc.array(point, { minLength: 60, maxLength: 60 }), (drawn, points) => {
        const closed = drawn.map(([ring, scale]) =>
          [...ring, ring[0]].map(([x, y]) => [x / 2 ** scale, y / 2 ** scale]),
        );
        const set = setOf(...closed.map((ring, at) => polygon(String(at), ring)));
        for (const [at, [x, y]] of points.entries()) {
          const [lon, lat] = [x, y].map((value) => value / 2 ** drawn[at % drawn.length][1]);
          const expected = closed.flatMap((ring, name) => (inside([lon, lat], [ring]) === false ? [] : [String(name)]));
          assert.deepEqual(namesOf(set.holding(lat, lon)).sort(), expected);
        }
      }),
      { seed: 1, numRuns: 200 },
    );
  });

  it("finds each of many fences, and those along a line", () => {
    const corner = (i) => [(i % 100) / 100, Math.floor(i / 100) / 100];
    const set = setOf(
      ...Array.from({ length: 5000 }, (_, i) =>
        polygon(String(i), box(...corner(i), ...corner(i).map((v) => v + 0.002))),
      ),
    );
    for (let i = 0; i < 5000; i++)
      assert.deepEqual(namesOf(set.holding(corner(i)[1] + 0.001, corner(i)[0] + 0.001)), [String(i)]);
    assert.deepEqual(namesOf(set.crossed(0.011, 0.005, 0.011, 0.035)).sort(), ["101", "102", "103"]);
  });
});
