import type { Tree } from "../expression/tree.ts";
import type { FenceSet } from "../geo/fence.ts";
import type { Level } from "../records.ts";
import type { DeviceTable, JsonSchema, Kind } from "../site/site.ts";
import type { Zone } from "../time/zone.ts";

/** A rule as written, after its preset is merged in and its type's schema has accepted it. */
export interface RuleSpec {
  id: string;
  type: string;
  [key: string]: unknown;
}

/** Keys and indexes that lead from a rule to one of its values. */
export type SpecPath = readonly (string | number)[];

/** What a rule may know of its site while it is compiled. */
export interface RuleContext {
  zone: Zone;
  kinds: ReadonlyMap<string, Kind>;
  fences: ReadonlyMap<string, FenceSet>;
  devices: DeviceTable;
  sinks: readonly string[];
  problem(path: SpecPath, message: string): void;
  warning(path: SpecPath, message: string): void;
}

export interface RuleType {
  description: string;
  /** The schemas of the keys that only this type has. */
  properties: Record<string, JsonSchema>;
  required: readonly string[];
  example: RuleSpec;
}

export type AggregateFunction =
  "count" | "sum" | "min" | "max" | "avg" | "first" | "last" | "distinct" | "p50" | "p95" | "p99";

/** What it takes to merge a window rule's parts into rows, here or on Flink. */
export interface WindowPlan {
  /** The texts of `groupBy`, which are the names in `key`. */
  groupBy: readonly string[];
  /** With `perDevice`, a tally is of that function, and `fn` then runs over each device's value. */
  aggregates: readonly { name: string; fn: AggregateFunction; perDevice: AggregateFunction | undefined }[];
  /** In order; each may name aggregates, earlier computed values, and `groupBy` texts. */
  compute: readonly { name: string; tree: Tree }[];
  graceMs: number;
}

export interface Rule {
  id: string;
  type: string;
  kind: string;
  level: Level;
  spec: RuleSpec;
  window?: WindowPlan;
}
