import { closeSync, createReadStream, openSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { ResultRecord } from "../../rules/records.ts";
import { scratchFolder } from "../machine.ts";
import { boundFinding, type Finding, figure, medians, type Plan, rateFinding, scaled } from "../measure.ts";
import { Digest, type MeterDay, meterFile } from "../meter-file.ts";
import { flinkDailyVoltage } from "../peers/flink.ts";
import { writeSite } from "../site.ts";
import { wayside } from "../wayside.ts";

const ROWS = 10_000_000;

const DAILY_VOLTAGE = {
  id: "voltage",
  type: "window",
  kind: "meter",
  window: { size: "1d" },
  aggregate: { lowest: { min: ["va", "vb", "vc"] }, highest: { max: ["va", "vb", "vc"] } },
  compute: { status: "highest > 300 ? -1 : lowest < 198 ? 1 : 0" },
};

async function digestOf(path: string): Promise<Digest> {
  const digest = new Digest();
  for await (const line of createInterface(createReadStream(path))) {
    const { key, start, values } = JSON.parse(line) as ResultRecord;
    digest.add({ ...values, meter: key.device, day: start.slice(0, 10) } as MeterDay);
  }
  return digest;
}

/** The whole command, from its start until its results are in a file. */
function replayCost(plan: Plan, rows: number): Promise<Record<"seconds" | "peakMB", number>> {
  const file = meterFile(rows);
  const site = writeSite({ rules: [DAILY_VOLTAGE], fences: 0 });
  const results = join(scratchFolder(), "results.jsonl");
  return medians(plan, `Wayside, ${figure(rows)} rows`, async () => {
    const output = openSync(results, "w");
    const args = ["replay", site, file.path, "--kind", "meter", "--results", "--format", "jsonl"];
    const cost = await wayside(args, { stdio: ["ignore", output, "pipe"] }).cost();
    closeSync(output);
    file.check("Wayside", await digestOf(results));
    return cost;
  });
}

export async function replay(plan: Plan): Promise<Finding[]> {
  const rows = scaled(ROWS, plan);
  const flink = await flinkDailyVoltage(plan, meterFile(rows));
  const { seconds, peakMB } = await replayCost(plan, rows);
  const peer = `Flink in ${figure(flink.seconds)} s (its job alone ${figure(flink.jobSeconds)} s)`;
  return [
    rateFinding(
      `Daily voltage over ${figure(rows)} CSV rows, in ${figure(seconds)} s`,
      rows / seconds,
      peer,
      rows / flink.seconds,
      2,
    ),
    boundFinding("Its peak memory", peakMB, 500, "MB", `Flink: ${figure(flink.peakMB)} MB`),
  ];
}

/** Whether ten times the rows take no more than their share of time, and little more memory. */
export async function replayLarge(plan: Plan): Promise<Finding[]> {
  const rows = scaled(ROWS, plan);
  const small = await replayCost(plan, rows);
  const large = await replayCost(plan, 10 * rows);
  const beside = `${figure(large.seconds)} s, and ${figure(small.seconds)} s for a tenth`;
  return [
    boundFinding(
      `Daily voltage over ${figure(10 * rows)} CSV rows`,
      large.seconds / small.seconds,
      11,
      "times as long",
      beside,
    ),
    boundFinding("Its peak memory", large.peakMB, 1000, "MB"),
  ];
}
