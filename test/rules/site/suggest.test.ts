import assert from "node:assert/strict";
import { nearest } from "../../../rules/site/suggest.ts";

describe("nearest", () => {
  const names = ["id", "for", "limit", "level", "maxGap", "tolerance", "lat", "lon", "speed"];
  for (const [typed, meant] of [
    ["limt", "limit"],
    ["fro", "for"],
    ["MAXGAP", "maxGap"],
    ["max_gap", "maxGap"],
    ["speedLimit", "limit"],
    ["latitude", "lat"],
    ["colour", undefined],
    ["", undefined],
  ]) {
    it(`takes "${typed}" for ${meant}`, () => assert.equal(nearest(typed, names), meant));
  }
});
