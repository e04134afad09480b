import { randomUUID } from "node:crypto";
import { chown, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Daemon, freePort, runToEnd } from "./daemon.ts";

export interface LocalPostgres {
  url: string;
  daemon: Daemon;
}

/** PostgreSQL refuses to run as root, so for root it runs as nobody. */
const NOBODY = 65_534;

/** A new PostgreSQL cluster on loopback. Any user must be able to reach `dir`. */
export async function startPostgres(dir: string): Promise<LocalPostgres> {
  const bin = (await runToEnd("pg_config", ["--bindir"])).trim();
  const port = await freePort();
  const password = randomUUID();
  const options = { cwd: dir, ...(process.getuid?.() === 0 && { uid: NOBODY, gid: NOBODY }) };
  await mkdir(dir, { recursive: true });
  await writeFile(join(dir, "password"), password);
  if (options.uid) await chown(dir, NOBODY, NOBODY);
  await runToEnd(
    join(bin, "initdb"),
    [
      "-D",
      "data",
      "-U",
      "wayside",
      "--pwfile=password",
      "-A",
      "scram-sha-256",
      "-E",
      "UTF8",
      "--no-locale",
      "--no-sync",
    ],
    options,
  );
  const daemon = new Daemon({
    ...options,
    command: join(bin, "postgres"),
    args: ["-D", "data", "-h", "127.0.0.1", "-p", String(port), "-k", ""],
    logFile: join(dir, "postgres.log"),
    ready: /ready to accept connections/,
  });
  await daemon.start();
  return { url: `postgres://wayside:${password}@127.0.0.1:${port}/postgres`, daemon };
}
