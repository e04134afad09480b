import { on, once } from "node:events";
import type { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { Worker } from "node:worker_threads";
import { startThread } from "../pipeline/thread.ts";
import { Packer } from "./batch.ts";
import type { Delivery, News, Order } from "./replay-thread.ts";

/** Nearly all that the rules make for a reading is dropped at once, so more room for it gains no time. */
const THREAD_LIMITS = { maxYoungGenerationSizeMb: 12 };

/** This side of `replay-thread.ts`. The thread loads its code at once, and then waits for its order. */
export class RuleThread {
  readonly packer = new Packer();
  private readonly worker: Worker;
  /** What it says next. */
  news: Promise<News>;
  private readonly messages: AsyncIterator<unknown[]>;
  private readonly ended: Promise<unknown>;

  constructor() {
    this.worker = startThread("replay-thread", import.meta.url, { stdout: true, resourceLimits: THREAD_LIMITS });
    this.messages = on(this.worker, "message");
    this.ended = awaitedLater(once(this.worker, "exit"));
    this.news = this.listen();
  }

  begin(order: Order): void {
    this.worker.postMessage(order);
  }

  async deliver(isLast: boolean): Promise<void> {
    await this.news;
    this.worker.postMessage({ batch: this.packer.take(), isLast } satisfies Delivery);
    this.news = this.listen();
  }

  async print(out: Writable): Promise<void> {
    await Promise.all([this.ended, pipeline(this.worker.stdout, out, { end: false })]);
  }

  /** Ends it if it is still running. The process cannot end before. */
  async stop(): Promise<void> {
    await this.worker.terminate();
  }

  private listen(): Promise<News> {
    return awaitedLater(this.messages.next().then(({ value }) => (value as [News])[0]));
  }
}

/** Keeps a failure from counting as unhandled until someone asks. */
function awaitedLater<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => undefined);
  return promise;
}
