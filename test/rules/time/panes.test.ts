import assert from "node:assert/strict";
import { compilePanes } from "../../../rules/time/panes.ts";
import { compileSchedule } from "../../../rules/time/schedule.ts";
import { zoneOf } from "../../../rules/time/zone.ts";

const HOUR = 3_600_000;
const short = (ms) => new Date(ms).toISOString().slice(0, 16);

function windowsAt(window, zone, time) {
  const panes = compilePanes(window, zoneOf(zone));
  return panes.windows(panes.at(Date.parse(time))).map(({ start, end }) => `${short(start)} ${short(end)}`);
}

describe("panes", () => {
  for (const [story, window, zone, time, expected] of [
    ["a day of 25 hours", { size: "1d" }, "Europe/Oslo", "2022-10-30T12:00Z", ["2022-10-29T22:00 2022-10-30T23:00"]],
    [
      "a day without a midnight",
      { size: "1d" },
      "America/Santiago",
      "2022-09-11T12:00Z",
      ["2022-09-11T04:00 2022-09-12T03:00"],
    ],
    [
      "the repeated hour apart",
      { size: "1h" },
      "Europe/Oslo",
      "2022-10-30T01:30Z",
      ["2022-10-30T01:00 2022-10-30T02:00"],
    ],
    [
      "hours on a half-hour clock",
      { size: "1h" },
      "Asia/Kolkata",
      "2026-03-02T08:00Z",
      ["2026-03-02T07:30 2026-03-02T08:30"],
    ],
    [
      "a night shift by the clock",
      { size: "6h" },
      "Europe/Oslo",
      "2022-10-30T01:30Z",
      ["2022-10-29T22:00 2022-10-30T05:00"],
    ],
    ["a week from Monday", { size: "1w" }, "Asia/Shanghai", "2026-03-01T15:59Z", ["2026-02-22T16:00 2026-03-01T16:00"]],
    ["a leap February", { size: "1mo" }, "UTC", "2024-02-10T00:00Z", ["2024-02-01T00:00 2024-03-01T00:00"]],
    ["a quarter", { size: "3mo" }, "UTC", "2026-06-30T00:00Z", ["2026-04-01T00:00 2026-07-01T00:00"]],
    [
      "a size that is no multiple of its step",
      { size: "25m", every: "10m" },
      "UTC",
      "2026-03-02T08:06Z",
      ["2026-03-02T07:50 2026-03-02T08:15", "2026-03-02T08:00 2026-03-02T08:25"],
    ],
    [
      "calendar days that slide",
      { size: "2d", every: "1d" },
      "Europe/Oslo",
      "2022-10-30T12:00Z",
      ["2022-10-28T22:00 2022-10-30T23:00", "2022-10-29T22:00 2022-10-31T23:00"],
    ],
  ] as const) {
    it(`gives ${story}`, () => assert.deepEqual(windowsAt(window, zone, time), expected));
  }

  const windows = [
    ["15m"],
    ["2h"],
    ["7h"],
    ["1d"],
    ["36h"],
    ["1h", "25m"],
    ["6h", "2h"],
    ["1d", "1h"],
    ["3d", "1d"],
    ["1mo", "1w"],
    ["1mo", "1d"],
  ];
  for (const [zone, shift] of [
    ["Europe/Oslo", "2022-03-27"],
    ["Europe/Oslo", "2022-10-30"],
    ["Australia/Lord_Howe", "2022-04-02"],
    ["Australia/Lord_Howe", "2022-10-01"],
    ["America/Santiago", "2022-09-11"],
    ["America/Havana", "2022-11-06"],
    ["Pacific/Apia", "2011-12-30"],
  ] as const) {
    it(`tiles time, and makes each window of whole panes, around ${shift} in ${zone}`, () => {
      for (const [size, every] of windows) {
        const panes = compilePanes({ size, every }, zoneOf(zone));
        const fresh = compilePanes({ size, every }, zoneOf(zone));
        const run = [panes.at(Date.parse(shift) - 96 * HOUR)];
        while (run.at(-1).end < Date.parse(shift) + 96 * HOUR) {
          const pane = panes.at(run.at(-1).end);
          assert.ok(pane.start === run.at(-1).end && pane.end > pane.start, `${size}/${every} at ${short(pane.start)}`);
          assert.deepEqual(fresh.at(pane.end - 1), pane);
          run.push(pane);
        }
        const all = [...new Map(run.flatMap((pane) => panes.windows(pane)).map((span) => [span.start, span])).values()];
        for (const pane of run) {
          const overlapping = all.filter(({ start, end }) => start < pane.end && end > pane.start);
          assert.ok(
            overlapping.length > 0 && overlapping.every(({ start, end }) => start <= pane.start && end >= pane.end),
          );
          assert.deepEqual(panes.windows(pane), overlapping);
        }
      }
    });
  }

  for (const [window, message] of [
    [{ size: "0s" }, /"size" must be a length/],
    [{ size: "1h", every: "soon" }, /"every" must be a length/],
    [{ size: "1h", every: "2h" }, /longer than "size"/],
    [{ size: "1d", every: "1s" }, /86400 rows, and the limit is 1440/],
    [{ size: "1mo", every: "1h" }, /whole days/],
  ] as const) {
    it(`refuses ${JSON.stringify(window)}`, () => assert.throws(() => compilePanes(window, zoneOf("UTC")), message));
  }
});

describe("schedules", () => {
  const holds = (spec, ...times) =>
    times.map((time) => compileSchedule(spec, zoneOf("Asia/Shanghai"))(Date.parse(`${time}+08:00`)));

  it("gives a night to the day on which it starts, also over the end of the week", () => {
    const sundayNight = { days: ["sun"], from: "22:00", to: "06:00" };
    const times = ["2026-03-01T05:00", "2026-03-01T21:59", "2026-03-01T22:00", "2026-03-02T05:59", "2026-03-02T06:00"];
    assert.deepEqual(holds(sundayNight, ...times), [false, false, true, true, false]);
  });

  it("joins a list, and takes whole days by default", () => {
    const spec = [{ days: ["sat"] }, { from: "8:00", to: "09:00" }];
    assert.deepEqual(holds(spec, "2026-02-28T23:59", "2026-03-01T00:00", "2026-03-03T08:30"), [true, false, true]);
  });
});
