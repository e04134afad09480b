import { statfs } from "node:fs/promises";
import type { Faults } from "./faults.ts";

const LOOK_MS = 2000;
/** Room that is kept for checkpoints and sinks' positions, without which nothing could ever be freed again. */
const RESERVE_BYTES = 128 * 1024 * 1024;
const RESERVE_SHARE = 0.05;

export interface Space {
  freeBytes: number;
  totalBytes: number;
  stop(): void;
}

/** Watches the disk that holds a store, and stops acknowledgements while it is nearly full. */
export async function watchSpace(dir: string, faults: Faults, onFull: () => void): Promise<Space> {
  const space: Space = { freeBytes: 0, totalBytes: 0, stop: () => clearInterval(timer) };
  const look = async (): Promise<void> => {
    const { bavail, blocks, bsize } = await statfs(dir);
    space.freeBytes = bavail * bsize;
    space.totalBytes = blocks * bsize;
    const full = space.freeBytes < Math.min(RESERVE_BYTES, space.totalBytes * RESERVE_SHARE);
    if (full && faults.cause === undefined) onFull();
    faults.set("disk", full ? `The disk that holds ${dir} is full.` : undefined);
  };
  const timer = setInterval(
    () => void look().catch((error: Error) => faults.set("disk", error.message)),
    LOOK_MS,
  ).unref();
  await look();
  return space;
}
