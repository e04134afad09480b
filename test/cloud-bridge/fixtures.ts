import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { SITE_OPTIONS } from "../../cli/site.ts";
import { compileSite } from "../../rules/site/compile.ts";

const folders: string[] = [];
process.on("exit", () => folders.forEach((dir) => rmSync(dir, { recursive: true, force: true, maxRetries: 3 })));

/** A folder that lasts until the tests end. */
export function scratch(): string {
  folders.push(mkdtempSync(join(tmpdir(), "wayside-cloud-")));
  return folders.at(-1)!;
}

export function siteOf(settings: object, rules: object[] = [], files: Record<string, string> = {}) {
  const all = { "wayside.json": JSON.stringify(settings, null, 1), "rules/all.json": JSON.stringify(rules), ...files };
  return compileSite(new Map(Object.entries(all)), SITE_OPTIONS);
}

/** Runs `check` until it no longer throws. */
export async function eventually<T>(check: () => T | Promise<T>, timeoutMs = 25_000): Promise<T> {
  const deadline = Date.now() + timeoutMs;
  for (let waitMs = 10; ; waitMs = Math.min(500, waitMs * 1.5)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(waitMs);
    }
  }
}

export function recordingLog() {
  const lines: string[] = [];
  const write = (details: object, message: string) => void lines.push(`${message} ${JSON.stringify(details)}`);
  return { lines, info: write, warn: write };
}
