import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { Random } from "../../devices-sim/random.ts";
import { BULK_CHANGES, STAGED_CHANGES } from "../../gateway/store/lmdb/bulk-table.ts";
import { readStaged } from "../../gateway/store/lmdb/staged-write.ts";
import { LmdbTable } from "../../gateway/store/lmdb/table.ts";
import { STREAMED_BYTES } from "../../gateway/store/state/checkpoint.ts";
import { replay } from "../../rules/engine/replay.ts";
import { launch } from "../cli/launch.ts";
import { run } from "../cli/process.ts";
import { assertComesTo, newSite, printed } from "../cli/served.ts";
import { outcome } from "../simulation/outcome.ts";
import { cleanUp, until } from "../gateway/inputs/mqtt/rig.ts";
import { siteOf } from "../simulation/world.ts";

const SITE = {
  "rules/a.json": [
    { id: "speeding", type: "overspeed", limit: 80, for: "5s", maxGap: "1d" },
    { id: "tired", type: "fatigue", driving: { warn: "10m", alarm: "20m" } },
  ],
};
const TRUCKS = 40;
const START_MS = Date.UTC(2026, 0, 5);
/** Large readings bring on checkpoints, so that kills meet those too. */
const PADDING = "x".repeat(1000);

/** The nth reading of the load. One in twenty is a minute late. */
function readingAt(nth: number) {
  const turn = Math.floor(nth / TRUCKS);
  const second = turn % 20 === 7 ? turn - 60 : turn;
  const speed = Math.floor(second / 45) % 3 === 0 ? 95 : 60;
  return { kind: "truck", device: `T${nth % TRUCKS}`, ts: START_MS + second * 1000, flags: 0, fields: { speed } };
}

/** Keeps readings in flight. Only those that were never acknowledged are sent again, as a device does. */
class Load {
  sent = 0;
  acknowledged = 0;
  limit = 0;
  private readonly unanswered = new Set<number>();

  play(client) {
    const again = [...this.unanswered];
    const next = () => {
      const nth = again.shift() ?? (this.sent < this.limit ? this.sent++ : undefined);
      if (nth === undefined) return;
      this.unanswered.add(nth);
      const { device, ts, fields } = readingAt(nth);
      client.publish(
        `telemetry/truck/${device}`,
        JSON.stringify({ ts, ...fields, note: PADDING }),
        { qos: 1 },
        (error) => {
          if (error) return;
          this.unanswered.delete(nth);
          this.acknowledged += 1;
          next();
        },
      );
    };
    for (let count = 0; count < 200; count++) next();
  }

  async assertStored(dir: string) {
    await until(() => this.acknowledged === this.limit);
    const readings = Array.from({ length: this.sent }, (_, nth) => readingAt(nth));
    const exported = launch(["export", dir, "readings"]);
    assert.equal(await exported.status, 0, exported.err);
    const stored = [...exported.out.matchAll(/"device":"(\w+)","ts":"(.*?)"/g)].map(
      ([, device, ts]) => `${device} ${Date.parse(ts)}`,
    );
    assert.equal(stored.length, readings.length);
    assert.ok(isDeepStrictEqual(new Set(stored), new Set(readings.map(({ device, ts }) => `${device} ${ts}`))));
    const { events } = await replay(siteOf(SITE).site, readings);
    assert.ok(events.length > 0);
    const ofTrucks = async () => (await printed("export", dir, "events")).filter(({ kind }) => kind === "truck");
    await assertComesTo(async () => (await ofTrucks()).map(outcome), events);
  }
}

