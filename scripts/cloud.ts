// `npm run cloud`: two gateways, Kafka, Flink and Redis on this machine, with a simulated fleet, until Ctrl-C.
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Redis } from "ioredis";
import type { Endpoint } from "../devices-sim/connection.ts";
import { fleetMessages } from "../devices-sim/fleet.ts";
import { play } from "../devices-sim/play.ts";
import { Publisher } from "../devices-sim/publisher.ts";
import type { Message } from "../devices-sim/sample.ts";
import { iso } from "../rules/records.ts";
import { HOUR_MS, MINUTE_MS } from "../rules/time/duration.ts";
import { startFlink } from "./services/flink.ts";
import { startKafka } from "./services/kafka.ts";
import { startRedis } from "./services/redis.ts";
import { carryTotals, runWayside, serveSite } from "./services/wayside.ts";

const GATEWAYS = ["east", "west"];
/** How often the example's city rule starts a row. */
const SLIDE_MS = 5 * MINUTE_MS;

/** Each gateway gets every other truck of one fleet. */
function* shareOf(gateway: number, startMs: number): Generator<Message> {
  const plan = {
    seed: 1,
    trucks: 20,
    meters: 0,
    fromMs: startMs - HOUR_MS,
    toMs: Infinity,
    truckEveryMs: 5000,
    meterEveryMs: HOUR_MS,
  };
  for (const message of fleetMessages({ ...plan, faults: { duplicates: 0.05, delay: 0.05 } })) {
    if (Number(message.device.slice(1)) % GATEWAYS.length === gateway) yield message;
  }
}

async function drive(relay: Endpoint, gateway: number): Promise<void> {
  await play(shareOf(gateway, Date.now()), await Publisher.open(relay, 1, console.error), (atMs) => atMs);
}

async function showLastHour(redis: Redis): Promise<never> {
  for (let shown = ""; ; await sleep(5000)) {
    const key = `cities:${iso(Math.ceil(Date.now() / SLIDE_MS) * SLIDE_MS)}`;
    const rows = Object.entries(await redis.hgetall(key)).sort(([a], [b]) => a.localeCompare(b));
    if (rows.length === 0 || shown === key + rows.join()) continue;
    shown = key + rows.join();
    console.log(`\nThe last hour per city, from HGETALL ${key}`);
    console.table(Object.fromEntries(rows.map(([city, values]) => [city, JSON.parse(values)])));
  }
}

async function run(dir: string): Promise<void> {
  console.log("Starting Kafka, Flink and Redis ...");
  const [kafka, flink, redis] = await Promise.all([
    startKafka(join(dir, "kafka")),
    startFlink(join(dir, "flink")),
    startRedis(join(dir, "redis")),
  ]);
  const cities = {
    type: "redis",
    url: redis.url,
    streams: ["totals"],
    where: "rule == 'cities' && key['area.cities'] != null",
    hash: "cities:{end}",
    field: "{key['area.cities']}",
    value: "{values}",
    ttl: "2h",
  };
  const settings = {
    zone: "Asia/Shanghai",
    sinks: { cloud: { type: "kafka", brokers: [kafka.broker] } },
    cloud: { ...flink.addresses, sinks: { cities } },
  };
  const [centre, ...sites] = ["centre", ...GATEWAYS].map((name) => {
    cpSync(fileURLToPath(new URL("../examples/fleet", import.meta.url)), join(dir, name), {
      recursive: true,
      filter: (path) => !path.endsWith("data"),
    });
    writeFileSync(join(dir, name, "wayside.json"), JSON.stringify({ name, ...settings }, null, 2));
    return join(dir, name);
  }) as [string, ...string[]];

  console.log("Starting two gateways, and deploying the window rules of examples/fleet to Flink ...");
  const [gateways] = await Promise.all([
    Promise.all(sites.map(serveSite)),
    runWayside("cloud", "deploy", centre),
    carryTotals(centre),
  ]);
  console.log(`
  Gateways  ${gateways.map(({ relay }) => relay.url).join(" and ")}
  Kafka     ${kafka.broker}
  Flink     ${flink.addresses.flink}
  Redis     ${redis.url}
  The job   npx wayside cloud status ${centre}

Ctrl-C stops everything and removes ${dir}.`);
  await Promise.all([...gateways.map(({ relay }, index) => drive(relay, index)), showLastHour(new Redis(redis.url))]);
}

const dir = mkdtempSync(join(tmpdir(), "wayside-cloud-"));
// The servers end with this process.
process.on("exit", () => rmSync(dir, { recursive: true, force: true, maxRetries: 10 }));
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit());
await run(dir).catch((error: unknown) => {
  console.error((error as Error).message);
  process.exit(1);
});
