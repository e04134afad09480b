import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { Daemon, freePort } from "./daemon.ts";

export interface LocalRedis {
  url: string;
  daemon: Daemon;
}

/** Redis on loopback, with its data in `dir`. `args` are further arguments of `redis-server`. */
export async function startRedis(dir: string, args: string[] = []): Promise<LocalRedis> {
  const port = await freePort();
  await mkdir(dir, { recursive: true });
  const daemon = new Daemon({
    command: "redis-server",
    args: ["--bind", "127.0.0.1", "--port", String(port), "--dir", dir, "--appendonly", "yes", "--save", "", ...args],
    logFile: join(dir, "redis.log"),
    ready: /Ready to accept connections/,
  });
  await daemon.start();
  return { url: `redis://127.0.0.1:${port}`, daemon };
}
