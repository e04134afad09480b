import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));
/** Peers, generated files and sites. It is not the system's temporary folder, which is often in memory. */
export const CACHE = join(ROOT, ".cache", "bench");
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

export async function freePort(): Promise<number> {
  const server = createServer();
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Waits for a count to come to its expected value, and fails the run if it has not within a minute. */
export async function expectCount(what: string, expected: number, count: () => Promise<number>): Promise<void> {
  const deadline = performance.now() + 60_000;
  for (let seen = await count(); seen !== expected; seen = await count()) {
    if (performance.now() > deadline) throw new Error(`Wrong output: ${seen} ${what} where ${expected} are due.`);
    await sleep(10);
  }
}
