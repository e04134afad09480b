import { type ChildProcess, execFile, spawn, type SpawnOptions } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync, statSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

const START_TIMEOUT_MS = 8 * 60_000;

const alive = new Set<ChildProcess>();
process.on("exit", () => alive.forEach((child) => child.kill("SIGKILL")));
// By default this signal would end the process without the `exit` event.
process.on("SIGTERM", () => process.listenerCount("SIGTERM") === 1 && process.exit(143));

export interface DaemonSpec extends Pick<SpawnOptions, "env" | "uid" | "gid" | "cwd"> {
  command: string;
  args: string[];
  logFile: string;
  /** What the server logs once it serves. */
  ready: RegExp;
}

/** A server in a child process, which never outlives this one. It can be stopped and started again on its data. */
export class Daemon {
  readonly #spec: DaemonSpec;
  #child: ChildProcess | undefined;

  constructor(spec: DaemonSpec) {
    this.#spec = spec;
  }

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  /** Resolves with what `ready` matched. */
  async start(): Promise<RegExpExecArray> {
    const { command, args, logFile, ready, ...options } = this.#spec;
    const log = openSync(logFile, "a");
    const from = statSync(logFile).size;
    const child = (this.#child = spawn(command, args, { ...options, stdio: ["ignore", log, log] }));
    closeSync(log);
    await once(child, "spawn").catch((error: unknown) => explainMissing(command, error));
    alive.add(child);
    child.on("exit", () => alive.delete(child));
    for (const deadline = Date.now() + START_TIMEOUT_MS; ; await sleep(100)) {
      const output = readFileSync(logFile).toString("utf8", from);
      const match = ready.exec(output);
      if (match) return match;
      if (alive.has(child) && Date.now() < deadline) continue;
      await this.stop();
      throw new Error(`${command} did not start. The end of ${logFile}:\n${output.slice(-2000)}`);
    }
  }

  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    const child = this.#child;
    if (!child || !alive.has(child)) return;
    child.kill(signal);
    await once(child, "exit");
  }
}

export async function runToEnd(
  command: string,
  args: string[],
  options: Pick<SpawnOptions, "uid" | "gid" | "cwd"> = {},
): Promise<string> {
  const { stdout } = await promisify(execFile)(command, args, { ...options, maxBuffer: Infinity }).catch(
    (error: unknown) => explainMissing(command, error),
  );
  return stdout;
}

function explainMissing(command: string, error: unknown): never {
  const { code, message, stdout = "" } = error as { code?: string; message: string; stdout?: string };
  throw new Error(code === "ENOENT" ? `This needs "${command}", which is not on the PATH.` : message + stdout);
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}
