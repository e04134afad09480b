import type { SavedStates, StateTable } from "../../../rules/engine/index.ts";
import { type Change, type Changes, scan, type Table } from "../lmdb/table.ts";
import { STATES } from "../keys.ts";
import { RowBuffer } from "./row-buffer.ts";
import { sortedNames } from "./sorted-names.ts";
import { packRow, unpackHead, unpackRow } from "./row-packing.ts";

type Layer = Record<StateTable, RowBuffer>;

const newLayer = (): Layer => ({ track: new RowBuffer(), awake: new RowBuffer(), asleep: new RowBuffer() });

/** The rows of tracks and groups: the state table, with what has been put since the last checkpoint laid over it. */
export class LayeredStates implements SavedStates {
  private readonly table: Table;
  private open = newLayer();
  /** What the checkpoint under way is writing. */
  private frozen = newLayer();

  constructor(table: Table) {
    this.table = table;
  }

  /** Of the rows that the next checkpoint has been given so far. */
  get bytes(): number {
    const { track, awake, asleep } = this.open;
    return track.bytes + awake.bytes + asleep.bytes;
  }

  /** As of the last checkpoint. */
  *all(table: StateTable): Generator<{ name: string; value: unknown[] }> {
    for (const { key, value } of scan(this.table, { prefix: [STATES, table] }))
      yield { name: key[2] as string, value: unpackRow(value) };
  }

  *heads(table: StateTable): Generator<{ name: string; head: unknown }> {
    for (const { key, value } of scan(this.table, { prefix: [STATES, table] }))
      yield { name: key[2] as string, head: unpackHead(value) };
  }

  get(table: StateTable, name: string): unknown[] | undefined {
    let row = this.open[table].get(name);
    if (row === undefined) row = this.frozen[table].get(name);
    if (row === undefined) row = this.table.get([STATES, table, name]);
    return row ? unpackRow(row) : undefined;
  }

  put(table: StateTable, name: string, value: readonly unknown[] | undefined, atCut: boolean): void {
    (atCut ? this.frozen : this.open)[table].set(name, value && packRow(value));
  }

  /** Starts a new layer. The job runs the engine's, and returns the rows to write. They are read from memory until `stored`. */
  cut(engineJob: Generator<void, void>): Generator<void, Changes> {
    [this.frozen, this.open] = [this.open, newLayer()];
    return changesAfter(engineJob, this.frozen);
  }

  stored(): void {
    this.frozen = newLayer();
  }
}

function* changesAfter(engineJob: Generator<void, void>, layer: Layer): Generator<void, Changes> {
  yield* engineJob;
  const tables: [StateTable, string[]][] = [];
  for (const table of ["asleep", "awake", "track"] as const)
    tables.push([table, yield* sortedNames(layer[table].names())]);
  return {
    length: layer.track.size + layer.awake.size + layer.asleep.size,
    *[Symbol.iterator](): Generator<Change> {
      for (const [table, names] of tables)
        for (const name of names) yield [[STATES, table, name], layer[table].get(name) ?? undefined];
    },
  };
}
