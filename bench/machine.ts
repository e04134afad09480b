import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { CACHE_DIR } from "../scripts/services/java.ts";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));
/** Peers, generated files and sites. It is not the system's temporary folder, which is often in memory. */
export const CACHE = join(CACHE_DIR, "bench");
export const MB = 1e6;

mkdirSync(CACHE, { recursive: true });
const scratch = mkdtempSync(join(CACHE, "run-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));

/** A new folder that lasts no longer than this process. */
export function scratchFolder(): string {
  return mkdtempSync(join(scratch, "/"));
}

/** What the files under a folder take up on the disk. */
export function diskBytes(folder: string): number {
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" });
  return files.reduce(
    (sum, file) => sum + 512 * (statSync(join(folder, file), { throwIfNoEntry: false })?.blocks ?? 0),
    0,
  );
}

/** Waits for a count to come to its expected value, and fails the run once it has stood elsewhere for half a minute. */
export async function expectCount(
  what: string,
  expected: number,
  count: () => Promise<number>,
  everyMs = 10,
): Promise<void> {
  let last = { seen: NaN, sinceMs: 0 };
  for (let seen = await count(); seen !== expected; seen = await count()) {
    if (seen !== last.seen) last = { seen, sinceMs: performance.now() };
    if (performance.now() - last.sinceMs > 30_000)
      throw new Error(`Wrong output: ${seen} ${what} where ${expected} are due.`);
    await sleep(everyMs);
  }
}
