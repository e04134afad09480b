import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { connectAsync } from "mqtt";
import { later, tempDir, until } from "../gateway/broker/rig.ts";
import { filesOf } from "../rules/site/files.ts";
import { launch } from "./launch.ts";
import { wayside } from "./process.ts";

export function writeFiles(dir: string, written: Record<string, unknown>) {
  for (const [path, text] of filesOf(written)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), text);
  }
  return dir;
}

/** The records that a command prints. */
export async function printed(...args: string[]): Promise<any[]> {
  const { status, stdout, stderr } = await wayside(...args);
  assert.equal(status, 0, stderr);
  return stdout.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
}

/** Waits for a value, and shows the difference if it never comes. */
export async function assertComesTo(read: () => Promise<unknown>, expected: unknown) {
  let actual: unknown;
  await until(async () => isDeepStrictEqual((actual = await read()), expected)).catch(() => {});
  assert.deepEqual(actual, expected);
}

/** What a gateway and a replay agree on: all but how the record came about. */
export const outcome = ({ rev: _, replaces: __, gateway: ___, ...record }: any) => record;

/** A site in a temporary folder, with a relay's credential. */
export async function newSite(written: Record<string, unknown>) {
  const dir = writeFiles(tempDir(), written);
  const [name, secret] = (await wayside("access", "add", dir, "relay", "--role", "relay")).stdout.trim().split(" ");
  async function serve() {
    const process = launch(["serve", dir, "--mqtt-port", "0", "--http-port", "0"]);
    await until(() => process.out.includes("\n") || process.child.exitCode !== null);
    const [, mqttUrl, httpUrl] = /ready: (\S+) (\S+)/.exec(process.out) ?? assert.fail(process.err);
    const url = mqttUrl.replace("//", `//${name}:${secret}@`);
    async function connect() {
      const client = await connectAsync(url, { reconnectPeriod: 0 });
      later(() => void client.end(true));
      return client.on("error", () => {});
    }
    return { process, url, httpUrl, connect };
  }
  return { dir, serve };
}
