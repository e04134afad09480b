import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const running = new Set<ChildProcess>();
process.on("exit", () => running.forEach((child) => child.kill("SIGKILL")));

/** A child process that a benchmark starts, watches through Linux's /proc, and ends. */
export class Program implements AsyncDisposable {
  readonly child: ChildProcess;
  private readonly name: string;
  private readonly ended: Promise<number | null>;
  private lastOutput = "";

  constructor(command: string, args: string[], options: SpawnOptions = {}) {
    this.name = [command, ...args].join(" ").slice(0, 200);
    this.child = spawn(command, args, { stdio: ["ignore", "pipe", "pipe"], ...options });
    running.add(this.child);
    const keep = (text: unknown): void => {
      this.lastOutput = (this.lastOutput + String(text)).slice(-2000);
    };
    this.child.stderr?.on("data", keep);
    this.child.on("error", keep);
    this.ended = new Promise((resolve) => this.child.on("close", resolve));
    void this.ended.then(() => running.delete(this.child));
  }

  /** Rejects once the program has ended, with what it last said. */
  async failure(): Promise<never> {
    throw new Error(`${this.name} ended with status ${await this.ended}:\n${this.lastOutput}`);
  }

  async succeeded(): Promise<void> {
    if ((await this.ended) !== 0) await this.failure();
  }

  /** Hands over each line of standard output, until the program has succeeded. */
  async lines(onLine: (line: string) => void): Promise<void> {
    createInterface(this.child.stdout!).on("line", onLine);
    await this.succeeded();
  }

  /** The first line, on either output, that matches. */
  says(pattern: RegExp): Promise<RegExpExecArray> {
    return new Promise((resolve, reject) => {
      this.failure().catch(reject);
      for (const output of [this.child.stdout!, this.child.stderr!]) {
        createInterface(output).on("line", (line) => {
          const match = pattern.exec(line);
          if (match) resolve(match);
        });
      }
    });
  }

  /** In bytes. `VmHWM` is the peak of `VmRSS`; `RssAnon` leaves out the mapped files that the system can drop. */
  memory(field: "VmRSS" | "VmHWM" | "RssAnon"): number {
    const status = readFileSync(`/proc/${this.child.pid}/status`, "utf8");
    return 1024 * Number(new RegExp(`${field}:\\s*(\\d+)`).exec(status)?.[1] ?? 0);
  }

  /** Processor time so far, over all threads. */
  cpuSeconds(): number {
    const [user, system] = readFileSync(`/proc/${this.child.pid}/stat`, "utf8").split(") ")[1]!.split(" ").slice(11);
    return (Number(user) + Number(system)) / 100;
  }

  /** Waits for success, and gives the wall time from now and the peak of resident memory. */
  async cost(): Promise<{ seconds: number; peakMB: number }> {
    const startMs = performance.now();
    let peak = 0;
    const watch = setInterval(() => (peak = Math.max(peak, this.memory("VmHWM"))), 20);
    this.child.on("exit", () => clearInterval(watch)).on("error", () => clearInterval(watch));
    await this.succeeded();
    return { seconds: (performance.now() - startMs) / 1000, peakMB: peak / 1e6 };
  }

  async stop(signal: NodeJS.Signals): Promise<void> {
    this.child.kill(signal);
    await this.ended;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop("SIGKILL");
  }
}
