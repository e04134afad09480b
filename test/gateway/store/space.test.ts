import assert from "node:assert/strict";
import { Random } from "../../../devices-sim/random.ts";
import { MOST_TRACKS_MEANWHILE } from "../../../gateway/pipeline/checkpoints.ts";
import { NOON, World } from "../../simulation/world.ts";

const DISK_BYTES = 2_000_000;

/** A gateway on a small disk whose checkpoints wait, and a truck that sends its next reading once it has its answer. */
async function withSlowCheckpoints(diskBytes = DISK_BYTES) {
  const world = await World.running({});
  const { disk } = world;
  disk.totalBytes = diskBytes;
  await world.run(1000);
  const write = disk.state.write.bind(disk.state);
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  disk.state.write = (changes) => released.then(() => write(changes));
  const random = new Random(1);
  const counts = { sent: 0, acknowledged: 0 };
  async function send() {
    const noise = Array.from({ length: 100 }, () => random.next()).join();
    world.submit("truck", "T1", { ts: NOON - 3_600_000 + 1000 * counts.sent++, noise }, () => counts.acknowledged++);
    await world.run();
    return counts.acknowledged === counts.sent;
  }
  /** Checks that the truck waits, and that nothing else comes of it. */
  async function assertOnlyWaits() {
    const { faults, space } = world.core;
    await world.run(2000);
    assert.deepEqual([faults.cause, space.excess.state, counts.sent - counts.acknowledged], [undefined, 0, 1]);
    release();
    await world.run(1000);
    assert.deepEqual([faults.cause, counts.acknowledged], [undefined, counts.sent]);
  }
  return { world, send, assertOnlyWaits };
}

describe("a slow checkpoint on a small disk", () => {
  it("makes senders wait before the journal fills the disk, with no alarm and no readings dropped", async () => {
    const { world, send, assertOnlyWaits } = await withSlowCheckpoints();
    while (await send());
    assert.ok(world.disk.freeBytes > DISK_BYTES / 2, `${world.disk.freeBytes} bytes are free`);
    await assertOnlyWaits();
  });

  it("is no full disk while the room that it will free is enough", async () => {
    const { world, send, assertOnlyWaits } = await withSlowCheckpoints();
    const { disk, core } = world;
    while (core.store.savingBytes === 0) assert.ok(await send());
    // What is left takes the checkpoint, and not the margins.
    disk.foreignBytes = disk.freeBytes - core.store.savingBytes - 20_000;
    await world.run(1000);
    assert.equal(await send(), false);
    await assertOnlyWaits();
  });
});

describe("a slow checkpoint of a large fleet", () => {
  it("makes senders wait once too many trucks have reported beside it", async function () {
    this.timeout(60_000);
    const { world, send, assertOnlyWaits } = await withSlowCheckpoints(100e9);
    void world.core.checkpoint();
    await world.run();
    for (let truck = 1; truck < MOST_TRACKS_MEANWHILE; truck++) world.submit("truck", `U${truck}`, { ts: NOON });
    await world.run();
    assert.equal(await send(), true);
    world.submit("truck", "one more", { ts: NOON });
    assert.equal(await send(), false);
    await assertOnlyWaits();
  });
});
