import { on } from "node:events";
import { realpathSync } from "node:fs";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { giveWay } from "../../pipeline/priority.ts";
import { finished } from "../readings/block-draft.ts";
import type { FromThread, ToThread, Way } from "./bulk-writer.ts";
import { type Batch, packBatch, unpackBatch } from "./change-list.ts";
import { lmdbFile } from "./lmdb-file.ts";
import { watchMappedFile } from "./mapped-pages.ts";
import { applyChanges, applyStaged, readStaged, removeStagedFiles, stage } from "./staged-write.ts";
import { openLmdb } from "./table.ts";

// Makes the large writes to a table, one after another. It has the table open only during a write.
const port = parentPort as MessagePort;
const path = workerData as string;
const messages = on(port, "message");

async function nextMessage(): Promise<ToThread> {
  return ((await messages.next()).value as [ToThread])[0];
}

async function* batches(): AsyncGenerator<Uint8Array> {
  for (let message = await nextMessage(); message !== "commit"; message = await nextMessage()) {
    if (message === "abort") throw new Error("the write was given up");
    const { bytes, isDraft } = message as Batch;
    port.postMessage("taken" satisfies FromThread);
    yield isDraft ? packBatch(unpackBatch(bytes).map(finished)) : bytes;
  }
}

async function write(way: Way): Promise<void> {
  const db = openLmdb(path, false);
  const unwatch = watchMappedFile(realpathSync(lmdbFile(path)));
  try {
    if (way === "at once") {
      await db.transactionSync(async () => {
        for await (const batch of batches()) applyChanges(db, unpackBatch(batch));
      });
    } else applyStaged(db, path, way === "staged" ? await stage(path, batches()) : way);
  } finally {
    // On this thread, because removing a large file takes long.
    db.resetReadTxn();
    if (way !== "at once") removeStagedFiles(path, readStaged(db));
    unwatch();
    await db.close();
  }
}

giveWay();
for (;;) {
  await write(((await nextMessage()) as { way: Way }).way);
  port.postMessage("written" satisfies FromThread);
}
