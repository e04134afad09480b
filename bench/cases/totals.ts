import { Redis } from "ioredis";
import { type LocalFlink, startFlink } from "../../scripts/services/flink.ts";
import { startKafka } from "../../scripts/services/kafka.ts";
import { startRedis } from "../../scripts/services/redis.ts";
import { Load } from "../load/load.ts";
import { expectCount, scratchFolder } from "../machine.ts";
import { type Finding, figure, medians, type Plan, scaled } from "../measure.ts";
import { type SiteSpec, writeSite } from "../site.ts";
import { Gateway, wayside } from "../wayside.ts";

/** Their rows are refreshed every second. In a larger fleet, the wait for the next refresh would drown all else. */
const FLEET = { connections: 100, trucks: 500 };
const READINGS = 200_000;
const PARTITIONS = [1, 2, 4];
const FLEET_HOURS = {
  id: "fleet-hours",
  type: "window",
  window: { size: "1h" },
  groupBy: ["attrs.fleet"],
  aggregate: { readings: { count: true }, trucks: { distinct: "device" }, fast: { p95: "speed" } },
};

interface Servers {
  broker: string;
  flink: LocalFlink;
  redisUrl: string;
}

/** A gateway, topics, a job and a consumer of their own. */
interface Pipeline extends AsyncDisposable {
  /** Gives the seconds from the first reading sent until the totals in Redis count every reading. */
  run(readings: number): Promise<number>;
}

async function startPipeline(partitions: number, { broker, flink, redisUrl }: Servers): Promise<Pipeline> {
  const name = `partitions-${partitions}`;
  const totals = { type: "redis", url: redisUrl, streams: ["totals"], hash: name, value: "{values.readings}" };
  const spec: SiteSpec = {
    rules: [FLEET_HOURS],
    fences: 0,
    fleets: Array.from({ length: FLEET.trucks }, (_, index) => `fleet${index % 20}`),
    settings: {
      sinks: { cloud: { type: "kafka", brokers: [broker], prefix: name, partitions } },
      cloud: { ...flink.addresses, job: name, parallelism: 2, sinks: { totals } },
    },
  };
  const centre = writeSite(spec);
  await wayside(["cloud", "deploy", centre]).lines(() => {});
  const consumer = wayside(["cloud", "sink", centre]);
  await consumer.says(/Carrying totals/);
  const gateway = await Gateway.start(spec);
  const load = await Load.start(gateway, FLEET);
  const redis = new Redis(redisUrl);
  const counted = async (): Promise<number> => (await redis.hvals(name)).reduce((sum, count) => sum + Number(count), 0);
  const backlog = async (): Promise<number> =>
    (await gateway.ask<{ sinks: [{ backlog: number }] }>("/api/stats")).sinks[0].backlog;
  return {
    async run(readings) {
      const startMs = performance.now();
      await load.call("flood", { inFlight: 20, readings });
      await expectCount("readings in the totals", (await load.call("totals")).readings, counted, 50);
      const seconds = (performance.now() - startMs) / 1000;
      // Readings follow their parts to Kafka, and must not slow the next pipeline's run.
      await expectCount("records waiting", 0, backlog, 100);
      return seconds;
    },
    async [Symbol.asyncDispose]() {
      redis.disconnect();
      for (const part of [load, gateway, consumer]) await part[Symbol.asyncDispose]();
    },
  };
}

/** The whole way from trucks to Redis. The pipelines differ only in their partitions, and take turns. */
export async function totals(plan: Plan): Promise<Finding[]> {
  const [kafka, flink, redis] = await Promise.all([
    startKafka(scratchFolder()),
    startFlink(scratchFolder()),
    startRedis(scratchFolder()),
  ]);
  const pipelines = new Map<number, Pipeline>();
  await using _all = {
    [Symbol.asyncDispose]: async () => {
      for (const pipeline of pipelines.values()) await pipeline[Symbol.asyncDispose]();
      await Promise.all([kafka.daemon.stop("SIGKILL"), flink.stop(), redis.daemon.stop()]);
    },
  };
  const servers = { broker: kafka.broker, flink, redisUrl: redis.url };
  for (const partitions of PARTITIONS) pipelines.set(partitions, await startPipeline(partitions, servers));
  const readings = scaled(READINGS, plan);
  const order = [...pipelines];
  const seconds = await medians(plan, "seconds by partitions", async () => {
    const times: Record<string, number> = {};
    for (const [partitions, pipeline] of order) times[partitions] = await pipeline.run(readings);
    order.push(order.shift()!);
    return times;
  });
  return PARTITIONS.slice(1).map((partitions) => ({
    work: `First of ${figure(readings)} readings to last total in Redis, ${partitions} partitions`,
    measured: `${figure(seconds[partitions]!)} s`,
    beside: `1 partition: ${figure(seconds[1]!)} s`,
    target: "no slower than 1 partition",
    met: seconds[partitions]! <= seconds[1]!,
  }));
}
