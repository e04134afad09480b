import { once } from "node:events";
import type { SpawnOptions } from "node:child_process";
import { rmSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { trackerAddressOf, trackerNumber } from "../devices-sim/binary/trackers.ts";
import { truckId } from "../devices-sim/truck.ts";
import { LmdbTable } from "../gateway/store/lmdb/table.ts";
import type { Broker, Fleet, Login, Totals } from "./load/load.ts";
import { diskBytes, expectCount, ROOT } from "./machine.ts";
import { Program } from "./program.ts";
import { type SiteSpec, writeSite } from "./site.ts";

/** The built command, as a user runs it. */
export function wayside(args: string[], options?: SpawnOptions): Program {
  return new Program(process.execPath, [join(ROOT, "dist", "cli", "main.js"), ...args], options);
}

/** `wayside serve` on a site of its own. */
export class Gateway implements Broker, AsyncDisposable {
  port = 0;
  readonly trackerPorts: NonNullable<Broker["trackerPorts"]> = {};
  program!: Program;
  private http = "";
  private admin!: Login;
  private readonly dir: string;

  private constructor(spec: SiteSpec) {
    this.dir = writeSite(spec);
  }

  static async start(spec: SiteSpec): Promise<Gateway> {
    const gateway = new Gateway(spec);
    gateway.admin = (await gateway.credentials(["bench"], "admin"))[0]!;
    await gateway.serve();
    return gateway;
  }

  async serve(): Promise<void> {
    this.program = wayside(["serve", this.dir, "--mqtt-port", "0", "--http-port", "0"]);
    const [, port, http, others] = await this.program.says(/^Wayside is ready: mqtt:\S+:(\d+) (\S+)(.*)/);
    this.port = Number(port);
    this.http = http!;
    for (const address of others!.split(" ").map(trackerAddressOf)) {
      if (address) this.trackerPorts[address.protocol] = address.port;
    }
  }

  async credentials(names: string[], role: string): Promise<Login[]> {
    const logins: Login[] = [];
    await wayside(["access", "add", this.dir, ...names, "--role", role]).lines((line) => {
      const [name, secret] = line.split(" ");
      logins.push({ name: name!, secret: secret! });
    });
    return logins;
  }

  /** A truck with a connection of its own has its own credential; a shared connection is a relay's. */
  logins({ connections, trucks = connections, firstTruck = 0, protocol }: Fleet): Promise<Login[]> {
    const own = trucks === connections;
    const names = Array.from({ length: connections }, (_, index) =>
      own ? truckId(firstTruck + index) : `relay${index}`,
    );
    return this.credentials(
      protocol ? names.map((name) => trackerNumber(protocol, name)) : names,
      own ? "device" : "relay",
    );
  }

  /** Calls the HTTP API; with a body, by POST unless told otherwise. */
  async ask<T>(path: string, body?: object, method = "POST"): Promise<T> {
    const headers = { authorization: `Bearer ${this.admin.secret}`, "content-type": "application/json" };
    // `fetch` takes nearly twice the processor time, from the cores that the gateway is timed on.
    const sent = request(this.http + path, { headers, method: body ? method : "GET" }).end(JSON.stringify(body));
    const [response] = (await once(sent, "response")) as [IncomingMessage];
    const answer = await text(response);
    if (response.statusCode! >= 300) throw new Error(`${path} answers ${response.statusCode}: ${answer}`);
    return JSON.parse(answer) as T;
  }

  /** Resolves once the gateway counts this many readings as accepted, and none as anything else. */
  async handled(readings: number): Promise<void> {
    await expectCount("readings accepted", readings, async () => {
      const stats = await this.ask<{ accepted: number; rejected: number; duplicates: number }>("/api/stats");
      if (stats.rejected !== 0 || stats.duplicates !== 0) throw new Error(`Wrong output: ${JSON.stringify(stats)}`);
      return stats.accepted;
    });
  }

  /** The stored overspeed events must be those that the load generator counted for itself. */
  async verify({ overspeeds }: Pick<Totals, "overspeeds">): Promise<void> {
    await expectCount("overspeed events", overspeeds, () =>
      this.stored(["events"], (record) => record.type === "overspeed"),
    );
  }

  /** Counts what `wayside export` prints. */
  async stored(args: string[], counts: (record: Record<string, unknown>) => boolean = () => true): Promise<number> {
    let count = 0;
    await wayside(["export", this.dir, ...args, "--format", "jsonl"]).lines((line) => {
      if (counts(JSON.parse(line) as Record<string, unknown>)) count++;
    });
    return count;
  }

  /** It signs in by itself. */
  consoleUrl(): string {
    return `${this.http}/#secret=${this.admin.secret}`;
  }

  cpuSeconds(): number {
    return this.program.cpuSeconds();
  }

  storeBytes(): number {
    return diskBytes(join(this.dir, "data"));
  }

  /** What the rows of `records/` take, without its free pages. */
  async recordBytes(): Promise<number> {
    const table = new LmdbTable(join(this.dir, "data", "records"), true);
    const bytes = table.usedBytes();
    await table.close();
    return bytes;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.program.stop("SIGKILL");
    rmSync(this.dir, { recursive: true });
  }
}
