import { setTimeout as sleep } from "node:timers/promises";
import { truckId } from "../../devices-sim/truck.ts";
import { Load } from "../load/load.ts";
import { boundFinding, type Finding, figure, type Plan, percentile, scaled } from "../measure.ts";
import { TIMED_SITE } from "../site.ts";
import { Gateway } from "../wayside.ts";

const TRUCKS = 20_000;
const RELAYS = 20;
/** Each truck has this many readings, of six days ago, which a backdated edit has judged again. */
const HISTORY = 20;
const BACKDATED_MS = 6.5 * 24 * 3_600_000;
/** Further trucks, which report all the time and whose alerts are timed. */
const CABS = 1000;
/** Readings and edits a second. */
const READINGS = 2000;
const EDITS = 400;
const IN_FLIGHT = 8;
/** Until the gateway has published the history's driving time, which it puts off for longer in a larger fleet. */
const WARM_UP = { leastMs: 15_000, msATruck: 3 };
const QUARTERS = [0, 1, 2, 3];

const delays = (alerts: number[]): string =>
  `median ${figure(percentile(alerts, 0.5))} ms, p99 ${figure(percentile(alerts, 0.99))} ms`;

/** Gives each truck of a range a route, at a steady rate. Every other edit is backdated. Returns how long each took. */
async function edit(gateway: Gateway, first: number, end: number, perSecond: number): Promise<number[]> {
  const startMs = performance.now();
  const delays: number[] = [];
  let next = first;
  const sender = async (): Promise<void> => {
    for (let index = next++; index < end; index = next++) {
      const dueMs = startMs + (1000 * (index - first)) / perSecond;
      await sleep(Math.max(0, dueMs - performance.now()));
      const from = index % 2 === 0 ? undefined : new Date(Date.now() - BACKDATED_MS).toISOString();
      const sentMs = performance.now();
      const body = { attrs: { route: `route${index}` }, from };
      const { changed } = await gateway.ask<{ changed: string[] }>(`/api/devices/${truckId(index)}`, body, "PATCH");
      if (changed.join() !== "route") throw new Error(`Wrong output: an edit changed [${changed.join()}].`);
      delays.push(performance.now() - sentMs);
    }
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, sender));
  return delays;
}

/** One edit of attributes for each truck of a fleet, and what that does to alerts. */
export async function attributes(plan: Plan): Promise<Finding[]> {
  const quarter = RELAYS * scaled(TRUCKS / RELAYS / QUARTERS.length, plan);
  const trucks = quarter * QUARTERS.length;
  const [perSecond, edits] = [scaled(READINGS, plan), scaled(EDITS, plan)];
  await using gateway = await Gateway.start({ ...TIMED_SITE, fleets: Array.from({ length: trucks }, () => "north") });
  await using fleet = await Load.start(gateway, { connections: RELAYS, trucks });
  await fleet.call("flood", { inFlight: 20, readings: HISTORY * trucks });
  const history = await fleet.call("totals");
  await gateway.handled(history.readings);
  await using load = await Load.start(gateway, { connections: scaled(CABS, plan), firstTruck: trucks, cabs: true });

  /** The alerts' delays and the gateway's processor time while `work` lasts, under the steady load. */
  async function during(work: () => Promise<unknown>): Promise<{ alerts: number[]; cpuMs: number; seconds: number }> {
    const [cpuSeconds, startMs] = [gateway.cpuSeconds(), performance.now()];
    const alerts = load.call("steady", { perSecond, seconds: 3600, timing: "alerts" });
    await work();
    await load.call("stop");
    const used = { cpuMs: 1000 * (gateway.cpuSeconds() - cpuSeconds), seconds: (performance.now() - startMs) / 1000 };
    return { alerts: await alerts, ...used };
  }
  const idle = (): Promise<void> => sleep((1000 * quarter) / edits);

  await during(() => sleep(WARM_UP.leastMs + WARM_UP.msATruck * trucks));
  const without: number[] = [];
  const withEdits: number[] = [];
  const costs: number[] = [];
  const answers: number[] = [];
  for (const index of QUARTERS) {
    const quiet = await during(idle);
    const busy = await during(async () => {
      answers.push(percentile(await edit(gateway, index * quarter, (index + 1) * quarter, edits), 0.5));
    });
    console.error(`  quarter ${index + 1}, with edits: ${delays(busy.alerts)}; without: ${delays(quiet.alerts)}`);
    without.push(...quiet.alerts);
    withEdits.push(...busy.alerts);
    costs.push((busy.cpuMs - (quiet.cpuMs * busy.seconds) / quiet.seconds) / quarter);
  }
  const totals = await load.call("totals");
  await gateway.handled(history.readings + totals.readings);
  await gateway.verify({ overspeeds: history.overspeeds + totals.overspeeds });
  const { version } = await gateway.ask<{ version: number }>("/api/site");
  if (version !== 1) throw new Error(`Wrong output: the edits made ${version - 1} versions of the site.`);

  const work = `Cab alert, p99; ${figure(perSecond)} readings/s and ${figure(edits)} edits/s`;
  return [
    {
      work: `Processor time for each of ${figure(trucks)} edits on ${figure(trucks)} trucks, by quarter`,
      measured: `${costs.map(figure).join(", ")} ms`,
      beside: `Median answer: ${answers.map(figure).join(", ")} ms`,
      target: "the last under 1.5× the first",
      met: costs.at(-1)! < 1.5 * costs[0]!,
    },
    boundFinding(
      work,
      percentile(withEdits, 0.99),
      50,
      "ms",
      `With edits: ${delays(withEdits)}. Without: ${delays(without)}`,
    ),
  ];
}
