import assert from "node:assert/strict";
import fc from "fast-check";
import { DateTime } from "luxon";
import { HOUR_MS, MINUTE_MS, parseDuration } from "../../../rules/time/duration.ts";
import { assertLike, drive, each, meter, play, stop, story, timeline, truck } from "../timeline.ts";

describe("window", () => {
  const hourly = { type: "window", kind: "meter", window: { size: "1h" }, aggregate: { mean: { avg: "kw" } } };
  const kw = (duration, value) => [duration, { kw: value }];

  it("counts many distinct values once each, across panes", async () => {
    const rule = { ...hourly, window: { size: "2h", every: "1h" }, aggregate: { n: { distinct: "kw" } } };
    const readings = timeline({ kind: "meter", every: "10s" }, ["2h", (i) => ({ kw: (i % 100) + (i < 360 ? 0 : 50) })]);
    assertLike((await play(rule, readings)).rows, [{ n: 100 }, { n: 150 }, { n: 100 }]);
  });

  it("has no row for an empty window, and closes a row `grace` after its end", async () => {
    const rowsAfter = async (after) =>
      (await play({ ...hourly, grace: "5m" }, meter(kw("1h", 1), ["1h", null], kw("1h", 3)), { after })).rows;
    assertLike(await rowsAfter("19m"), [
      { start: "00:00", end: "01:00", device: "M1", mean: 1, status: "closed" },
      { start: "02:00", mean: 3, status: "open" },
    ]);
    assertLike(await rowsAfter("20m"), [{}, { status: "closed" }]);
  });

  it("gives a long day 25 hours and 25 kWh", async () => {
    const start = Date.parse("2022-10-29T00:00:00+02:00");
    const readings = Array.from({ length: 60 }, (_, i) => ({
      kind: "meter",
      device: "M1",
      ts: start + i * HOUR_MS,
      flags: 0,
      fields: { kwh: 100 + i },
    }));
    const rule = { ...hourly, window: { size: "1d" }, aggregate: { kwh: { sum: "energy" } } };
    const [, { start: from, end, values }] = (
      await play(rule, readings, { files: { "wayside.json": { zone: "Europe/Oslo" } } })
    ).results;
    assert.deepEqual([from, end, values], ["2022-10-29T22:00:00.000Z", "2022-10-30T23:00:00.000Z", { kwh: 25 }]);
  });

  it("mixes events with readings, and computes in order", async () => {
    const aggregate = {
      km: { sum: "distance" },
      alarms: { from: "events", count: "type == 'overspeed'" },
      top: { from: "events", max: "data.maxSpeed" },
    };
    const rule = {
      type: "window",
      window: { size: "1d" },
      aggregate,
      compute: { hundreds: "km / 100", rate: "alarms / hundreds", none: "km / 0" },
    };
    const readings = truck(drive("20m"), drive("10m", { speed: 90 }), drive("15m"), stop("1m"));
    assertLike((await play([{ type: "overspeed", limit: 80 }, rule], readings)).rows, [
      { km: 50, alarms: 1, top: 90, rate: 2, none: null },
    ]);
  });

  it("places an event at its end if asked, and an open one nowhere", async () => {
    const rule = {
      type: "window",
      from: "events",
      time: "end",
      window: { size: "1h" },
      aggregate: { ended: { count: true } },
    };
    const readings = timeline({ at: "55m" }, drive("10m", { speed: 90 }), drive("1m"), drive("1m", { speed: 90 }));
    assertLike((await play([{ type: "overspeed", limit: 80 }, rule], readings)).rows, [{ start: "01:00", ended: 1 }]);
  });

  it("takes no held value into an aggregate", async () => {
    const readings = each({ kind: "meter" }, { kw: 10 }, { va: 230 }, { va: 230 }, { kw: 0 });
    assertLike((await play(hourly, readings)).rows, [{ mean: 5 }]);
  });

  const high = { ...hourly, when: "mean > 5", grace: "0s" };
  story(
    "consecutive rows make one event",
    high,
    meter(kw("1h", 1), kw("2h", 9), kw("1h", 1), kw("1h", 9), kw("30m", 1)),
    [
      { device: "M1", start: "01:00", raised: "02:00", end: "03:00", mean: 9 },
      { start: "04:00", status: "open" },
    ],
  );
  story(
    "an empty window parts them",
    high,
    meter(kw("1h", 9), ["1h", null], kw("1h", 9)),
    [{ end: "01:00" }, { start: "02:00" }],
    { after: "2h" },
  );
  story("`for` applies", { ...high, for: "2h" }, meter(kw("1h", 9), kw("1h", 1), kw("2h", 9), kw("15m", 1)), [
    { start: "02:00", raised: "04:00" },
  ]);
  story("an open row is not judged", high, meter(kw("45m", 9)), []);
});

