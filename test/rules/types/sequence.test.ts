import { circle, drive, each, fenceSet, stop, story, truck } from "../timeline.ts";

describe("sequence", () => {
  /** A reading a minute, each with one letter as its `code`. */
  const codes = (text, device = "T1", at = "0s") =>
    each({ every: "1m", device, at }, ...text.split("").map((code) => ({ code, user: "u" })));
  const step = (code, more = {}) => ({ when: `code == '${code}'`, ...more });
  const rule = (within, ...steps) => ({ type: "sequence", within, steps });

  story("needs its steps in order, with anything between", rule("5m", step("a"), step("b")), codes("ba.b.b"), [
    { start: "00:01", raised: "00:03", status: "closed" },
  ]);
  story("allows just `within`", rule("2m", step("a"), step("b")), codes("a.ba..b"), [
    { start: "00:00", raised: "00:02" },
  ]);
  story("slides, and uses no match twice", rule("3m", step("a", { times: 3 })), codes("a..a.aaaa"), [
    { start: "00:03", raised: "00:06" },
  ]);
  story("one reading is one step", rule("5m", step("a"), step("a")), codes("a."), []);
  story(
    "an absent step forbids what lies between",
    rule("5m", step("a"), step("x", { absent: true }), step("b")),
    codes("axb.ab"),
    [{ start: "00:04" }],
  );
  story(
    "a last absent step is raised when time is up",
    rule("5m", step("a"), step("b", { absent: true })),
    codes("a.b.a"),
    [{ start: "00:04", raised: "00:09" }],
    { after: "1h" },
  );
  story("keeps devices apart", rule("5m", step("a"), step("b")), [...codes("a"), ...codes("b", "T2", "1m")], []);
  story(
    "unless it groups them",
    { ...rule("5m", step("a"), step("b")), groupBy: ["user"] },
    [...codes("a"), ...codes("b", "T2", "1m")],
    [{ user: "u", raised: "00:01" }],
  );

  const depot = { type: "geofence", fences: "depots" };
  const overdue = {
    ...rule("30m", { when: "type == 'geofence'", time: "end" }, { when: "type == 'geofence'", absent: true }),
    from: "events",
  };
  const files = { "fences/depots.json": fenceSet(circle("A", 0, 1200), circle("B", 21, 1200)) };
  story(
    "reads events: left and did not arrive",
    [depot, overdue],
    truck(drive("10m"), stop("30m")),
    [{ start: "00:01:30", raised: "00:31:30" }],
    { files },
  );
  story("left and arrived", [depot, overdue], truck(drive("21m"), stop("30m")), [], { files, after: "1h" });
});
