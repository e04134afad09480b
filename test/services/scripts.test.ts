import assert from "node:assert/strict";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Daemon, freePort } from "../../scripts/services/daemon.ts";
import { CACHE_DIR } from "../../scripts/services/java.ts";
import { eventually, scratch } from "../cloud-bridge/fixtures.ts";
import { kcat } from "./servers.ts";

const script = (ready: RegExp, ...args: string[]) =>
  new Daemon({ command: process.execPath, args: ["--import=tsx", ...args], logFile: join(scratch(), "log"), ready });
const isGone = (broker: string) => eventually(() => assert.rejects(kcat(broker, ["-L", "-m", "1"])));

describe("the commands that start servers for a user", function () {
  this.timeout(540_000);

  it("npm run kafka serves until Ctrl-C", async () => {
    const port = await freePort();
    const kafka = script(/Kafka is ready at (\S+),/, "scripts/kafka.ts", String(port));
    const [, broker] = await kafka.start();
    try {
      assert.match(await kcat(broker!, ["-L"]), new RegExp(`broker 1 at 127.0.0.1:${port}`));
    } finally {
      await kafka.stop("SIGINT");
      rmSync(join(CACHE_DIR, `kafka-${port}`), { recursive: true });
    }
    await isGone(broker!);
  });

  it("npm run cloud shows the last hour per city from both gateways, and leaves nothing behind", async () => {
    // A gateway has ten trucks.
    const cloud = script(/Kafka +(\S+)\n.*removes (\S+)\..*Nanchang +│ (1[1-9]|20) /s, "scripts/cloud.ts");
    const [, broker, dir] = await cloud.start();
    await cloud.stop("SIGINT");
    assert.equal(existsSync(dir!), false);
    await isGone(broker!);
  });
});
