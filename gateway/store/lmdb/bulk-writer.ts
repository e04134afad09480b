import { once } from "node:events";
import type { Worker } from "node:worker_threads";
import { inSlices, SLICES } from "../../pipeline/scheduler.ts";
import { startThread } from "../../pipeline/thread.ts";
import { type Batch, batchesOf } from "./change-list.ts";
import type { Staged } from "./staged-write.ts";
import type { Changes } from "./table.ts";

/** How many batches may wait for the thread. Each is a copy. */
const WAITING_BATCHES = 32;
/** The thread keeps nothing but the batch at hand. */
const THREAD_LIMITS = { maxYoungGenerationSizeMb: 6 };
/** A new thread has to load and compile its code, which takes a core for 0.2 s. So one stays this long after a write. */
const IDLE_MS = 3 * 60_000;

/** What the thread is to do: write what it is sent in one of two ways, or finish a staged write. */
export type Way = "at once" | "staged" | Staged;
/** After a way that takes changes come their batches, and then a last word. */
export type ToThread = { way: Way } | Batch | "commit" | "abort";
export type FromThread = "taken" | "written";

/** This side of `bulk-thread.ts`. It makes one write at a time. */
export class BulkWriter {
  private readonly path: string;
  private thread: Worker | undefined = undefined;
  private idleTimer: NodeJS.Timeout | undefined = undefined;

  constructor(path: string) {
    this.path = path;
  }

  async write(way: Way, changes?: Changes, haste = (): number => 1): Promise<void> {
    clearTimeout(this.idleTimer);
    const thread = (this.thread ??= this.start());
    thread.ref();
    thread.postMessage({ way } satisfies ToThread);
    const ended = new AbortController();
    const written = untilWritten(thread).finally(() => ended.abort());
    const handedOver = changes && handOver(changes, haste, thread, ended.signal);
    const failures = (await Promise.allSettled([handedOver, written])).filter((each) => each.status === "rejected");
    if (failures[0]) {
      this.thread = undefined;
      await thread.terminate();
      throw failures[0].reason;
    }
    thread.unref();
    this.idleTimer = setTimeout(() => void this.close(), IDLE_MS).unref();
  }

  /** No write may be under way. */
  async close(): Promise<void> {
    const { thread } = this;
    clearTimeout(this.idleTimer);
    this.thread = undefined;
    await thread?.terminate();
  }

  /** A thread that ends between two writes has lost nothing, and the next write starts another. */
  private start(): Worker {
    const thread = startThread("bulk-thread", import.meta.url, {
      workerData: this.path,
      resourceLimits: THREAD_LIMITS,
    });
    const forget = (): void => {
      if (this.thread === thread) this.thread = undefined;
    };
    return thread.on("error", forget).on("exit", forget);
  }
}

/** A thread whose write has failed ends with that error. */
function untilWritten(thread: Worker): Promise<void> {
  return new Promise((resolve, reject) => {
    const onExit = (status: number): void => reject(new Error(`its thread ended with status ${status}`));
    const onMessage = (news: FromThread): void => {
      if (news !== "written") return;
      thread.off("message", onMessage).off("error", reject).off("exit", onExit);
      resolve();
    };
    thread.on("message", onMessage).on("error", reject).on("exit", onExit);
  });
}

/** It stops quietly once the thread has `ended`. If the changes cannot be read, the thread writes none of them. */
async function handOver(changes: Changes, haste: () => number, thread: Worker, ended: AbortSignal): Promise<void> {
  const batches = batchesOf(changes);
  // A loop that is left early would end the generator itself.
  const rest = { [Symbol.iterator]: () => ({ next: () => batches.next() }) };
  let waiting = 0;
  let isFull = false;
  let lastWord: ToThread = "abort";
  const onTaken = (): void => void (waiting -= 1);
  const send = (batch: Batch | undefined): boolean => {
    if (!batch) return true;
    // A draft's batch has just been made, and nothing else has it.
    thread.postMessage(batch, batch.isDraft ? [batch.bytes.buffer as ArrayBuffer] : []);
    isFull = ++waiting >= WAITING_BATCHES;
    return !isFull;
  };
  thread.on("message", onTaken);
  try {
    do {
      isFull = false;
      await inSlices(rest, send, SLICES.core, haste);
      if (waiting >= WAITING_BATCHES) await once(thread, "message", { signal: ended });
    } while (isFull);
    lastWord = "commit";
  } catch (error) {
    if (!ended.aborted) throw error;
  } finally {
    thread.off("message", onTaken).postMessage(lastWord);
  }
}
