import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { dirname } from "node:path";
import { mkdirSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { withFile } from "./reading.ts";

describe("standard input", () => {
  it("is replayed gzipped and out of order, which takes a second pass", () =>
    withFile("wayside.json", "{}", (path) => {
      const site = dirname(path);
      mkdirSync(`${site}/rules`);
      writeFileSync(`${site}/rules/fast.json`, '{"id": "fast", "type": "overspeed", "limit": 80}');
      const input = gzipSync("ts,speed\n2026-03-02 08:00:20,70\n2026-03-02 08:00:00,70\n2026-03-02 08:00:10,95\n");
      const { stdout, stderr, status } = spawnSync(
        process.execPath,
        ["--import=tsx", "cli/main.ts", "replay", site, "-"],
        { input, encoding: "utf8" },
      );
      assert.equal(status, 0, stderr);
      const { device, start, end } = JSON.parse(stdout);
      assert.deepEqual([device, start, end], ["stdin", "2026-03-02T08:00:10.000Z", "2026-03-02T08:00:20.000Z"]);
    }));
});
