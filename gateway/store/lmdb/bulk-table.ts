import { statfsSync } from "node:fs";
import { STAGED } from "../keys.ts";
import { BulkWriter } from "./bulk-writer.ts";
import { hasDraft } from "./change-list.ts";
import { applyStaged, readStaged, removeStagedFiles, type Staged, StagedFileDamaged } from "./staged-write.ts";
import { type Changes, LmdbTable } from "./table.ts";

/** To queue more than this many changes would hold the event loop for over 10 ms. */
export const BULK_CHANGES = 4096;
/** More changes than this are staged, if the disk has this much to spare for each. */
export const STAGED_CHANGES = 65_536;
const SPARE_BYTES_A_CHANGE = 1024;
/** With more changes than this, a smaller file is worth two more syncs. */
const REUSING_CHANGES = 256;

/** A table whose large writes are made by another thread. LMDB takes a transaction's changes only all in one go. */
export class BulkTable extends LmdbTable {
  private readonly path: string;
  private readonly writer: BulkWriter;
  private writing: Promise<unknown> = Promise.resolve();
  private closed = false;
  /** The last staged write, until it has succeeded. */
  private unfinished: Changes | undefined = undefined;

  /** It finishes a staged write that a crash has cut off. */
  constructor(path: string) {
    super(path, false);
    this.path = path;
    this.writer = new BulkWriter(path);
    try {
      const staged = readStaged(this);
      if (staged) this.finish(staged);
      removeStagedFiles(path, undefined);
    } catch (error) {
      void super.close();
      if (error instanceof StagedFileDamaged) throw error;
      throw new Error(`The last write to ${path} cannot be finished: ${(error as Error).message}.`, { cause: error });
    }
  }

  override async write(changes: Changes, haste?: () => number): Promise<void> {
    if (this.closed) throw new Error("the store is closed");
    const written = super.write(changes, haste);
    this.writing = written.catch(() => {});
    return written;
  }

  /** No thread may write once this has resolved, for the store's lock goes next. */
  override async close(): Promise<void> {
    this.closed = true;
    await this.writing;
    await this.writer.close();
    await super.close();
  }

  protected override async commit(changes: Changes, haste?: () => number): Promise<void> {
    const isSame = changes === this.unfinished;
    if (this.unfinished) {
      const staged = this.staged();
      if (staged) await this.writer.write(staged);
      this.unfinished = undefined;
      if (staged && isSame) return;
    }
    if (changes.length > REUSING_CHANGES && !isSame) await this.releaseFreedPages();
    if (changes.length <= BULK_CHANGES && !hasDraft(changes)) return super.commit(changes);
    if (changes.length <= STAGED_CHANGES || !this.hasRoomToStage(changes))
      return this.writer.write("at once", changes, haste);
    this.unfinished = changes;
    await this.writer.write("staged", changes, haste);
    this.unfinished = undefined;
  }

  /**
   * LMDB reuses the pages that a write has freed only from the write after the next, so the file would hold three copies
   * of all that each write changes. A write of nothing between them leaves two.
   */
  private async releaseFreedPages(): Promise<void> {
    await super.commit([
      [[STAGED], ""],
      [[STAGED], undefined],
    ]);
    this.renew();
  }

  private finish(staged: Staged): void {
    applyStaged(this.db, this.path, staged);
    this.renew();
  }

  /** As the table is on disk, and not as its reads still show it. */
  private staged(): Staged | undefined {
    this.db.resetReadTxn();
    return readStaged(this.db);
  }

  private hasRoomToStage(changes: Changes): boolean {
    const { bavail, bsize } = statfsSync(this.path);
    return bavail * bsize > SPARE_BYTES_A_CHANGE * changes.length;
  }
}