describe("windows against brute force", () => {
  /** The days around a change of the clocks: by an hour, by half an hour, and at midnight. */
  const CHANGES = [
    ["Europe/Oslo", "2022-10-30T01:00Z"],
    ["Europe/Oslo", "2023-03-26T01:00Z"],
    ["America/New_York", "2022-11-06T06:00Z"],
    ["Australia/Lord_Howe", "2022-10-01T15:30Z"],
    ["America/Sao_Paulo", "2018-11-04T03:00Z"],
    ["Asia/Kathmandu", "2022-10-31T18:15Z"],
  ];
  const UNITS = { "1d": "day", "1w": "week", "1mo": "month" };
  const WINDOWS = [
    { size: "15m" },
    { size: "1d" },
    { size: "1w" },
    { size: "1mo" },
    { size: "1h", every: "15m" },
    { size: "25m", every: "15m" },
    { size: "3d", every: "1d" },
  ];

  /** The windows that hold an instant, by the calendar library alone. */
  function spansOf(ts, { size, every = size }, zone) {
    const time = DateTime.fromMillis(ts, { zone });
    if (UNITS[size]) return [[time.startOf(UNITS[size]).toMillis(), time.endOf(UNITS[size]).toMillis() + 1]];
    const dayStart = (days) => time.set({ hour: 12 }).plus({ days }).startOf("day").toMillis();
    if (every === "1d") return [-2, -1, 0].map((days) => [dayStart(days), dayStart(days + 3)]);
    // Every zone's offset is a whole number of quarters.
    const [sizeMs, everyMs] = [parseDuration(size), parseDuration(every)];
    const starts = [0, 1, 2, 3].map((back) => ts - (ts % everyMs) - back * everyMs);
    return starts.filter((start) => ts < start + sizeMs).map((start) => [start, start + sizeMs]);
  }

  const sum = (values) => values.reduce((a, b) => a + b, 0);
  function valuesOf(readings) {
    const carrying = readings
      .filter(({ fields }) => "kw" in fields)
      .sort((a, b) => a.ts - b.ts || a.device.localeCompare(b.device));
    const kws = carrying.map(({ fields }) => fields.kw);
    const means = [...new Set(carrying.map(({ device }) => device))].map((device) => {
      const own = carrying.filter((reading) => reading.device === device);
      return sum(own.map(({ fields }) => fields.kw)) / own.length;
    });
    const some = (value) => (kws.length > 0 ? value : null);
    return {
      all: readings.length,
      big: kws.filter((value) => value > 50).length,
      sum: sum(kws),
      min: some(Math.min(...kws)),
      max: some(Math.max(...kws)),
      avg: some(sum(kws) / kws.length),
      first: some(kws[0]),
      last: some(kws.at(-1)),
      distinct: new Set(kws).size,
      p95: some(kws.toSorted((a, b) => a - b)[Math.ceil(kws.length * 0.95) - 1]),
      load: sum(means),
    };
  }

  const aggregate = {
    all: { count: true },
    big: { count: true, where: "kw > 50" },
    ...Object.fromEntries(
      ["sum", "min", "max", "avg", "first", "last", "distinct", "p95"].map((fn) => [fn, { [fn]: "kw" }]),
    ),
    load: { sum: "kw", perDevice: "avg" },
  };
  const minute = fc.oneof(
    fc.integer({ min: -90, max: 90 }),
    fc.integer({ min: -60, max: 60 }).map((hours) => hours * 60),
    fc.integer({ min: -9000, max: 9000 }),
  );
  const sent = fc.record({
    device: fc.constantFrom("a", "b", "c"),
    minute,
    phase: fc.constantFrom("x", "y"),
    kw: fc.option(fc.integer({ min: -20, max: 100 }), { nil: undefined }),
  });
  const readingsSent = fc.uniqueArray(sent, {
    minLength: 20,
    maxLength: 80,
    selector: (each) => `${each.device}${each.minute}`,
  });

  it("agree on every row, in any order of arrival and across changes of the clocks", async () => {
    const property = fc.asyncProperty(
      fc.constantFrom(...CHANGES),
      fc.constantFrom(...WINDOWS),
      fc.constantFrom([], ["device"], ["phase"]),
      readingsSent,
      async ([zone, change], window, groupBy, all) => {
        const readings = all.map(({ device, minute, ...fields }) => ({
          kind: "meter",
          device,
          ts: Date.parse(change) + minute * MINUTE_MS,
          flags: 0,
          fields: JSON.parse(JSON.stringify(fields)),
        }));
        const expected = new Map();
        for (const reading of readings) {
          const group = groupBy.map((name) => reading[name] ?? reading.fields[name]);
          for (const span of spansOf(reading.ts, window, zone)) {
            const row = [...span.map((ms) => new Date(ms).toISOString()), ...group].join();
            expected.set(row, [...(expected.get(row) ?? []), reading]);
          }
        }
        const { results } = await play({ type: "window", kind: "meter", window, groupBy, aggregate }, readings, {
          files: { "wayside.json": { zone } },
        });
        const rowOf = ({ start, end, key }) => [start, end, ...Object.values(key)].join();
        assert.deepEqual(
          results.map(rowOf).sort((a, b) => a.localeCompare(b)),
          [...expected.keys()].sort((a, b) => a.localeCompare(b)),
        );
        for (const result of results) {
          for (const [name, wanted] of Object.entries(valuesOf(expected.get(rowOf(result))))) {
            const [value, slack] = [result.values[name], name === "p95" ? Math.abs(wanted) / 100 + 1e-6 : 1e-5];
            assert.ok(
              wanted === null ? value === null : value !== null && Math.abs(value - wanted) <= slack,
              `${name} of ${rowOf(result)} is ${value}, not ${wanted}`,
            );
          }
        }
      },
    );
    await fc.assert(property, { seed: 20221030, numRuns: 250 });
  });
});
