import { mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { readBulkTable } from "./lmdb/bulk-reader.ts";
import { BulkTable } from "./lmdb/bulk-table.ts";
import { FolderJournal, type JournalFiles, readOnlyJournal, syncPath } from "./journal/journal-files.ts";
import { discardIfUnsound, lmdbFile } from "./lmdb/lmdb-file.ts";
import { FORMAT } from "./format.ts";
import { migratedView } from "./migrations/migrated-view.ts";
import { surroundingsOf } from "./migrations/upgrade.ts";
import { hasStore, writeFormatFile } from "./soundness.ts";
import { LmdbTable, type SizedTable, type Table } from "./lmdb/table.ts";

export { FORMAT, hasStore };

/** The folder in which a restore prepares the new store. */
export const UNPACKING = "unpacking";

/** The three parts of a store. */
export interface Disk {
  /** What has arrived since the last checkpoint. Acknowledgements wait for this alone. */
  journal: JournalFiles;
  /** Readings and the engine's state, as of the last checkpoint. */
  state: Table;
  /** Events, results, what was said, what sinks have yet to take, and the versions of the site. */
  records: Table;
}

export function dataFolder(siteDir: string): string {
  return join(siteDir, "data");
}

export function requireStore(dir: string): void {
  if (!hasStore(dir)) throw new Error(`There is no store in ${dir}: no gateway has run this site yet.`);
}

/** For the one process that holds the store's lock. `upgradeStore` has to follow. */
export function openDisk(dir: string, known = hasStore(dir)): Disk & Record<"state" | "records", SizedTable> {
  const files = ["state", "records"].map((part) => lmdbFile(join(dir, part)));
  if (!known) for (const file of files) discardIfUnsound(file);
  // A restore that was killed has left a copy of a backup, which no erasure would reach.
  rmSync(join(dir, UNPACKING), { recursive: true, force: true });
  mkdirSync(join(dir, "journal"), { recursive: true, mode: 0o700 });
  const disk = {
    journal: new FolderJournal(join(dir, "journal")),
    state: new BulkTable(join(dir, "state")),
    records: new LmdbTable(join(dir, "records"), false),
  };
  if (!known) {
    // The format file says that the rest exists, so it comes last, and all at once.
    for (const path of [...files, join(dir, "state"), join(dir, "records"), dir]) syncPath(path);
    writeFormatFile(dir);
    syncPath(join(dir, ".."));
  }
  return disk;
}

/**
 * The store as it is now, to be read while a gateway may be writing it. The journal is read before the checkpoint and
 * after the records, so that it covers all that the one lacks and all that the other rests on.
 */
export function storedDisk(dir: string): Disk {
  requireStore(dir);
  const records = new LmdbTable(join(dir, "records"), true);
  const journal = readOnlyJournal(new FolderJournal(join(dir, "journal")));
  return { journal, records, state: readBulkTable(join(dir, "state")) };
}

/** The same in today's format, whichever it is stored in. */
export function readOnlyDisk(dir: string): Disk {
  const disk = storedDisk(dir);
  return { ...disk, ...migratedView(disk, surroundingsOf(dirname(dir))) };
}

export async function closeDisk({ journal, state, records }: Disk): Promise<void> {
  journal.close();
  await Promise.all([state.close(), records.close()]);
}
