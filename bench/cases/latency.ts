import { type Broker, Load } from "../load/load.ts";
import { boundFinding, type Finding, figure, medians, type Plan, percentile, scaled } from "../measure.ts";
import { startMosquitto } from "../peers/mosquitto.ts";
import { TIMED_SITE } from "../site.ts";
import { Gateway } from "../wayside.ts";

const TRUCKS = 10_000;
/** Readings a second: what the sizing rule allows, and a national fleet's. */
const RATES = [5000, 23_000];
/** A run has this many readings for each second of the usual length, so that it holds a checkpoint. */
const READINGS_A_SECOND = 60_000;

async function p99sMs(
  plan: Plan,
  timing: "alerts" | "echoes",
  start: () => Promise<Broker & AsyncDisposable>,
): Promise<number[]> {
  await using broker = await start();
  await using load = await Load.start(broker, { connections: scaled(TRUCKS, plan), cabs: true });
  const p99s: number[] = [];
  for (const rate of RATES) {
    const { p99 } = await medians(plan, `${timing} in ms at ${figure(scaled(rate, plan))}/s`, async () => {
      const seconds = (plan.seconds * READINGS_A_SECOND) / rate;
      const latencies = await load.call("steady", { perSecond: scaled(rate, plan), seconds, timing });
      return { p50: percentile(latencies, 0.5), p99: percentile(latencies, 0.99), worst: percentile(latencies, 1) };
    });
    p99s.push(p99);
  }
  const totals = await load.call("totals");
  await broker.handled(totals.readings);
  await broker.verify(totals);
  return p99s;
}

/** From a truck's publish to the alert in its cab, under a steady load. */
export async function latency(plan: Plan): Promise<Finding[]> {
  const peer = await p99sMs(plan, "echoes", () => startMosquitto({ noDelay: true }));
  const own = await p99sMs(plan, "alerts", () => Gateway.start(TIMED_SITE));
  return RATES.map((rate, index) => {
    const work = `Publish to cab alert, p99; ${figure(scaled(TRUCKS, plan))} trucks, ${figure(scaled(rate, plan))}/s`;
    return boundFinding(work, own[index]!, 50, "ms", `Mosquitto round trip: ${figure(peer[index]!)} ms`);
  });
}
