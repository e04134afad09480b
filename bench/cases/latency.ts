import { type Broker, Load } from "../load/load.ts";
import { boundFinding, type Finding, figure, medians, type Plan, percentile, scaled } from "../measure.ts";
import { startMosquitto } from "../peers/mosquitto.ts";
import { TIMED_SITE } from "../site.ts";
import { Gateway } from "../wayside.ts";

/** Runs are this many times the usual length, so that each holds checkpoints. */
const LONGER = 5;

async function p99Ms(
  plan: Plan,
  timing: "alerts" | "echoes",
  start: () => Promise<Broker & AsyncDisposable>,
): Promise<number> {
  await using broker = await start();
  await using load = await Load.start(broker, { connections: scaled(10_000, plan), cabs: true });
  const { p99 } = await medians(plan, `${timing} in ms`, async () => {
    const latencies = await load.call("steady", {
      perSecond: scaled(23_000, plan),
      seconds: LONGER * plan.seconds,
      timing,
    });
    return { p50: percentile(latencies, 0.5), p99: percentile(latencies, 0.99), worst: percentile(latencies, 1) };
  });
  const totals = await load.call("totals");
  await broker.handled(totals.readings);
  await broker.verify(totals);
  return p99;
}

/** From a truck's publish to the alert in its cab, under a national fleet's steady load. */
export async function latency(plan: Plan): Promise<Finding[]> {
  const peer = await p99Ms(plan, "echoes", () => startMosquitto({ noDelay: true }));
  const p99 = await p99Ms(plan, "alerts", () => Gateway.start(TIMED_SITE));
  const work = `Publish to cab alert, p99; ${figure(scaled(10_000, plan))} trucks, ${figure(scaled(23_000, plan))}/s`;
  return [boundFinding(work, p99, 50, "ms", `Mosquitto round trip: ${figure(peer)} ms`)];
}
