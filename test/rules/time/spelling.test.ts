import assert from "node:assert/strict";
import { parseSpelledTime, provenOrder } from "../../../rules/time/spelling.ts";
import { zoneOf } from "../../../rules/time/zone.ts";

const shanghai = zoneOf("Asia/Shanghai");

describe("spelled times", () => {
  for (const text of [
    "2026-03-14T20:05:00",
    "2026/3/14 20:05",
    "2026.03.14 20:05:00",
    "2026年3月14日 下午8:05:00",
    "２０２６/03/14 20:05",
    "14.03.2026 20:05",
    "14.03.26, 20.05",
    "14/03/2026 20:05:00.000",
    "3/14/26 8:05 PM",
    "3/14/2026 8:05:00\u202fp.m.",
    "14-Mar-26 20:05",
    "Saturday, March 14th, 2026 8:05 pm",
    "Sat, 14 Mar 2026 12:05:00 GMT",
    "Sat Mar 14 2026 13:05:00 GMT+0100",
    "14/Mar/2026:05:05:00 -0700",
    "20260314200500",
    "202603142005",
    "20260314T120500Z",
    "1773489900",
    "1773489900000000",
    "1773489900000000000",
    "1.7734899E+12",
  ] as const) {
    it(`reads ${text}`, () => assert.equal(parseSpelledTime(text, shanghai), Date.parse("2026-03-14T12:05Z")));
  }

  it("knows midnight from noon", () => {
    assert.equal(parseSpelledTime("3/14/26 12:05 AM", shanghai), Date.parse("2026-03-14T00:05+08:00"));
    assert.equal(parseSpelledTime("3/14/26 12:05 PM", shanghai), Date.parse("2026-03-14T12:05+08:00"));
  });

  it("reads a spreadsheet's day numbers to the second", () => {
    assert.equal(parseSpelledTime("46083,33339", shanghai, { serial: true }), Date.parse("2026-03-02T08:00:05+08:00"));
  });

  it("does not guess the order of day and month", () => {
    for (const text of ["01/02/2026", "1-2-2026 08:00", "26-03-02"])
      assert.equal(parseSpelledTime(text, shanghai), Number.NaN);
    assert.equal(parseSpelledTime("01/02/2026", shanghai, { order: "dmy" }), Date.parse("2026-02-01T00:00+08:00"));
    assert.equal(parseSpelledTime("01/02/2026", shanghai, { order: "mdy" }), Date.parse("2026-01-02T00:00+08:00"));
    assert.deepEqual(["13/02/2026", "02/13/2026", "02/02/2026", "2026/02/13"].map(provenOrder), [
      "dmy",
      "mdy",
      undefined,
      undefined,
    ]);
  });

  it("refuses what is no time", () => {
    for (const text of [
      "",
      "08:00",
      "31/02/2026",
      "14 Foo 2026",
      "2026-03-14 13:00 AM",
      "2026-03-14 20:05 CST",
      "Total",
    ]) {
      assert.equal(parseSpelledTime(text, shanghai), undefined, text);
    }
  });
});
