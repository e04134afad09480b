import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import kafkajs from "kafkajs";
import { type LocalFlink, startFlink } from "../../scripts/services/flink.ts";
import { startKafka } from "../../scripts/services/kafka.ts";
import { startRedis } from "../../scripts/services/redis.ts";
import { Load } from "../load/load.ts";
import { expectCount, scratchFolder } from "../machine.ts";
import { boundFinding, type Finding, figure, medians, type Plan, percentile, scaled } from "../measure.ts";
import { type SiteSpec, TIMED_SITE, writeSite } from "../site.ts";
import { Gateway, wayside } from "../wayside.ts";

const CONNECTIONS = 200;
const CATCH_UP_TARGET = 50_000;

/** Readings in Kafka, or undefined while it cannot say. */
async function delivered(admin: kafkajs.Admin): Promise<number | undefined> {
  const offsets = await admin.fetchTopicOffsets("wayside.readings").catch(() => undefined);
  return offsets?.reduce((sum, { high }) => sum + Number(high), 0);
}

/** Kafka is killed, a backlog builds up, and it is timed from its first reading in the new broker to its last. */
export async function catchUp(plan: Plan): Promise<Finding[]> {
  const { broker, daemon } = await startKafka(scratchFolder());
  await using _kafka = { [Symbol.asyncDispose]: () => daemon.stop("SIGKILL") };
  await using gateway = await Gateway.start({
    ...TIMED_SITE,
    settings: { sinks: { cloud: { type: "kafka", brokers: [broker] } } },
  });
  await using load = await Load.start(gateway, { connections: CONNECTIONS });
  await using cabs = await Load.start(gateway, { connections: CONNECTIONS, firstTruck: CONNECTIONS, cabs: true });
  const readings = scaled(1_000_000, plan);
  const sent = async (): Promise<number> => (await load.call("totals")).readings + (await cabs.call("totals")).readings;
  const result = await medians(plan, "catch-up", async () => {
    await daemon.stop("SIGKILL");
    await load.call("flood", { inFlight: 20, readings });
    await gateway.handled(await sent());
    const latencies = await cabs.call("steady", { perSecond: 2000, seconds: plan.seconds, timing: "alerts" });
    const due = await sent();
    await gateway.handled(due);
    await daemon.start();
    const admin = new kafkajs.Kafka({
      brokers: [broker],
      logLevel: kafkajs.logLevel.NOTHING,
      retry: { retries: 0 },
    }).admin();
    await admin.connect();
    let from = 0;
    for (; from <= due - readings; await sleep(20)) from = (await delivered(admin)) ?? 0;
    const startMs = performance.now();
    await expectCount("readings in Kafka", due, async () => Math.min(due, (await delivered(admin)) ?? 0), 50);
    const perSecond = (1000 * (due - from)) / (performance.now() - startMs);
    await admin.disconnect();
    return { perSecond, alertP99Ms: percentile(latencies, 0.99), ownMB: gateway.program.memory("RssAnon") / 1e6 };
  });
  return [
    {
      work: `Catching up ${figure(readings)} readings after a Kafka outage`,
      measured: `${figure(result.perSecond)}/s`,
      beside: `gateway memory: ${figure(result.ownMB)} MB`,
      target: `${figure(CATCH_UP_TARGET)}/s or more`,
      met: result.perSecond >= CATCH_UP_TARGET,
    },
    boundFinding("Cab alerts with that backlog waiting, p99", result.alertP99Ms, 50, "ms"),
  ];
}

const TRUCKS = 2000;
const FLEET_HOURS = {
  id: "fleet-hours",
  type: "window",
  window: { size: "1h" },
  groupBy: ["attrs.fleet"],
  aggregate: { readings: { count: true }, trucks: { distinct: "device" }, fast: { p95: "speed" } },
};

/** Each run's seconds from the first reading sent until the totals in Redis count every reading. */
async function secondsToTotals(
  plan: Plan,
  partitions: number,
  servers: { broker: string; flink: LocalFlink; redisUrl: string },
): Promise<number[]> {
  const name = `partitions-${partitions}`;
  const totals = { type: "redis", url: servers.redisUrl, streams: ["totals"], hash: name, value: "{values.readings}" };
  const spec: SiteSpec = {
    rules: [FLEET_HOURS],
    fences: 0,
    fleets: Array.from({ length: TRUCKS }, (_, index) => `fleet${index % 20}`),
    settings: {
      sinks: { cloud: { type: "kafka", brokers: [servers.broker], prefix: name, partitions } },
      cloud: { ...servers.flink.addresses, job: name, parallelism: 2, sinks: { totals } },
    },
  };
  const centre = writeSite(spec);
  await wayside(["cloud", "deploy", centre]).lines(() => {});
  await using consumer = wayside(["cloud", "sink", centre]);
  await consumer.says(/Carrying totals/);
  await using gateway = await Gateway.start(spec);
  await using load = await Load.start(gateway, { connections: CONNECTIONS, trucks: TRUCKS });
  const redis = new Redis(servers.redisUrl);
  const counted = async (): Promise<number> => (await redis.hvals(name)).reduce((sum, count) => sum + Number(count), 0);
  const runs: number[] = [];
  await medians(plan, name, async () => {
    const startMs = performance.now();
    await load.call("flood", { inFlight: 20, readings: scaled(200_000, plan) });
    await expectCount("readings in the totals", (await load.call("totals")).readings, counted, 50);
    runs.push((performance.now() - startMs) / 1000);
    return { seconds: runs.at(-1)! };
  }).finally(() => redis.disconnect());
  await wayside(["cloud", "stop", centre, "--now"]).lines(() => {});
  return runs.slice(-plan.runs);
}

/** The whole way from trucks to Redis. Only the number of partitions differs between the cases. */
export async function totals(plan: Plan): Promise<Finding[]> {
  const [kafka, flink, redis] = await Promise.all([
    startKafka(scratchFolder()),
    startFlink(scratchFolder()),
    startRedis(scratchFolder()),
  ]);
  await using _servers = {
    [Symbol.asyncDispose]: async () => {
      await Promise.all([kafka.daemon.stop("SIGKILL"), flink.stop(), redis.daemon.stop()]);
    },
  };
  const servers = { broker: kafka.broker, flink, redisUrl: redis.url };
  const single = await secondsToTotals(plan, 1, servers);
  const findings: Finding[] = [];
  for (const partitions of [2, 4]) {
    const seconds = percentile(await secondsToTotals(plan, partitions, servers), 0.5);
    findings.push({
      work: `First of ${figure(scaled(200_000, plan))} readings to last total in Redis, ${partitions} partitions`,
      measured: `${figure(seconds)} s`,
      beside: `1 partition: ${figure(percentile(single, 0.5))} s, slowest run ${figure(Math.max(...single))} s`,
      target: "no slower than 1 partition",
      met: seconds <= percentile(single, 0.5),
    });
  }
  return findings;
}
