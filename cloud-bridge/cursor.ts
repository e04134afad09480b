import { setImmediate as nextTurn } from "node:timers/promises";
import { parseDuration } from "../rules/time/duration.ts";
import { pause } from "./backoff.ts";
import { Courier, type CourierOptions, type DeliveryStatus } from "./courier.ts";
import type { Feed, Stream } from "./feed.ts";

/** Reading and encoding this many records holds the event loop for about 10 ms. */
const BATCH_RECORDS = 1000;
/** After a crash, what was delivered in this long before it is sent again. */
const SAVE_EVERY_MS = 250;
/** How long stopping waits for a request that is under way. */
const STOP_WAIT_MS = 2000;

type Batch = ReturnType<Feed["read"]>;

export interface SinkStatus extends DeliveryStatus {
  name: string;
  type: string;
  /** Stored records that the sink has yet to take. */
  backlog: number;
  /** How long the oldest of them has waited. */
  lagMs: number;
  /** Records passed over because of `maxLag`. */
  dropped: number;
}

export interface CursorOptions extends Omit<CourierOptions, "setAside" | "signal"> {
  feed: Feed;
  /** Most urgent first. */
  streams: readonly Stream[];
}

/** Moves one sink along the stored streams. */
export class Cursor {
  readonly #options: CursorOptions;
  readonly #courier: Courier;
  readonly #stopping = new AbortController();
  /** Positions that are ahead of those on disk. */
  readonly #unsaved = new Map<Stream, number>();
  readonly #saveTimer: NodeJS.Timeout;
  readonly #unsubscribe: () => void;
  readonly #running: Promise<void>;
  #wake: (() => void) | undefined;
  #ahead: { stream: Stream; after: number; batch: Batch } | undefined;
  #dropped = 0;

  constructor(options: CursorOptions) {
    const { feed, name } = options;
    this.#options = options;
    this.#courier = new Courier({
      ...options,
      signal: this.#stopping.signal,
      setAside: (record, cause) => feed.setAside(name, record, cause),
    });
    this.#unsubscribe = feed.onStored(() => this.#wake?.());
    this.#saveTimer = setInterval(() => void this.#save(), SAVE_EVERY_MS);
    this.#running = this.#run();
  }

  status(): SinkStatus {
    const { feed, name, settings, streams } = this.#options;
    const now = Date.now();
    const backlog = streams.reduce((sum, stream) => sum + feed.head(stream) - this.#position(stream), 0);
    const lagMs = Math.max(0, ...streams.map((stream) => now - (feed.storedAt(stream, this.#position(stream)) ?? now)));
    return { name, type: settings.type, backlog, lagMs, dropped: this.#dropped, ...this.#courier.status };
  }

  /** Once it resolves, the feed is not touched again. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    this.#unsubscribe();
    this.#wake?.();
    clearInterval(this.#saveTimer);
    const waited = new AbortController();
    await Promise.race([this.#running.then(() => this.#courier.close()), pause(STOP_WAIT_MS, waited.signal)]);
    waited.abort();
    void this.#courier.close();
    await this.#save();
  }

  async #run(): Promise<void> {
    const { feed, streams } = this.#options;
    while (!this.#stopping.signal.aborted) {
      try {
        if (streams.some((stream) => this.#position(stream) < feed.head(stream))) await this.#round();
        else await new Promise<void>((resolve) => (this.#wake = resolve));
      } catch (error) {
        await this.#courier.failed(error);
      }
      await nextTurn();
    }
  }

  /** One batch of each stream. A stream with more to send ends the round, so the less urgent ones wait for it. */
  async #round(): Promise<void> {
    const { feed, streams } = this.#options;
    for (const stream of streams) this.#dropOverdue(stream);
    for (const stream of streams) {
      const head = feed.head(stream);
      if (this.#position(stream) >= head) continue;
      const { records, position } = this.#batchAfter(stream, this.#position(stream));
      const [delivered] = await Promise.all([
        this.#courier.attempt(stream, records),
        position < head && this.#readAhead(stream, position),
      ]);
      if (!delivered) return;
      this.#unsaved.set(stream, position);
      if (position < head || this.#stopping.signal.aborted) return;
    }
  }

  #batchAfter(stream: Stream, after: number): Batch {
    const ahead = this.#ahead;
    this.#ahead = undefined;
    return ahead?.stream === stream && ahead.after === after
      ? ahead.batch
      : this.#options.feed.read(stream, after, BATCH_RECORDS);
  }

  /** Uses the time in which the batch before is compressed and sent. */
  async #readAhead(stream: Stream, after: number): Promise<void> {
    await nextTurn();
    if (!this.#stopping.signal.aborted)
      this.#ahead = { stream, after, batch: this.#options.feed.read(stream, after, BATCH_RECORDS) };
  }

  #dropOverdue(stream: Stream): void {
    const { feed, name, settings, log } = this.#options;
    if (settings.maxLag === undefined) return;
    const oldestMs = Date.now() - parseDuration(settings.maxLag)!;
    const overdue = (position: number): boolean => (feed.storedAt(stream, position) ?? Infinity) < oldestMs;
    const from = this.#position(stream);
    if (!overdue(from)) return;
    let [low, high] = [from, feed.head(stream)];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (overdue(middle)) low = middle + 1;
      else high = middle;
    }
    this.#unsaved.set(stream, low);
    this.#dropped += low - from;
    log.warn(
      { sink: name, stream, records: low - from },
      `The sink "${name}" passed over ${stream} older than its maxLag.`,
    );
  }

  #position(stream: Stream): number {
    return this.#unsaved.get(stream) ?? this.#options.feed.position(this.#options.name, stream);
  }

  async #save(): Promise<void> {
    const { feed, name, log } = this.#options;
    const saving = [...this.#unsaved].map(async ([stream, position]) => {
      await feed.commit(name, stream, position);
      if (this.#unsaved.get(stream) === position) this.#unsaved.delete(stream);
    });
    await Promise.all(saving).catch((error: unknown) =>
      log.warn({ sink: name, err: error }, `The position of the sink "${name}" could not be saved.`),
    );
  }
}
