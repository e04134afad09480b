import { Load } from "../load/load.ts";
import { MB } from "../machine.ts";
import { boundFinding, type Finding, figure, type Plan, percentile, scaled } from "../measure.ts";
import { TIMED_SITE } from "../site.ts";
import { Gateway } from "../wayside.ts";

const RETAINED_MB = 100;
const SAMPLES = 40;

/** Twenty minutes, once, of live trucks that keep reconnecting, with far more readings than the store may keep. */
export async function soak(plan: Plan): Promise<Finding[]> {
  await using gateway = await Gateway.start({ ...TIMED_SITE, settings: { retention: { maxBytes: RETAINED_MB * MB } } });
  await using load = await Load.start(gateway, { connections: 2000, cabs: true });
  const seconds = scaled(20 * 60, plan);
  const memoryMB: number[] = [];
  const diskMB: number[] = [];
  for (let sample = 1; sample <= SAMPLES; sample++) {
    await load.call("steady", { perSecond: 10_000, seconds: seconds / SAMPLES, churn: 50 });
    memoryMB.push(gateway.program.memory("RssAnon") / MB);
    diskMB.push(gateway.storeBytes() / MB);
    console.error(
      `  ${figure((sample * seconds) / SAMPLES)} s: memory ${figure(memoryMB.at(-1)!)} MB, disk ${figure(diskMB.at(-1)!)} MB`,
    );
  }
  const totals = await load.call("totals");
  await gateway.handled(totals.readings);
  await gateway.verify(totals);
  // The first quarter is left out: caches fill in it.
  const quarter = (number: number): number =>
    percentile(memoryMB.slice(((number - 1) * SAMPLES) / 4, (number * SAMPLES) / 4), 0.5);
  const memory = `${figure(quarter(2))} MB, then ${figure(quarter(4))} MB`;
  const sent = `${figure(totals.payloadBytes / MB)} MB sent, ${RETAINED_MB} MB to retain`;
  return [
    boundFinding(
      `Soak of ${seconds} s: memory growth, second to last quarter`,
      100 * (quarter(4) / quarter(2) - 1),
      10,
      "%",
      memory,
    ),
    boundFinding("Soak: most disk", Math.max(...diskMB), 2 * RETAINED_MB, "MB", sent),
  ];
}
