import { closeSync, fdatasync, fsyncSync, openSync, readdirSync, readFileSync, writeSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";

const datasync = promisify(fdatasync);

/** The journal's files, one for each epoch: the time from one checkpoint, or start, to the next. */
export interface JournalFiles {
  /** Oldest first. */
  epochs(): number[];
  read(epoch: number): Buffer;
  /** Resolves once the bytes are on disk. After a failure, the next call writes to the same place. */
  append(epoch: number, bytes: Buffer): Promise<void>;
  remove(epoch: number): Promise<void>;
  close(): void;
}

/** Makes a file, or the names in a folder, durable. */
export function syncPath(path: string): void {
  const fd = openSync(path, "r");
  try {
    fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
}

/** Plain files that only grow: a batch takes one sync, where a commit to LMDB takes two. */
export class FolderJournal implements JournalFiles {
  private readonly dir: string;
  private file: { epoch: number; fd: number; size: number } | undefined = undefined;

  constructor(dir: string) {
    this.dir = dir;
  }

  epochs(): number[] {
    return readdirSync(this.dir)
      .flatMap((name) => (/^\d+\.log$/.test(name) ? [Number.parseInt(name, 10)] : []))
      .sort((a, b) => a - b);
  }

  read(epoch: number): Buffer {
    // A killed process can leave frames that were written but not synced. They are about to count as stored.
    syncPath(this.pathOf(epoch));
    return readFileSync(this.pathOf(epoch));
  }

  async append(epoch: number, bytes: Buffer): Promise<void> {
    if (this.file?.epoch !== epoch) {
      this.close();
      this.file = { epoch, fd: openSync(this.pathOf(epoch), "w", 0o600), size: 0 };
    }
    const { file } = this;
    if (file.size === 0) syncPath(this.dir);
    for (let done = 0; done < bytes.length; )
      done += writeSync(file.fd, bytes, done, bytes.length - done, file.size + done);
    await datasync(file.fd);
    file.size += bytes.length;
  }

  remove(epoch: number): Promise<void> {
    if (this.file?.epoch === epoch) this.close();
    return rm(this.pathOf(epoch), { force: true });
  }

  close(): void {
    if (this.file) closeSync(this.file.fd);
    this.file = undefined;
  }

  private pathOf(epoch: number): string {
    return join(this.dir, `${epoch}.log`);
  }
}
