import { compareKeys } from "lmdb";
import type { JournalFiles } from "../../gateway/store/journal-files.ts";
import { type Change, type Key, LAST, type Range, type Row, type Table } from "../../gateway/store/table.ts";
import { partitionPoint } from "../../rules/sorted.ts";

interface Write {
  /** Makes it durable: all of it, or, for a file, the given share. */
  apply(share: number): void;
  resolve(): void;
  reject(error: Error): void;
}

class MemoryTable implements Table {
  private readonly all: Row[] = [];
  private readonly disk: MemoryDisk;

  constructor(disk: MemoryDisk) {
    this.disk = disk;
  }

  private indexOf(key: Key) {
    return partitionPoint(this.all.length, (index) => compareKeys(this.all[index].key, key) < 0);
  }

  get(key: Key) {
    const row = this.all[this.indexOf(key)];
    return row && compareKeys(row.key, key) === 0 ? row.value : undefined;
  }

  rows({ prefix, from = [], to = [LAST], reverse, limit = Number.POSITIVE_INFINITY }: Range) {
    const low = this.indexOf([...prefix, ...from]);
    const high = this.indexOf([...prefix, ...to]);
    return reverse
      ? this.all.slice(Math.max(low, high - limit), high).reverse()
      : this.all.slice(low, Math.min(high, low + limit));
  }

  keys(range: Range) {
    return this.rows(range).map(({ key }) => key);
  }

  write(changes: Change[]) {
    return this.disk.begin((share) => {
      for (const [key, value] of share === 1 ? changes : []) {
        const at = this.indexOf(key);
        const found = at < this.all.length && compareKeys(this.all[at].key, key) === 0;
        this.all.splice(at, Number(found), ...(value === undefined ? [] : [{ key, value: Buffer.from(value) }]));
      }
    });
  }

  async close() {}
}

/** A disk whose writes finish when a test says so, and which a crash cuts off wherever they are. */
export class MemoryDisk {
  readonly pending: Write[] = [];
  /** Every write fails, as on a full disk. */
  failing = false;
  /** The journal says that a write is durable before it is. */
  lying = false;
  private readonly files = new Map<number, Buffer[]>();
  readonly state = new MemoryTable(this);
  readonly records = new MemoryTable(this);
  readonly journal: JournalFiles = {
    epochs: () => [...this.files.keys()].sort((a, b) => a - b),
    read: (epoch) => Buffer.concat(this.files.get(epoch)!),
    append: (epoch, bytes) => {
      const written = this.begin((share) => {
        if (!this.files.has(epoch)) this.files.set(epoch, []);
        this.files.get(epoch)!.push(bytes.subarray(0, Math.floor(bytes.length * share)));
      });
      return this.lying ? Promise.resolve() : written;
    },
    remove: async (epoch) => void this.files.delete(epoch),
    close() {},
  };

  begin(apply: Write["apply"]) {
    return new Promise<void>((resolve, reject) => this.pending.push({ apply, resolve, reject }));
  }

  finish(index = 0) {
    const [write] = this.pending.splice(index, 1);
    if (this.failing) return write.reject(new Error("ENOSPC: no space left on device"));
    write.apply(1);
    write.resolve();
  }

  /** Each write under way got as far as `share` says, and nobody hears of it. */
  crash(share: () => number) {
    for (const write of this.pending.splice(0)) write.apply(share());
  }
}
