import assert from "node:assert/strict";
import fc from "fast-check";
import { formatDuration, parseDuration } from "../../../rules/time/duration.ts";
import { formatTime, parseFormatted, parseTimestamp } from "../../../rules/time/timestamp.ts";
import { zoneOf } from "../../../rules/time/zone.ts";

const utc = zoneOf("UTC");
const oslo = zoneOf("Europe/Oslo");

describe("durations", () => {
  it("reads units, compounds and decimals", () => {
    const texts = ["250ms", "90s", "3h30m", "3h 30m", "1.5d", "2w", "0s"];
    assert.deepEqual(texts.map(parseDuration), [250, 90_000, 12_600_000, 12_600_000, 129_600_000, 1_209_600_000, 0]);
  });

  it("refuses what it would have to guess", () => {
    for (const text of ["", "10", "1mo", "5M", "-5s", "3h30", "1e3s", "s", "999999999w"])
      assert.equal(parseDuration(text), undefined, text);
  });

  it("reads back what it writes", () => {
    assert.equal(formatDuration(12_600_000), "3h30m");
    fc.assert(
      fc.property(fc.nat(), (ms) => parseDuration(formatDuration(ms)) === ms),
      { seed: 1 },
    );
  });
});

describe("wire times", () => {
  for (const [value, expected] of [
    ["2026-03-02T08:00:05Z", "2026-03-02T08:00:05Z"],
    ["2026-03-02 08:00:05", "2026-03-02T07:00:05Z"],
    ["2026-07-02T08:00", "2026-07-02T06:00:00Z"],
    ["2026-03-02", "2026-03-01T23:00:00Z"],
    ["2026-03-02T08:00:05.1239Z", "2026-03-02T08:00:05.123Z"],
    ["2026-03-02T08:00:05,5+05:30", "2026-03-02T02:30:05.500Z"],
    ["2026-03-02 08:00:05 -0800", "2026-03-02T16:00:05Z"],
    ["2026-03-02 08:00:05+08", "2026-03-02T00:00:05Z"],
    ["2026-03-02 08:00:05 UTC", "2026-03-02T08:00:05Z"],
    ["20260302T080005Z", "2026-03-02T08:00:05Z"],
    ["2024-02-29T24:00:00Z", "2024-03-01T00:00:00Z"],
    [1772438405, "2026-03-02T08:00:05Z"],
    ["1772438405.25", "2026-03-02T08:00:05.250Z"],
    [1772438405123, "2026-03-02T08:00:05.123Z"],
  ] as const) {
    it(`reads ${value}`, () => assert.equal(parseTimestamp(value, oslo), Date.parse(expected)));
  }

  it("refuses impossible and partial times", () => {
    const dates = ["2026-02-29", "2100-02-29", "2026-04-31", "2026-13-01", "2026-00-10", "2026-03", "20x6-03-02"];
    const clocks = [
      "25:00",
      "24:01",
      "08:60",
      "08",
      "08:0",
      "08:00:5",
      "08:00:05.",
      "08:00:05.Z",
      "08:00+1",
      "08:00 CET",
    ];
    for (const value of [
      ...dates,
      ...clocks.map((clock) => `2026-03-02T${clock}`),
      "",
      "now",
      -1,
      1e15,
      Number.NaN,
      null,
      true,
      {},
    ]) {
      assert.equal(parseTimestamp(value, utc), undefined, JSON.stringify(value));
    }
  });

  it("agrees with the platform on any instant", () => {
    const instants = fc.integer({ min: -6e13, max: 2.5e14 });
    fc.assert(
      fc.property(instants, (ms) => parseTimestamp(new Date(ms).toISOString(), oslo) === ms),
      { seed: 1, numRuns: 2000 },
    );
  });

  it("reads and writes formats on the zone's clock", () => {
    assert.equal(parseFormatted("30/10/2022 02:30", "dd/MM/yyyy HH:mm", oslo), Date.parse("2022-10-30T00:30Z"));
    assert.equal(
      parseFormatted("30/10/2022 02:30 +0800", "dd/MM/yyyy HH:mm ZZZ", oslo),
      Date.parse("2022-10-29T18:30Z"),
    );
    assert.equal(parseFormatted("31/02/2022", "dd/MM/yyyy", oslo), undefined);
    assert.equal(formatTime(Date.parse("2026-03-01T16:00Z"), "yyyy.MM.dd", zoneOf("Asia/Shanghai")), "2026.03.02");
  });
});

describe("zones", () => {
  it("shifts at the exact instant", () => {
    const shift = Date.parse("2022-10-30T01:00Z");
    assert.deepEqual([oslo.offsetMs(shift - 1), oslo.offsetMs(shift)], [7_200_000, 3_600_000]);
  });

  it("takes the earlier of a repeated time and moves a skipped one forward", () => {
    assert.equal(parseTimestamp("2022-10-30 02:30", oslo), Date.parse("2022-10-30T00:30Z"));
    assert.equal(parseTimestamp("2022-10-30 03:00", oslo), Date.parse("2022-10-30T02:00Z"));
    assert.equal(parseTimestamp("2022-03-27 02:30", oslo), Date.parse("2022-03-27T01:30Z"));
    assert.equal(parseTimestamp("2022-03-27 03:00", oslo), Date.parse("2022-03-27T01:00Z"));
  });

  it("takes fixed offsets, and refuses names that would depend on the machine", () => {
    assert.equal(zoneOf("UTC+8").offsetMs(0), 28_800_000);
    for (const name of ["local", "system", "Europe/Olso", ""]) assert.throws(() => zoneOf(name), /not a time zone/);
  });
});
