import assert from "node:assert/strict";
import { appendFileSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { deliverySuite } from "../delivery.ts";
import { eventually, scratch } from "../fixtures.ts";
import { bridgeStarter, event } from "../memory-feed.ts";

function recordsIn(folder: string, stream: string): any[] {
  const names = readdirSync(folder).filter((name) => name.startsWith(stream));
  return names.sort().flatMap((name) =>
    readFileSync(join(folder, name), "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line)),
  );
}

describe("file sink", () => {
  describe("delivery", () => {
    deliverySuite(async () => {
      const path = join(scratch(), "out");
      return {
        settings: { type: "file", path, maxBytes: 10_000 },
        received: async (stream) => recordsIn(path, stream),
        async down() {
          renameSync(path, `${path}-away`);
          writeFileSync(path, "");
        },
        async up() {
          rmSync(path);
          renameSync(`${path}-away`, path);
        },
      };
    });
  });

  const start = bridgeStarter();
  const idsIn = (folder: string) => recordsIn(folder, "events").map(({ id }) => id);

  it("starts a new file at the size, and keeps only the newest of its own", async () => {
    const dir = scratch();
    mkdirSync(join(dir, "out"));
    writeFileSync(join(dir, "out", "notes.txt"), "mine");
    const { feed, status } = start({ out: { type: "file", path: "out", maxBytes: 1, keep: 2 } }, { dir });
    for (const id of "abcd") {
      feed.add("events", [event(id)]);
      await eventually(() => assert.equal(status().backlog, 0));
    }
    assert.deepEqual(idsIn(join(dir, "out")), ["c", "d"]);
    assert.match(readdirSync(join(dir, "out")).sort().join(), /^(events-\d{4}-\d\d-\d\d-\d{6}\.jsonl,){2}notes.txt$/);
  });

  it("cuts off the half line that a crash left", async () => {
    const path = scratch();
    const { feed, bridge } = start({ out: { type: "file", path } });
    feed.add("events", [event("a")]);
    await eventually(() => assert.deepEqual(idsIn(path), ["a"]));
    await bridge.stop();
    appendFileSync(join(path, readdirSync(path)[0]!), `{"id":"b","data":"${"x".repeat(100_000)}`);
    feed.add("events", [event("b")]);
    start({ out: { type: "file", path } }, { feed });
    await eventually(() => assert.deepEqual(idsIn(path), ["a", "b"]));
  });

  for (const [what, take] of [
    ["deleted", (file: string) => rmSync(file)],
    ["moved away", (file: string) => renameSync(file, join(scratch(), "taken"))],
  ] as const) {
    it(`does not write on into a file that was ${what}`, async () => {
      const path = scratch();
      const { feed, status } = start({ out: { type: "file", path } });
      feed.add("events", [event("a")]);
      await eventually(() => assert.equal(status().delivered, 1));
      take(join(path, readdirSync(path)[0]!));
      feed.add("events", [event("b")]);
      await eventually(() => assert.deepEqual(idsIn(path), ["b"]));
    });
  }
});
