import { realpathSync } from "node:fs";
import { dirname } from "node:path";
import { open, type RootDatabase, type Transaction } from "lmdb";
import { lastWrite, lmdbFile } from "./lmdb-file.ts";
import { claimPid, isReadOnly } from "./lock.ts";
import { noteMappedUse, watchMappedFile } from "./mapped-pages.ts";

/** Numbers sort before texts, and a key sorts before those that it begins. Texts must hold no control character. */
export type Key = (string | number)[];
/** Undefined removes the key. */
export type Change = [key: Key, value: string | Buffer | undefined];

/** They can be read more than once, since a failed write is tried again. */
export interface Changes extends Iterable<Change> {
  /** There are at least this many. */
  readonly length: number;
  /** The same with a draft for each block of readings, for a writer that can finish those on another thread. */
  readonly draft?: Iterable<Change>;
}

export interface Row {
  key: Key;
  value: Buffer;
}

export interface Range {
  /** Only keys that begin with this. */
  prefix: Key;
  /** What follows the prefix in the first key, which is included, and in the last, which is not. */
  from?: Key | undefined;
  to?: Key | undefined;
  /** From `to` down to `from`. */
  reverse?: boolean;
  limit?: number;
}

/** An ordered table on disk. Reads see a write all at once, and only when it has resolved. One write at a time. */
export interface Table {
  get(key: Key): Buffer | undefined;
  rows(range: Range): Row[];
  keys(range: Range): Key[];
  /** All or nothing; resolves once it is on disk. `haste` says how many times its usual share of time it may take. */
  write(changes: Changes, haste?: () => number): Promise<void>;
  close(): Promise<void>;
}

export interface SizedTable extends Table {
  /** What its rows take on disk. The file also has free pages, which later writes use. */
  usedBytes(): number;
}

export type Lmdb = RootDatabase<Buffer | string, Key>;

/** Sorts after every text in a key. */
export const LAST = "\u{10FFFF}";
const PAGE = 512;
/** The map grows by itself, but each former one stays mapped. */
const MAP_BYTES = 2 ** 30;

/** LZ4, off the main thread. The dictionary is part of the store's format: with another, nothing stored can be read. */
const COMPRESSION = {
  threshold: 256,
  dictionary: Buffer.from(
    '{"version":1,"ts":1,"motion":{"good":{"lat":,"lon":,"agreedMs":1800000,"reachKm":0},"rival":null,"speed":,"speedTs":1' +
      ',"heading":,"reckonedKm":0,"odometer":{"km":,"reportedKm":0,"owedKm":0}},"energy":null,"power":null,"memories":{},' +
      '"rules":[{"spell":null,"spent":null},"visits":[],"away":null,"beats":[1000,"waypoints":[[0,0,"mark":null}]' +
      '"tirings":[{"stretch":{"start":1,"until":1,"drivingMs":,"splitsTaken":0,"reached":null},"creeps":[]}],"movingAt":null' +
      '{"storedMs":1,"corrected":false,"event":{"rev":1,"epoch":1,"subject":"[\\"{"id":"","rev":1,"rule":"","type":"overspeed"' +
      ',"kind":"truck","device":"","driver":null,"key":{"device":"status":"open","status":"closed","level":"warn","start":"20' +
      ':00.000Z","raised":"20","end":null,"end":"20","lat":,"lon":,"attrs":{},"area":{},"data":{"limit":,"maxSpeed":"values":{',
  ),
};

/** The first key after a given one. */
export function keyAfter(key: Key): Key {
  return [...key, Number.MIN_SAFE_INTEGER];
}

/** The first key of a range, and the one after its last. */
export function boundsOf({ prefix, from = [], to = [LAST] }: Range): [low: Key, high: Key] {
  return [prefix.concat(from), prefix.concat(to)];
}

/** All rows of a range, read a page at a time. */
export function* scan(table: Pick<Table, "rows">, range: Range, pageSize = PAGE): Generator<Row> {
  let { from, to } = range;
  for (;;) {
    const page = table.rows({ ...range, from, to, limit: pageSize });
    yield* page;
    const last = page[pageSize - 1]?.key.slice(range.prefix.length);
    if (!last) return;
    if (range.reverse) to = last;
    else from = keyAfter(last);
  }
}

