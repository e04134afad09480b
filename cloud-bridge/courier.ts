import { backOff } from "./backoff.ts";
import type { FeedRecord } from "./feed.ts";
import type { Log } from "./log.ts";
import { describeError } from "./secrets.ts";
import { compileShape, type Shape } from "./shape.ts";
import { SINK_TYPES } from "./sinks/index.ts";
import {
  type Outgoing,
  Refusal,
  type Sink,
  type SinkContext,
  type SinkSettings,
  type SinkStream,
} from "./sinks/sink.ts";

/** A request of mostly ASCII stays under the 1 MB that Kafka and many web servers take by default. */
const REQUEST_CHARS = 700_000;

export interface CourierOptions extends SinkContext {
  name: string;
  settings: SinkSettings;
  log: Log;
  setAside(record: FeedRecord, cause: string): Promise<void>;
  /** Cuts the wait after a failure short. */
  signal: AbortSignal;
}

/** Counts are since the sink was last configured. */
export interface DeliveryStatus {
  /** Why the last attempt failed; null once one has succeeded. */
  error: string | null;
  failingSince: string | null;
  delivered: number;
  setAside: number;
}

interface Refused {
  record: Outgoing;
  cause: string;
}

/** Takes batches to one sink: shapes them, connects, finds the records that it refuses, and backs off when it fails. */
export class Courier {
  readonly status: DeliveryStatus = { error: null, failingSince: null, delivered: 0, setAside: 0 };
  readonly #options: CourierOptions;
  readonly #shape: Shape;
  #sink: Promise<Sink> | undefined;
  #failures = 0;

  constructor(options: CourierOptions) {
    this.#options = options;
    this.#shape = compileShape(options.name, options.settings, SINK_TYPES[options.settings.type]!.keepsLatest);
  }

  /** True once each record is delivered or set aside. False, after a wait, if the same records must be tried again. */
  async attempt(stream: SinkStream, records: readonly FeedRecord[]): Promise<boolean> {
    try {
      const outgoing = this.#shape(stream, records);
      const refused: Refused[] = [];
      for (const request of requestsOf(outgoing)) refused.push(...(await this.#send(stream, request)));
      await Promise.all(refused.map(({ record, cause }) => this.#options.setAside(record.source, cause)));
      if (outgoing.length > 0) this.#succeeded(outgoing.length, refused);
      return true;
    } catch (error) {
      await this.failed(error);
      return false;
    }
  }

  /** Notes a failure, and waits longer with each one in a row. */
  async failed(error: unknown): Promise<void> {
    const { name, settings, log, signal } = this.#options;
    const message = describeError(error, settings);
    if (message !== this.status.error && !signal.aborted)
      log.warn({ sink: name }, `The sink "${name}" failed and will be tried again: ${message}`);
    this.status.error = message;
    this.status.failingSince ??= new Date().toISOString();
    await Promise.all([this.close(), backOff(++this.#failures, signal)]);
  }

  async close(): Promise<void> {
    const sink = this.#sink;
    this.#sink = undefined;
    // A connection that is broken already cannot be closed any better.
    await sink?.then((open) => open.close()).catch(() => {});
  }

  /** Halves a refused batch until the records at fault stand alone. */
  async #send(stream: SinkStream, records: Outgoing[]): Promise<Refused[]> {
    const { settings, signal } = this.#options;
    signal.throwIfAborted();
    try {
      this.#sink ??= SINK_TYPES[settings.type]!.open(settings, this.#options);
      await (await this.#sink).send(stream, records);
      return [];
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (records.length === 1) return [{ record: records[0]!, cause: describeError(error, settings) }];
      const half = records.length >> 1;
      return [
        ...(await this.#send(stream, records.slice(0, half))),
        ...(await this.#send(stream, records.slice(half))),
      ];
    }
  }

  #succeeded(count: number, refused: Refused[]): void {
    const { name, log } = this.#options;
    if (this.#failures > 0) log.info({ sink: name }, `The sink "${name}" works again.`);
    if (refused[0])
      log.warn(
        { sink: name, records: refused.length },
        `The sink "${name}" refused records, which were set aside: ${refused[0].cause}`,
      );
    this.#failures = 0;
    this.status.error = this.status.failingSince = null;
    this.status.delivered += count - refused.length;
    this.status.setAside += refused.length;
  }
}

function* requestsOf(records: Outgoing[]): Generator<Outgoing[]> {
  let start = 0;
  let chars = 0;
  for (const [index, { json }] of records.entries()) {
    if (index > start && chars + json.length > REQUEST_CHARS) {
      yield records.slice(start, index);
      start = index;
      chars = 0;
    }
    chars += json.length;
  }
  if (start < records.length) yield records.slice(start);
}
