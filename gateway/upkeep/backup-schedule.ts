import { execFile } from "node:child_process";
import { mkdir, readdir, rm, stat } from "node:fs/promises";
import { extname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { type ScheduledTask, schedule } from "node-cron";
import type { Logger } from "pino";
import type { Site } from "../../rules/site/site.ts";
import { cronOptions } from "./cron.ts";

const SCRIPT = fileURLToPath(new URL(`backup-process${extname(import.meta.url)}`, import.meta.url));
const SUFFIX = ".backup";

interface BackupSettings {
  folder: string;
  schedule?: string;
  keep?: number;
}

/** Takes the backups that wayside.json asks for. */
export class BackupSchedule {
  private readonly dir: string;
  private readonly prefix: string;
  private readonly log: Logger;
  private readonly onOutcome: (fault: string | undefined) => void;
  private readonly stopping = new AbortController();
  private plan = "";
  private tasks: ScheduledTask[] = [];
  private running: Promise<void> | undefined = undefined;

  /** Files are named after `storeId`, so that sites can share a folder. */
  constructor(dir: string, storeId: string, log: Logger, onOutcome: (fault: string | undefined) => void) {
    this.dir = dir;
    this.prefix = `wayside-${storeId}-`;
    this.log = log;
    this.onOutcome = onOutcome;
  }

  configure({ settings, zone }: Site): void {
    const backup = settings.backup as BackupSettings | undefined;
    const plan = JSON.stringify([backup, zone]);
    if (plan === this.plan || this.stopping.signal.aborted) return;
    this.plan = plan;
    for (const task of this.tasks.splice(0)) void task.destroy();
    this.onOutcome(undefined);
    if (!backup) return;
    const options = cronOptions(zone, this.log);
    const task = schedule(backup.schedule ?? "30 4 * * *", () => this.run(backup, 0), options);
    // A run can be missed: the gateway was off or busy, the backup failed, or daylight saving removed its hour.
    const times = task.getNextRuns(8).map(Number);
    const longestGapMs = Math.max(...times.slice(1).map((time, index) => time - (times[index] as number)));
    this.tasks = [task, schedule("7 * * * *", () => this.run(backup, longestGapMs), options)];
    void Promise.resolve(this.running).then(() => plan === this.plan && this.run(backup, longestGapMs));
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    for (const task of this.tasks.splice(0)) await task.destroy();
    await this.running;
  }

  private run(settings: BackupSettings, ifOlderMs: number): void {
    if (this.stopping.signal.aborted) return;
    this.running ??= this.take(settings, ifOlderMs)
      .catch(({ stderr, message }: Error & { stderr?: string }) => {
        if (this.stopping.signal.aborted) return;
        const fault = `The backup to ${settings.folder} has failed: ${stderr?.trim() || message}`;
        this.log.error(fault);
        this.onOutcome(fault);
      })
      .finally(() => (this.running = undefined));
  }

  private async take({ folder: written, keep = 7 }: BackupSettings, ifOlderMs: number): Promise<void> {
    const folder = resolve(this.dir, written);
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const own = (await readdir(folder)).filter((name) => name.startsWith(this.prefix)).sort();
    const earlier = own.filter((name) => name.endsWith(SUFFIX));
    const newest = earlier.at(-1);
    if (newest && Math.abs(Date.now() - (await stat(join(folder, newest))).mtimeMs) < ifOlderMs) return;
    for (const name of own.filter((each) => each.endsWith(`${SUFFIX}.partial`))) await rm(join(folder, name));
    const name = `${this.prefix}${new Date().toISOString().replaceAll(/[-:]|\.\d+/g, "")}${SUFFIX}`;
    const loaders = process.execArgv.filter((flag) => flag.startsWith("--import="));
    const { signal } = this.stopping;
    await promisify(execFile)(process.execPath, [...loaders, SCRIPT, this.dir, join(folder, name)], { signal });
    for (const old of earlier
      .filter((each) => each !== name)
      .reverse()
      .slice(keep - 1))
      await rm(join(folder, old));
    this.log.info({ file: join(folder, name) }, "A backup was taken");
    this.onOutcome(undefined);
  }
}
