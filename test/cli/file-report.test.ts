import assert from "node:assert/strict";
import { mock } from "node:test";
import { fileReport } from "../../cli/file-options.ts";

describe("the report on files", () => {
  afterEach(() => mock.restoreAll());

  it("tells of no progress once it has finished, as when `sim` goes over its files again to play them", () => {
    let [said, nowMs] = ["", 0];
    mock.method(performance, "now", () => (nowMs += 60_000));
    const report = fileReport({ write: (more) => (said += more) });
    report.progress(0.5, 1);
    report.finish();
    report.progress(1, 2);
    assert.equal(said, "Reading: 50%\n");
  });
});
