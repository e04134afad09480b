import { circle, drive, each, fenceSet, north, stop, story, timeline, truck } from "../timeline.ts";

describe("geofence", () => {
  const rule = { type: "geofence", fences: "yards" };
  const files = {
    "fences/yards.json": fenceSet(circle("Home", 0, 1200), circle("Gate", 5.25, 50)),
    "devices.csv": "device,yard\nT1,Gate\nT2,",
  };
  const home = { ...rule, fences: "yards/Home" };
  /** Fixes so many metres outside Home's edge. */
  const outside = (...metres) => each({}, ...metres.map((m) => ({ lat: north(1.2 + m / 1000), speed: 0 })));

  story(
    "gives one event for each visit, a fence passed between two fixes included",
    rule,
    truck(drive("10m")),
    [
      { fence: "Home", set: "yards", start: "00:00", end: "00:01:30", area: { yards: "Home" } },
      { fence: "Gate", start: "00:05:30", end: "00:05:30" },
    ],
    { files },
  );
  story("sees no crossing if told not to", { ...rule, crossing: false }, truck(drive("10m")), [{ fence: "Home" }], {
    files,
  });
  story("sees none between fixes over 30 s apart", rule, timeline({ every: "1m" }, drive("10m")), [{ fence: "Home" }], {
    files,
  });
  story(
    "drift at the edge is one visit",
    home,
    outside(10, -10, 10, -10, 25, -10, 40),
    [{ start: "00:00:30", end: "00:03" }],
    { files },
  );
  story("with no margin, it is three", { ...home, margin: 0 }, outside(10, -10, 10, -10, 25, -10, 40), [{}, {}, {}], {
    files,
  });
  story(
    "silence does not end a visit",
    home,
    truck(stop("1m"), ["1d", null], drive("5m")),
    [{ start: "00:00", end: "00:02:30" }],
    { files },
  );
  story(
    "a stay is raised on time though the tracker sleeps",
    { ...home, for: "1h" },
    truck(stop("1m")),
    [{ raised: "01:00", status: "open" }],
    { files, after: "2h" },
  );
  story("a shorter stay is not", { ...home, for: "1h" }, truck(stop("58m"), drive("5m")), [], { files, after: "2h" });
  story(
    "`outside` is the time outside all of them",
    { ...rule, when: "outside" },
    truck(drive("2m"), stop("1m"), stop("1m", { lat: north(1.1) })),
    [{ start: "00:01:30", end: "00:03" }],
    { files },
  );
  story(
    "an attribute chooses the fence",
    { ...rule, fences: "yards/{attrs.yard}" },
    [...truck(drive("10m")), ...timeline({ device: "T2" }, drive("10m"))],
    [{ device: "T1", fence: "Gate" }],
    { files },
  );
  story(
    "a device with no fence is not outside it",
    { ...rule, fences: "yards/{attrs.yard}", when: "outside" },
    timeline({ device: "T2" }, drive("10m")),
    [],
    { files },
  );
  story(
    "history after live data is one visit",
    home,
    [
      ["10h", -500],
      ["10h30m", 500],
      ["10h1m", -500],
      ["10h31m", 500],
    ].flatMap(([at, m]) => each({ at }, { lat: north(1.2 + Number(m) / 1000) })),
    [{ start: "10:00", end: "10:30" }],
    { files },
  );
});