/** Each text that follows a prefix in some key, from `from` on, once. */
export function* namesUnder(table: Table, prefix: Key, from = ""): Generator<string> {
  for (let [key] = table.keys({ prefix, from: [from], limit: 1 }); key; ) {
    const name = key[prefix.length] as string;
    yield name;
    [key] = table.keys({ prefix, from: [name, LAST], limit: 1 });
  }
}

export function readJson<T>(table: { get(key: Key): Buffer | string | undefined }, key: Key): T | undefined {
  const value = table.get(key);
  return value === undefined ? undefined : (JSON.parse(value.toString()) as T);
}

/** LMDB gives a key of one part back as that part. */
function asKey(key: Key): Key {
  return Array.isArray(key) ? key : [key];
}

export function openLmdb(path: string, readOnly: boolean): Lmdb {
  return open({
    path,
    readOnly,
    mapSize: MAP_BYTES,
    encoding: "binary",
    compression: COMPRESSION,
    // With overlapping syncs a write resolves before it is durable.
    overlappingSync: false,
    eventTurnBatching: false,
  });
}

export class LmdbTable implements SizedTable {
  protected readonly db: Lmdb;
  private readonly unwatch: () => void;
  private readonly unclaim: () => Promise<void>;
  /** Set if no writer can know of this reader, and so may reuse the pages that it reads. */
  private readonly unguarded: { file: string; write: number } | undefined;
  private transaction: Transaction;

  /** Opened to read, it shows the table as it was then, whatever another process goes on to write. */
  constructor(path: string, readOnly: boolean) {
    this.unclaim = claimPid(dirname(path));
    const file = lmdbFile(path);
    this.unguarded = readOnly && isReadOnly(path) ? { file, write: lastWrite(file) } : undefined;
    this.db = openLmdb(path, readOnly);
    this.unwatch = watchMappedFile(realpathSync(file));
    this.transaction = this.db.useReadTransaction();
  }

  get(key: Key): Buffer | undefined {
    noteMappedUse(1);
    return this.db.get(key, { transaction: this.transaction }) as Buffer | undefined;
  }

  rows(range: Range): Row[] {
    const rows: Row[] = [];
    for (const { key, value } of this.db.getRange(this.options(range)))
      rows.push({ key: asKey(key), value: value as Buffer });
    noteMappedUse(1 + rows.length);
    return rows;
  }

  keys(range: Range): Key[] {
    const keys = [...this.db.getKeys(this.options(range))].map(asKey);
    noteMappedUse(1 + keys.length);
    return keys;
  }

  async write(changes: Changes, haste?: () => number): Promise<void> {
    await this.commit(changes, haste);
    this.renew();
    noteMappedUse(changes.length);
  }

  /** From now on, reads see all that has been written so far. */
  renew(): void {
    this.transaction.done();
    this.db.resetReadTxn();
    this.transaction = this.db.useReadTransaction();
  }

  protected async commit(changes: Changes, _haste?: () => number): Promise<void> {
    const { db } = this;
    try {
      await db.batch(() => {
        for (const [key, value] of changes) void (value === undefined ? db.remove(key) : db.put(key, value));
      });
    } catch (error) {
      // The reason comes as a promise of its own.
      await (error as { commitError?: Promise<never> }).commitError;
      throw error;
    }
  }

  usedBytes(): number {
    const stats = this.db.getStats() as Record<
      "pageSize" | "treeBranchPageCount" | "treeLeafPageCount" | "overflowPages",
      number
    >;
    return stats.pageSize * (stats.treeBranchPageCount + stats.treeLeafPageCount + stats.overflowPages);
  }

  async close(): Promise<void> {
    this.transaction.done();
    this.unwatch();
    await this.db.close();
    await this.unclaim();
    const { unguarded } = this;
    if (!unguarded || lastWrite(unguarded.file) === unguarded.write) return;
    throw new Error(
      `A gateway has written ${unguarded.file} while it was being read, so the output may be wrong. Mount the volume writable, or stop the gateway.`,
    );
  }

  private options(range: Range): object {
    const [low, high] = boundsOf(range);
    const { reverse = false, limit } = range;
    const { transaction } = this;
    const [start, end] = reverse ? [high, low] : [low, high];
    return { start, end, exclusiveStart: reverse, inclusiveEnd: reverse, reverse, limit, transaction };
  }
}
