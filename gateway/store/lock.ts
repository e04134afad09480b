import { chmodSync, mkdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { open } from "lmdb";

const heldHere = new Set<string>();

export class StoreInUse extends Error {}

/**
 * Makes this process the only writer of a store until the returned function is called. It holds a read transaction on
 * an empty LMDB environment: the system releases that when a process dies, so no crash leaves a stale lock.
 */
export async function lockStore(dir: string): Promise<() => Promise<void>> {
  mkdirSync(dir, { recursive: true });
  chmodSync(dir, 0o700);
  const path = join(realpathSync(dir), "lock");
  const refusal = (holder: string): Error =>
    new StoreInUse(`The store in ${dir} is in use by ${holder}. Only one gateway can run a site.`);
  if (heldHere.has(path)) throw refusal("this process");
  const lock = open({ path, noSubdir: false });
  const reading = lock.useReadTransaction();
  lock.readerCheck();
  const holder = [...lock.readerList().matchAll(/^\s*(\d+)\s/gm)]
    .map(([, pid]) => Number(pid))
    .find((pid) => pid !== process.pid);
  const release = async (): Promise<void> => {
    reading.done();
    await lock.close();
    heldHere.delete(path);
  };
  heldHere.add(path);
  if (holder === undefined) return release;
  await release();
  throw refusal(`process ${holder}`);
}
