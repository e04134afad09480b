import assert from "node:assert/strict";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { mock } from "node:test";
import { haveV8GiveWay } from "../../../gateway/pipeline/priority.ts";

describe("the priority of V8's threads", () => {
  afterEach(() => {
    mock.restoreAll();
    syncBuiltinESMExports();
  });

  it("does not stop a start where the threads cannot be listed", () => {
    const list = mock.method(fs, "readdirSync", () => {
      throw new Error("ENOENT: no such file or directory, scandir '/proc/self/task'");
    });
    syncBuiltinESMExports();
    assert.doesNotThrow(haveV8GiveWay);
    assert.equal(list.mock.callCount(), 1);
  });
});
