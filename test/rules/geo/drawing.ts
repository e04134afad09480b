import assert from "node:assert/strict";
import { readFenceSet } from "../../../rules/geo/fence-file.ts";

export const box = (west, south, east, north) => [
  [west, south],
  [east, south],
  [east, north],
  [west, north],
  [west, south],
];
export const feature = (type, coordinates, properties = {}) => ({
  type: "Feature",
  properties,
  geometry: { type, coordinates },
});
export const polygon = (name, ...rings) => feature("Polygon", rings, { name });
export const namesOf = (fences) => fences.map(({ name }) => name);

export function readFeatures(features, settings = {}) {
  return readFenceSet("set", "fences/set.geojson", JSON.stringify({ type: "FeatureCollection", features }), settings);
}

export function setOf(...features) {
  const { set, problems } = readFeatures(features);
  assert.deepEqual(problems, []);
  return set;
}
