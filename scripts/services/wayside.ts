import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Endpoint } from "../../devices-sim/connection.ts";
import { Daemon, freePort, runToEnd } from "./daemon.ts";

const cwd = fileURLToPath(new URL("../..", import.meta.url));
const FROM_SOURCE = ["--import=tsx", "cli/main.ts"];

/** Runs a `wayside` command to its end, and gives what it printed. */
export function runWayside(...args: string[]): Promise<string> {
  return runToEnd(process.execPath, [...FROM_SOURCE, ...args], { cwd });
}

/** `wayside serve` in a process of its own, on ports that it keeps across restarts, with a login that may speak for any device. */
export async function serveSite(dir: string): Promise<{ daemon: Daemon; relay: Endpoint; httpUrl: string }> {
  const [name, secret] = (await runWayside("access", "add", dir, "fleet", "--role", "relay")).trim().split(" ");
  const ports = ["--mqtt-port", String(await freePort()), "--http-port", String(await freePort())];
  const daemon = daemonOf(["serve", dir, ...ports], join(dir, "serve.log"), /Wayside is ready: (\S+) (\S+)/);
  const [, url, httpUrl] = await daemon.start();
  return { daemon, relay: { url: url!, name, secret }, httpUrl: httpUrl! };
}

/** `wayside cloud sink` in a process of its own. */
export async function carryTotals(dir: string): Promise<Daemon> {
  const daemon = daemonOf(["cloud", "sink", dir], join(dir, "sink.log"), /Carrying totals/);
  await daemon.start();
  return daemon;
}

function daemonOf(args: string[], logFile: string, ready: RegExp): Daemon {
  return new Daemon({ command: process.execPath, args: [...FROM_SOURCE, ...args], cwd, logFile, ready });
}
