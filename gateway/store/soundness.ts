import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { checkFormat, FORMAT } from "./format.ts";
import { syncPath } from "./journal/journal-files.ts";
import { hasRows, lmdbFault, lmdbFile } from "./lmdb/lmdb-file.ts";

/** This file exists while a restore moves the parts of a store into place. */
export const RESTORING = "restoring";
/** In `access/`: it exists once the credentials' file is on disk, and is written again after each change to them. */
export const CHANGE_SIGNAL = "changed";

/** The number in the file `format` of a store that `hasStore` has accepted. A release of an older format refuses the store. */
export function readFormatFile(dir: string): number {
  return Number(readFileSync(join(dir, "format"), "utf8"));
}

/** All at once, and durably. */
export function writeFormatFile(dir: string): void {
  writeFileSync(join(dir, "format.tmp"), `${FORMAT}\n`, { flush: true });
  renameSync(join(dir, "format.tmp"), join(dir, "format"));
  syncPath(dir);
}

function damage(dir: string, path: string, fault: string, otherWay: string): Error {
  return new Error(
    `The store is damaged: ${path} ${fault}. Nothing was changed. ` +
      `Restore a backup with "wayside restore ${dirname(dir)} BACKUP --force". ${otherWay}`,
  );
}

function checkTable(dir: string, part: "state" | "records" | "access"): void {
  const file = lmdbFile(join(dir, part));
  const fault = lmdbFault(file);
  if (!fault) return;
  const otherWay =
    part === "access"
      ? `With no backup, make new credentials in a new site, and put its data/access in place of ${join(dir, part)}.`
      : `With no backup, move all but access/ out of ${dir}, and the gateway starts with an empty store.`;
  throw damage(dir, file, fault, otherWay);
}

/** The format is written before any data, so a first start that was cut off has left none. */
function holdsData(dir: string): boolean {
  const journal = join(dir, "journal");
  if (existsSync(journal) && readdirSync(journal).length > 0) return true;
  return ["state", "records"].some((part) => hasRows(lmdbFile(join(dir, part))));
}

/**
 * Whether the folder holds a store. Throws if it, or the credentials beside it, cannot be trusted. To read the tables'
 * pages takes up to 0.1 s, which `wasSound` spares a caller that has just been told so.
 */
export function hasStore(dir: string, wasSound = false): boolean {
  if (existsSync(join(dir, RESTORING)))
    throw new Error(`A restore into ${dir} was interrupted. Run "wayside restore" again.`);
  // In this order, because a first start may be under way in another process.
  const used = holdsData(dir);
  const file = join(dir, "format");
  const format = existsSync(file) ? readFileSync(file, "utf8").trim() : undefined;
  if (!format || !/^\d+$/.test(format)) {
    if (used) {
      const fault = format === undefined ? "is missing" : format === "" ? "is empty" : "holds no number";
      throw damage(dir, file, fault, `Or, if no newer release has run this site, write ${FORMAT} in that file.`);
    }
    const access = join(dir, "access");
    if (existsSync(join(access, CHANGE_SIGNAL))) checkTable(dir, "access");
    return false;
  }
  checkFormat(Number(format), `The store in ${dir}`);
  if (!wasSound) for (const part of ["state", "records", "access"] as const) checkTable(dir, part);
  const journal = join(dir, "journal");
  if (!existsSync(journal))
    throw damage(dir, journal, "is missing", "Or make that folder, to go on without the newest readings.");
  return true;
}
