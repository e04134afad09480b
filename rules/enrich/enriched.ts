import { rounded } from "../aggregates/tally.ts";
import type { FenceSet } from "../geo/fence.ts";
import { type Fields, flatReading } from "../reading.ts";
import { type Sample, SINCE_PREVIOUS } from "./sample.ts";

/** The name of the smallest fence of each set that holds a position. */
export function areaAt(
  fences: ReadonlyMap<string, FenceSet>,
  lat: number | null,
  lon: number | null,
): Record<string, string | null> {
  const area: Record<string, string | null> = {};
  for (const [name, set] of fences) {
    area[name] = lat === null || lon === null ? null : (set.holding(lat, lon)[0]?.name ?? null);
  }
  return area;
}

/** A reading with its enrichment, as sinks get it. */
export function enrichedReading(sample: Sample, fences: ReadonlyMap<string, FenceSet>): Fields {
  const record = flatReading(sample.reading);
  const fix = sample.hasFix ? sample.fix : null;
  if (sample.badFix) record.flags = [...(Array.isArray(record.flags) ? record.flags : []), "badFix"];
  if (sample.speed !== undefined) record.speed = sample.speed;
  record.driver = sample.driver;
  record.attrs = sample.attrs;
  record.area = areaAt(fences, fix?.lat ?? null, fix?.lon ?? null);
  for (const name of SINCE_PREVIOUS) {
    const value = sample[name];
    if (value !== undefined) record[name] ??= rounded(value);
  }
  return record;
}