describe("a gateway's process", function () {
  this.timeout(900_000);
  afterEach(cleanUp);

  it("loses and doubles nothing when it is killed 50 times under load", async () => {
    const { dir, serve } = await newSite(SITE);
    const random = new Random(1);
    const load = new Load();
    for (let kill = 0; kill < 50; kill++) {
      const { process, connect } = await serve();
      load.limit = Number.POSITIVE_INFINITY;
      load.play(await connect());
      const killAt = load.acknowledged + random.between(1, 6000);
      await until(() => load.acknowledged >= killAt);
      process.child.kill("SIGKILL");
      await process.exited;
    }
    load.limit = load.sent;
    load.play(await (await serve()).connect());
    await load.assertStored(dir);
  });

  it("stops acknowledging while it cannot write, says so, and recovers by itself", async () => {
    const { dir, serve } = await newSite(SITE);
    const { process, connect, httpUrl } = await serve();
    const limitFiles = async (bytes: string) =>
      assert.equal((await run("prlimit", ["--pid", String(process.child.pid), `--fsize=${bytes}:`])).status, 0);
    const load = new Load();
    load.limit = 70_000;
    load.play(await connect());
    for (const [after, bytes] of [
      [500, "8192"],
      [20_000, "8192"],
      [44_000, "100000"],
    ] as const) {
      await until(() => load.acknowledged > after);
      const logged = process.output.stderr.length;
      await limitFiles(bytes);
      await until(() => /cannot be written.*not acknowledged/.test(process.output.stderr.slice(logged)));
      await sleep(500);
      const stopped = load.acknowledged;
      await sleep(1500);
      assert.equal(load.acknowledged, stopped);
      assert.equal((await fetch(`${httpUrl}/healthz`)).status, 200);
      await limitFiles("unlimited");
      await until(() => load.acknowledged > stopped);
    }
    await load.assertStored(dir);
  });

  it("keeps each reading once when it is killed with a part of a checkpoint written", async () => {
    const { dir, serve } = await newSite(SITE);
    const { process, connect } = await serve();
    const client = await connect();
    const trucks = Array.from({ length: STAGED_CHANGES / 2 + 1 }, (_, index) => `T${index}`);
    const payload = JSON.stringify({ ts: START_MS, speed: 0, note: "x".repeat(STREAMED_BYTES / trucks.length) });
    await Promise.all(trucks.map((truck) => client.publishAsync(`telemetry/truck/${truck}`, payload, { qos: 1 })));
    const state = new LmdbTable(join(dir, "data", "state"), true);
    const isPartial = () => (state.renew(), readStaged(state) !== undefined);
    process.child.kill("SIGTERM");
    while (!isPartial() && process.child.exitCode === null) await new Promise(setImmediate);
    process.child.kill("SIGKILL");
    await process.exited;
    assert.ok(isPartial());
    assert.equal((await printed("export", dir, "readings")).length, trucks.length);
    const again = (await serve()).process;
    again.child.kill("SIGTERM");
    await again.exited;
    assert.ok(!isPartial());
    await state.close();
    assert.equal((await printed("export", dir, "readings")).length, trucks.length);
  });

  it("keeps a large fleet's readings while its checkpoint cannot be written, and writes it afterwards", async () => {
    const { dir, serve } = await newSite(SITE);
    const { process, connect } = await serve();
    const client = await connect();
    const limitFiles = (bytes: string) => run("prlimit", ["--pid", String(process.child.pid), `--fsize=${bytes}:`]);
    const trucks = Array.from({ length: BULK_CHANGES + 1 }, (_, index) => `T${index}`);
    const payload = JSON.stringify({ ts: START_MS, speed: 0 });
    await Promise.all(trucks.map((truck) => client.publishAsync(`telemetry/truck/${truck}`, payload, { qos: 1 })));
    // The small record store stays under this limit, and the checkpoint does not.
    await limitFiles("300000");
    process.child.kill("SIGTERM");
    await until(() => /checkpoint cannot be written/.test(process.output.stderr));
    await limitFiles("unlimited");
    await process.exited;
    assert.match(process.output.stderr, /checkpoint can be written again/);
    assert.deepEqual(readdirSync(join(dir, "data", "journal")), []);
    assert.equal((await printed("export", dir, "readings")).length, trucks.length);
  });
});
