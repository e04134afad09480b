import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { BULK_CHANGES, BulkTable, STAGED_CHANGES } from "../../../gateway/store/lmdb/bulk-table.ts";
import { ChangeList } from "../../../gateway/store/lmdb/change-list.ts";
import { type Change, LmdbTable, scan, type Table } from "../../../gateway/store/lmdb/table.ts";

/** Texts, and bytes that begin with every value: LMDB marks what it has compressed by a first byte. */
const valueAt = (index: number) =>
  index % 3 === 0 ? `é${index}`.repeat(index % 200) : Buffer.alloc(index === 7 ? 2_000_000 : index % 600, index);
const LARGE = Array.from({ length: BULK_CHANGES + 1 }, (_, index): Change => [["a", index], valueAt(index)]);
const contents = (table: Table) =>
  [...scan(table, { prefix: [] })].map(({ key, value }) => [key, value.toString("hex")]);
const stored = (changes: Change[]) => changes.map(([key, value]) => [key, Buffer.from(value!).toString("hex")]);

describe("a table's large write", () => {
  let dir: string;
  let table: Table;
  beforeEach(async () => {
    dir = mkdtempSync(join(tmpdir(), "wayside-"));
    table = new BulkTable(join(dir, "state"));
    await table.write([[["old"], "kept"]]);
  });
  afterEach(async () => {
    await table.close();
    rmSync(dir, { recursive: true });
  });

  it("shows all at once when it has resolved, and is there when the table is opened again", async () => {
    let done = false;
    const writing = table.write([...LARGE, [["old"], undefined]]).finally(() => (done = true));
    for (; !done; await nextTurn()) assert.deepEqual(table.keys({ prefix: [], limit: 2 }), [["old"]]);
    await writing;
    assert.deepEqual(contents(table), stored(LARGE));
    await table.close();
    table = new LmdbTable(join(dir, "state"), true);
    assert.deepEqual(contents(table), stored(LARGE));
  });

  it("takes a list with more changes than may wait for the thread, in their order", async () => {
    const changes = new ChangeList();
    changes.include([[["b", 0], "first"]]);
    for (let index = 0; index < 100_000; index++) changes.push([["b", index % 50_000], String(index)]);
    changes.include([[["b", 1], undefined]]);
    await table.write(changes);
    assert.equal(table.keys({ prefix: ["b"] }).length, 49_999);
    assert.deepEqual(
      [0, 49_999].map((index) => String(table.get(["b", index]))),
      ["50000", "99999"],
    );
  });

  it("takes the pages that the write before it has freed", async () => {
    const rows = Array.from({ length: 2000 }, (_, index): Change => [["c", index], "x".repeat(200)]);
    const fileBytes = () => statSync(join(dir, "state", "data.mdb")).size;
    await table.write(rows);
    const oneCopy = fileBytes();
    for (let count = 0; count < 4; count++) await table.write(rows);
    assert.ok(fileBytes() < 2.3 * oneCopy, `${fileBytes() / oneCopy} copies`);
  });

  it("ends before the table has closed, and none begins afterwards", async () => {
    const [closing, writing] = [table, table.write(LARGE)];
    await closing.close();
    table = new LmdbTable(join(dir, "state"), true);
    assert.equal(table.keys({ prefix: ["a"] }).length, LARGE.length);
    await writing;
    await assert.rejects(closing.write(LARGE), /closed/);
  });

  for (const length of [BULK_CHANGES + 1, STAGED_CHANGES + 1]) {
    it(`changes nothing if ${length} changes cannot be read to their end, and takes the next write`, async () => {
      function* broken(): Generator<Change> {
        yield* LARGE;
        throw new Error("unreadable");
      }
      await assert.rejects(table.write({ length, [Symbol.iterator]: broken }), /unreadable/);
      assert.deepEqual(table.keys({ prefix: [] }), [["old"]]);
      await table.write([...LARGE, [["old"], undefined]]);
      assert.deepEqual(contents(table), stored(LARGE));
    });
  }

  it("makes one write after another on the same thread", async () => {
    let threads = 0;
    const count = () => (threads += 1);
    process.on("worker", count);
    for (const prefix of "abc") await table.write(LARGE.map(([[, index], value]) => [[prefix, index], value]));
    process.off("worker", count);
    assert.deepEqual([threads, table.keys({ prefix: [] }).length], [1, 3 * LARGE.length + 1]);
  });

  it("starts another thread if the one that waited for it has ended", async () => {
    const [[thread]] = await Promise.all([once(process, "worker"), table.write(LARGE)]);
    await thread.terminate();
    await table.write([...LARGE, [["old"], undefined]]);
    assert.deepEqual(contents(table), stored(LARGE));
  });

  it("changes nothing if a part of it fails, and can be made again", async () => {
    await assert.rejects(table.write([...LARGE, [["k".repeat(10_000)], "v"]]), /key size/i);
    await table.write([[["small"], "too"]]);
    assert.deepEqual(table.keys({ prefix: [] }), [["old"], ["small"]]);
    await table.write(LARGE);
    const [large, next] = [table.get(["a", 7]), table.get(["a", 598])];
    assert.ok(large?.equals(valueAt(7) as Buffer) && next?.equals(valueAt(598) as Buffer));
  });
});
