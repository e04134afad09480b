import assert from "node:assert/strict";
import { drive, each, meter, play, stop, story, timeline, truck } from "../timeline.ts";

describe("condition", () => {
  const warm = { type: "condition", when: "temperature > 8" };
  const at = (duration, temperature) => stop(duration, { temperature });

  story(
    "starts where it holds, is raised `for` later, and ends where it fails",
    { ...warm, for: "2m" },
    truck(at("1m", 4), at("3m", 9), at("1m", 4)),
    [{ start: "00:01", raised: "00:03", end: "00:04", status: "closed", level: "alarm" }],
  );
  story("must hold throughout", { ...warm, for: "2m" }, truck(at("2m", 9), at("30s", 4), at("2m", 9), at("1m", 4)), []);
  story("is raised by a reading, never by a timer", { ...warm, for: "2m" }, truck(at("1m", 9)), [], { after: "1h" });
  story("stays open while readings come", warm, truck(at("3m", 9)), [{ status: "open", end: null }]);
  story("ends at the reading before a gap", warm, truck(at("1m", 9), ["5m", null], at("1m", 9)), [
    { start: "00:00", end: "00:00:30" },
    { start: "00:06", end: null },
  ]);
  story("goes on across a gap of just maxGap", warm, truck(at("1m", 9), ["4m30s", null], at("1m", 9)), [
    { start: "00:00", end: null },
  ]);
  story(
    "ends by `clear`, dated from when that began",
    { ...warm, clear: { when: "temperature < 6", for: "2m" } },
    truck(at("1m", 9), at("3m", 7), at("1m", 5), at("1m", 7), at("3m", 5)),
    [{ start: "00:00", end: "00:06" }],
  );
  story(
    "takes a missing field's last value for maxGap",
    { type: "condition", when: "ignition && speed < 2" },
    truck(drive("30s", { ignition: true }), stop("20m")),
    [{ start: "00:00:30", end: "00:05" }],
  );
  story(
    "treats nothing as current after maxGap",
    { type: "condition", kind: "meter", when: "va == 220 && kw > 1" },
    meter(["15m", { va: 220 }], ["1h", null], ["15m", { kw: 5 }]),
    [],
  );
  story(
    "looks back with prev",
    { type: "condition", when: "prev(ignition) && !ignition" },
    each({}, ...[false, true, false, false].map((ignition) => ({ ignition }))),
    [{ start: "00:01", end: "00:01:30" }],
  );
  story(
    "aggregates only what readings carry, and the way from its first reading to its end",
    {
      type: "condition",
      when: "speed > 5",
      aggregate: {
        km: { sum: "distance" },
        seconds: { sum: "elapsed" },
        loads: { count: "has(load)" },
        slowest: { min: "speed" },
      },
    },
    truck(stop("1m"), drive("30s", { load: 1 }), drive("9m30s"), stop("1m")),
    [{ km: 10, seconds: 600, loads: 1, slowest: 60 }],
  );
  story(
    "keeps to its schedule, in the site's zone",
    { ...warm, schedule: { days: ["mon"], from: "01:10", to: "01:20" } },
    truck(at("30m", 9)),
    [{ start: "00:10", end: "00:20" }],
    { files: { "wayside.json": { zone: "Europe/Oslo" } } },
  );
  story(
    "keeps to the devices of its `where`, by their attributes at the time",
    { ...warm, where: "attrs.cargo == 'fish'" },
    [...truck(at("30m", 9)), ...timeline({ device: "T2" }, at("30m", 9))],
    [{ device: "T1", start: "00:10", end: "00:20", attrs: { cargo: "fish" } }],
    { files: { "devices.csv": "device,from,cargo\nT1,2026-03-02 00:10,fish\nT1,2026-03-02 00:20,wood" } },
  );

  it("counts the readings that it cannot judge", async () => {
    assert.deepEqual([...(await play(warm, truck(stop("2m"), at("1m", 4)))).skipped], [["rule0", 4]]);
  });
});
