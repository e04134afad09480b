import { MONDAY, stop, story, timeline, truck } from "../timeline.ts";

describe("silence", () => {
  const rule = { type: "silence", for: "10m" };

  story("starts at the last reading and ends at the next", rule, truck(stop("1m"), ["20m", null], stop("1m")), [
    { start: "00:00:30", raised: "00:10:30", end: "00:21" },
  ]);
  story("is raised by the timer", rule, truck(stop("30s")), [{ raised: "00:10", status: "open" }], { after: "10m" });
  story("but not before", rule, truck(stop("30s")), [], { after: "9m59s" });
  story("covers a listed device that never reported", rule, truck(stop("30m")), [{ device: "T9", status: "open" }], {
    files: { "devices.csv": "device\nT1\nT9" },
  });
  story(
    "waits for its schedule",
    { ...rule, schedule: { from: "06:00", to: "18:00" } },
    truck(stop("30s")),
    [{ start: "00:00", raised: "06:00" }],
    { after: "7h" },
  );
  story("can watch one sensor", { ...rule, where: "has(fuel)" }, truck(stop("30s", { fuel: 9 }), stop("15m")), [
    { raised: "00:10" },
  ]);

  const outage = { ...rule, kind: "meter", groupBy: ["attrs.feeder"], atLeast: 2, say: "{attrs.feeder} is out" };
  const files = { "devices.csv": "device,feeder\nM1,A\nM2,A\nM3,A\nM4,B" };
  const silent = (device, from, duration) =>
    timeline({ kind: "meter", device, every: "1m" }, [from, {}], [duration, null], ["2h", {}]).filter(
      ({ ts }) => ts < MONDAY + 80 * 60_000,
    );
  story(
    "makes one event of a group's outage",
    outage,
    [
      ...silent("M1", "5m", "40m"),
      ...silent("M2", "10m", "30m"),
      ...silent("M3", "1m", "0m"),
      ...silent("M4", "5m", "40m"),
    ],
    [
      {
        device: null,
        "attrs.feeder": "A",
        start: "00:09",
        raised: "00:19",
        end: "00:40",
        devices: 2,
        said: "A is out",
      },
    ],
    { files },
  );
  story(
    "and none of silences that do not overlap",
    outage,
    [...silent("M1", "5m", "20m"), ...silent("M2", "30m", "20m"), ...silent("M3", "1m", "0m")],
    [],
    { files },
  );
});
