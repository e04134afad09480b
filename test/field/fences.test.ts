import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import fc from "fast-check";
import inside from "point-in-polygon-hao";
import { readFenceSet } from "../../rules/geo/fence-file.ts";

const FOLDER = new URL("../../../shared/data/fences/", import.meta.url);
const textOf = (file) => readFileSync(new URL(file, FOLDER), "utf8");

/** The places in GeoJSON files were looked up with Shapely. */
const FILES = {
  "prefectures.json": {
    count: 11,
    places: [
      [28.68, 115.86, "南昌市"],
      [29.27, 117.18, "景德镇市"],
    ],
  },
  "counties.json": {
    count: 9,
    places: [
      [28.845, 115.549, "安义县"],
      [28.377, 116.24, "进贤县"],
    ],
  },
  "wards.json": { nameProperty: "WD13NM", count: 30, places: [[53.4308, -2.9608, "Anfield"]] },
  "countries.geojson": {
    count: 177,
    places: [
      [-29.31, 27.48, "Lesotho"],
      [-80, 45, "Antarctica"],
      [66, -175, "Russia"],
      [65, 176, "Russia"],
      [-16.5, 179.4, "Fiji"],
      [0, -30],
    ],
  },
  // The Pentagon's south wing, and its courtyard.
  "samples.kml": {
    count: 9,
    places: [
      [38.8695, -77.056, "The Pentagon"],
      [38.871, -77.056],
    ],
  },
};

function load(file) {
  const { set, problems } = readFenceSet("set", file, textOf(file), { nameProperty: FILES[file].nameProperty });
  assert.deepEqual(problems, []);
  return set;
}

describe("published fence files", () => {
  it("are all covered here", () => assert.deepEqual(readdirSync(FOLDER).sort(), Object.keys(FILES).sort()));

  for (const [file, { count, places }] of Object.entries(FILES)) {
    it(`${file} has ${count} fences, and knows its places`, () => {
      const set = load(file);
      assert.equal(set.fences.length, count);
      for (const [lat, lon, ...names] of places)
        assert.deepEqual(
          set.holding(lat, lon).map(({ name }) => name),
          names,
        );
    });
    if (file.endsWith(".kml")) continue;

    it(`${file} agrees with a point-in-polygon library close to its borders`, () => {
      const set = load(file);
      const features = JSON.parse(textOf(file).trimStart()).features.map(({ geometry: { type, coordinates } }) =>
        type === "Polygon" ? [coordinates] : coordinates,
      );
      const vertices = features.flat(3);
      const nudge = fc.integer({ min: -1000, max: 1000 }).map((steps) => (steps + 0.37) * 1e-5);
      fc.assert(
        fc.property(fc.noBias(fc.nat(vertices.length - 1)), nudge, nudge, (vertex, east, north) => {
          const [lon, lat] = [vertices[vertex][0] + east, vertices[vertex][1] + north];
          fc.pre(Math.abs(lon) < 180 && Math.abs(lat) < 90);
          const expected = set.fences.filter((_, at) =>
            features[at].some((polygon) => inside([lon, lat], polygon) !== false),
          );
          assert.deepEqual(new Set(set.holding(lat, lon)), new Set(expected));
        }),
        { seed: 1, numRuns: 2000 },
      );
    });
  }

  it("leaves out the hole in Xinjian county", () => {
    assert.ok(
      !load("counties.json")
        .holding(28.371651, 115.672345)
        .some(({ name }) => name === "新建县"),
    );
  });
});
