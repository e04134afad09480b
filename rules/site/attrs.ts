import type { Attrs } from "../records.ts";
import { partitionPoint } from "../sorted.ts";
import type { AttrsRow, DeviceTable } from "./site.ts";

const NONE: Attrs = Object.freeze({});

/** A device's attributes at a time, and when they next change. */
export function attrsAt(table: DeviceTable, device: string, ms: number): { attrs: Attrs; untilMs: number } {
  const rows = table.rows.get(device) ?? [];
  const next = partitionPoint(rows.length, (index) => (rows[index] as AttrsRow).fromMs <= ms);
  return { attrs: rows[next - 1]?.attrs ?? NONE, untilMs: rows[next]?.fromMs ?? Number.POSITIVE_INFINITY };
}
