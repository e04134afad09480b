// Writes the inputs under examples/ from the seeded simulator: node --import=tsx scripts/example-inputs.ts
import { writeFileSync } from "node:fs";
import Papa from "papaparse";
import { meterId, meterSamples } from "../devices-sim/meter.ts";
import { Random } from "../devices-sim/random.ts";
import type { Sample } from "../devices-sim/sample.ts";
import { truckSamples } from "../devices-sim/tracker.ts";
import { truckId } from "../devices-sim/truck.ts";
import { iso } from "../rules/records.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from "../rules/time/duration.ts";

const SEED = 1;
const MIDNIGHT_MS = Date.parse("2026-03-02T00:00:00+08:00");

function write(name: string, text: string): void {
  writeFileSync(new URL(`../examples/${name}`, import.meta.url), `${text}\n`);
}

function csv(count: number, idOf: (index: number) => string, samplesOf: (index: number) => Iterable<Sample>): string {
  const rows = Array.from({ length: count }, (_, index) =>
    Array.from(samplesOf(index), (sample) => ({
      device: idOf(index),
      ...sample,
      ts: iso(sample.ts).replace(".000", ""),
    })),
  ).flat();
  return Papa.unparse(rows, { columns: [...new Set(rows.flatMap(Object.keys))], newline: "\n" });
}

/** Five minutes of two servers' logs. /orders fails in the third minute, and a password is guessed in the fourth. */
function requests(): object[] {
  const random = new Random(SEED);
  const line = (second: number, endpoint: string, status: number, client: string): object => ({
    ts: iso(MIDNIGHT_MS + 16 * HOUR_MS + second * SECOND_MS),
    device: random.chance(0.5) ? "api-1" : "api-2",
    endpoint,
    status,
    ms: Math.round(random.between(20, status >= 500 ? 2500 : 180)),
    client,
  });
  return Array.from({ length: 300 }, (_, second) => {
    const failing = second >= 120 && second < 180 && random.chance(0.4);
    const usual =
      second % 2 === 0 ? line(second, "/orders", failing ? 503 : 200, "shop") : line(second, "/stock", 200, "shop");
    return second >= 200 && second <= 206
      ? [usual, line(second, "/login", second < 206 ? 401 : 200, "stranger")]
      : [usual];
  }).flat();
}

const shift = { fromMs: MIDNIGHT_MS + 8 * HOUR_MS, toMs: MIDNIGHT_MS + 12 * HOUR_MS, everyMs: MINUTE_MS };
const day = { fromMs: MIDNIGHT_MS, toMs: MIDNIGHT_MS + DAY_MS + 2 * HOUR_MS, everyMs: 15 * MINUTE_MS };
write(
  "fleet/trucks.csv",
  csv(4, truckId, (index) => truckSamples(SEED, index, shift)),
);
write(
  "grid/meters.csv",
  csv(10, meterId, (index) => meterSamples(SEED, index, day)),
);
write(
  "api-logs/requests.jsonl",
  requests()
    .map((request) => JSON.stringify(request))
    .join("\n"),
);
