import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Random } from "../../../devices-sim/random.ts";
import { BulkTable } from "../../../gateway/store/lmdb/bulk-table.ts";
import { LmdbTable, scan } from "../../../gateway/store/lmdb/table.ts";
import { decodeBlock } from "../../../gateway/store/readings/block.ts";
import { Memtable } from "../../../gateway/store/readings/memtable.ts";
import { CheckpointWriter, STREAMED_BYTES } from "../../../gateway/store/state/checkpoint.ts";
import { MemoryDisk } from "../../simulation/memory-disk.ts";

function* nothing() {
  yield;
  return [];
}

function changesOf(writer: CheckpointWriter, epoch: number, memtable: Memtable) {
  const job = writer.changes({
    checkpoint: { epoch, siteVersion: 1, accepted: 0, uptimeMs: 0, wallMs: 0 },
    states: nothing(),
    series: nothing(),
    attributes: [],
    memtable,
    queued: 0,
    arrivedAt: 0,
    rejects: [],
    removals: [],
  });
  let step = job.next();
  while (!step.done) step = job.next();
  return step.value;
}

describe("a large fleet's checkpoint", () => {
  it("has the same changes when it is tried again, joins a part of the fleet's blocks, and keeps each reading once", async function () {
    this.timeout(120_000);
    const dir = mkdtempSync(join(tmpdir(), "wayside-"));
    const table = new BulkTable(join(dir, "state"));
    const writer = new CheckpointWriter(table);
    const tracks = Array.from({ length: 8192 }, (_, index) => `T${index}`);
    const jsonOf = (track: string, epoch: number) => `"${track} ${epoch}"`.padEnd(STREAMED_BYTES / tracks.length + 1);
    for (const epoch of [1, 2]) {
      const memtable = new Memtable();
      for (const track of tracks) memtable.add(track, epoch, 0, Buffer.from(jsonOf(track, epoch)));
      const changes = changesOf(writer, epoch, memtable);
      const keys = () => Array.from(changes, ([key]) => key.join()).join();
      if (epoch === 2) assert.ok(keys() === keys());
      await table.write(changes);
    }
    const blocks = Array.from(scan(table, { prefix: ["b"] }), ({ value }) => decodeBlock(value));
    const readings = blocks.flatMap((block) => block.times.map((_, index) => String(block.at(index).json)));
    await table.close();
    rmSync(dir, { recursive: true });
    assert.deepEqual(
      readings,
      tracks.toSorted().flatMap((track) => [jsonOf(track, 1), jsonOf(track, 2)]),
    );
    const joined = blocks.filter(({ times }) => times.length === 2).length;
    assert.ok(joined > 0 && joined < tracks.length / 40, `${joined} were joined`);
  });
});

describe("blocks that another thread finishes", () => {
  it("are those of the main thread, and their keys have the span and the count of their readings", async function () {
    this.timeout(120_000);
    const dir = mkdtempSync(join(tmpdir(), "wayside-"));
    const tables = [new BulkTable(join(dir, "state")), new LmdbTable(join(dir, "direct"), false)];
    const writers = tables.map((table) => new CheckpointWriter(table));
    const random = new Random(7);
    for (let epoch = 1; epoch <= 5; epoch++) {
      const memtable = new Memtable();
      while (memtable.bytes <= STREAMED_BYTES) {
        const track = Math.floor(400 * random.next() ** 3);
        const json = JSON.stringify({ speed: random.between(-9, 99), note: "né".repeat(random.between(0, 150)) });
        memtable.add(`T${track}`, Math.floor(random.between(-1e4, 1e12)), track % 4, Buffer.from(json));
      }
      for (const [index, table] of tables.entries()) await table.write(changesOf(writers[index], epoch, memtable));
    }
    const [threaded, direct] = tables.map((table) => [...scan(table, { prefix: ["b"] })]);
    for (const table of tables) await table.close();
    rmSync(dir, { recursive: true });
    assert.deepEqual(threaded, direct);
    const spans = threaded
      .map(({ value }) => decodeBlock(value).times)
      .map((times) => [times.at(-1), times[0], times.length]);
    assert.deepEqual(
      threaded.map(({ key }) => key.slice(2, 5)),
      spans,
    );
    assert.ok(threaded.length < 4 * 400, `${threaded.length} blocks, so few were joined`);
  });
});

describe("a checkpoint on a disk with little room", () => {
  /** The bytes of stored blocks that each checkpoint writes again. */
  async function joinedBytes(mostJoinedBytes: number) {
    const disk = new MemoryDisk();
    const writer = new CheckpointWriter(disk.state);
    writer.mostJoinedBytes = mostJoinedBytes;
    const joined: number[] = [];
    for (let epoch = 1; epoch <= 6; epoch++) {
      const memtable = new Memtable();
      for (let ts = 100 * epoch; ts < 100 * epoch + 10; ts++)
        for (let track = 0; track < 20; track++) memtable.add(`T${track}`, ts, 0, Buffer.from(`"${track} ${ts}"`));
      const changes = [...changesOf(writer, epoch, memtable)];
      const removed = changes.filter(([, value]) => value === undefined);
      joined.push(removed.reduce((sum, [key]) => sum + disk.state.get(key)!.length, 0));
      const written = disk.state.write(changes);
      disk.finish();
      await written;
    }
    const blocks = Array.from(scan(disk.state, { prefix: ["b"] }), ({ value }) => decodeBlock(value));
    assert.equal(blocks.flatMap(({ times }) => [...times]).length, 6 * 10 * 20);
    return Math.max(...joined);
  }

  it("joins no more blocks than its budget allows", async () => {
    const budget = (await joinedBytes(Number.POSITIVE_INFINITY)) / 3;
    const bytes = await joinedBytes(budget);
    assert.ok(bytes > 0 && bytes <= budget, `${bytes} bytes were joined, with a budget of ${budget}`);
  });
});
