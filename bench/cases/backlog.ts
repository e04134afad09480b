import { setTimeout as sleep } from "node:timers/promises";
import { connectAsync } from "mqtt";
import { truckId } from "../../devices-sim/truck.ts";
import type { EventRecord, Revised } from "../../rules/records.ts";
import { Load } from "../load/load.ts";
import { expectCount } from "../machine.ts";
import { boundFinding, type Finding, figure, medians, type Plan, percentile, scaled } from "../measure.ts";
import { TIMED_SITE } from "../site.ts";
import { Gateway } from "../wayside.ts";

const OTHER_TRUCKS = 2000;
const QUIET_MS = 1000;

/** Follows one truck's events as a consumer would. */
async function watchEvents(
  gateway: Gateway,
  device: string,
): Promise<{ overspeeds(): number; changedMs: number } & AsyncDisposable> {
  const [login] = await gateway.credentials([`watch-${device}`], "viewer");
  const client = await connectAsync({
    host: "127.0.0.1",
    port: gateway.port,
    username: login!.name,
    password: login!.secret,
  });
  const events = new Map<string, Revised<EventRecord>>();
  const watch = {
    changedMs: 0,
    overspeeds: () =>
      [...events.values()].filter(({ type, status }) => type === "overspeed" && status !== "retracted").length,
    [Symbol.asyncDispose]: () => client.endAsync(true),
  };
  client.on("message", (_topic, payload) => {
    const event = JSON.parse(payload.toString()) as Revised<EventRecord>;
    if (event.rev > (events.get(event.id)?.rev ?? 0)) events.set(event.id, event);
    watch.changedMs = Date.now();
  });
  await client.subscribeAsync(`events/+/${device}`, { qos: 1 });
  return watch;
}

/** One truck uploads a day at 1 Hz after its live reading, while the others wait for their alerts. */
export async function backlog(plan: Plan): Promise<Finding[]> {
  await using gateway = await Gateway.start(TIMED_SITE);
  await using others = await Load.start(gateway, { connections: OTHER_TRUCKS, cabs: true });
  const seconds = scaled(24 * 3600, plan);
  // Every fourth truck speeds, and each run takes the next of them.
  let firstTruck = OTHER_TRUCKS + 1;
  let overspeeds = 0;
  const result = await medians(plan, "backlog", async () => {
    firstTruck += 4;
    await using watch = await watchEvents(gateway, truckId(firstTruck));
    await using truck = await Load.start(gateway, { connections: 1, firstTruck });
    const correct = async (): Promise<number> => {
      const lastSentMs = await truck.call("outage", seconds, 100);
      const due = (await truck.call("totals")).overspeeds;
      overspeeds += due;
      await expectCount("overspeed events in the backlog", due, () => Promise.resolve(watch.overspeeds()));
      do await sleep(QUIET_MS);
      while (Date.now() - watch.changedMs < QUIET_MS);
      await others.call("stop");
      return Math.max(0, watch.changedMs - lastSentMs) / 1000;
    };
    const [latencies, correctedS] = await Promise.all([
      others.call("steady", { perSecond: 2 * OTHER_TRUCKS, seconds: 3600, timing: "alerts" }),
      correct(),
    ]);
    return { correctedS, othersP99Ms: percentile(latencies, 0.99) };
  });
  await gateway.verify({ overspeeds: overspeeds + (await others.call("totals")).overspeeds });
  return [
    boundFinding(`Backlog of ${figure(seconds)} readings: last reading to last correction`, result.correctedS, 5, "s"),
    boundFinding("Other cabs' alerts meanwhile, p99", result.othersP99Ms, 250, "ms"),
  ];
}
