import { type ChildProcess, fork } from "node:child_process";
import { randomBytes } from "node:crypto";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { LRUCache } from "lru-cache";
import { iso } from "../../rules/records.ts";
import type { Difference } from "./backtest.ts";
import type { News, Order } from "./backtest-process.ts";

export interface Backtest {
  id: string;
  by: string;
  status: "running" | "done" | "failed" | "cancelled";
  from: string;
  to: string;
  /** Read so far. */
  readings: number;
  elapsedMs: number;
  cause?: string;
  difference?: Difference;
}

const fromSource = import.meta.url.endsWith(".ts");
const PROGRAM = fileURLToPath(new URL(`backtest-process.${fromSource ? "ts" : "js"}`, import.meta.url));
const HEAP_MB = 1024;
const MOST_MINUTES = 15;
const NARROW = "Try a shorter time, or one device.";

/** Runs one backtest at a time, in a process of its own, so that neither its work nor its memory can hold up an alert. */
export class Backtests {
  private readonly recent = new LRUCache<string, Backtest>({ max: 8 });
  private current: { test: Backtest; child: ChildProcess } | undefined = undefined;

  get running(): Backtest | undefined {
    return this.current?.test;
  }

  get(id: string): Backtest | undefined {
    return this.recent.get(id);
  }

  /** It takes the place of one that is running. */
  start(order: Order, by: string): Backtest {
    this.cancel();
    const id = randomBytes(8).toString("hex");
    const [from, to] = [iso(order.fromMs), iso(order.toMs)];
    const test: Backtest = { id, by, status: "running", from, to, readings: 0, elapsedMs: 0 };
    const child = fork(PROGRAM, {
      execArgv: [`--max-old-space-size=${HEAP_MB}`, ...(fromSource ? ["--import=tsx"] : [])],
      serialization: "advanced",
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    this.recent.set(id, test);
    this.current = { test, child };
    this.follow(test, child);
    child.send(order);
    return test;
  }

  cancel(): void {
    if (this.current) this.end(this.current.test, { status: "cancelled" });
  }

  /** Drops every backtest, with the events that it found. */
  forget(): void {
    this.cancel();
    this.recent.clear();
  }

  private follow(test: Backtest, child: ChildProcess): void {
    const startedAt = performance.now();
    const fail = (cause: string): void => this.end(test, { status: "failed", cause });
    const timer = setTimeout(fail, MOST_MINUTES * 60_000, `It took over ${MOST_MINUTES} minutes. ${NARROW}`).unref();
    child.on("message", (news: News) => {
      test.elapsedMs = Math.round(performance.now() - startedAt);
      if ("readings" in news) test.readings = news.readings;
      else this.end(test, { status: "done", readings: news.difference.readings, ...news });
    });
    child.on("error", ({ message }) => fail(message));
    if (!child.stderr) return;
    void text(child.stderr).then((complaint) => {
      clearTimeout(timer);
      if (complaint.includes("out of memory")) fail(`It needs more than ${HEAP_MB} MB of memory. ${NARROW}`);
      else fail(/^\w*Error: (.*)$/m.exec(complaint)?.[1] ?? "Its process was ended.");
    });
  }

  private end(test: Backtest, outcome: Partial<Backtest>): void {
    if (this.current?.test !== test) return;
    Object.assign(test, outcome);
    if (this.current.child.connected) this.current.child.disconnect();
    this.current = undefined;
  }
}
