import type { Engine } from "../../rules/engine/index.ts";
import { LIMITS } from "../../rules/limits.ts";
import { HOUR_MS } from "../../rules/time/duration.ts";
import type { Stamp } from "../store/journal/frames.ts";
import type { Space } from "../store/space.ts";
import type { Store } from "../store/store.ts";

/** A checkpoint is due at this many unsaved bytes, which bounds memory and recovery time, or at this age. */
export const CHECKPOINT_BYTES = 24 * 1024 * 1024;
export const CHECKPOINT_MS = 10 * 60_000;
/** A checkpoint writes every device's state, so a large fleet has them less often. */
const BYTES_A_DEVICE = 800;
const MOST_BYTES = 48 * 1024 * 1024;
/** The engine's series wait on the heap, at over twice their count. A fleet beyond the cache has little room there. */
const MOST_SERIES_CHARS = 12 * 1024 * 1024;
/** The rows of unloaded tracks are back as soon as those report again, so they count only beyond this much for each. */
const BYTES_AN_UNLOADED_TRACK = 600;
/** Beyond the cache each track that reports leaves a row in memory, beside the one that a checkpoint under way still holds. */
export const MOST_TRACKS_MEANWHILE = 80_000;
const MOST_SLICE_FACTOR = 8;

/** Decides when a checkpoint is taken, and sees one at a time through. */
export class Checkpoints {
  /** Retention makes checkpoints more frequent when little may be kept, and uses `onStored` to run after each. */
  every = { bytes: CHECKPOINT_BYTES, ms: CHECKPOINT_MS };
  onStored: (() => void) | undefined = undefined;
  private readonly store: Store;
  private readonly engine: Engine;
  private readonly clock: { uptimeMs: number };
  private readonly space: Space;
  private begunAt: number;
  private waiters: (() => void)[] = [];
  /** The one under way, with its job until that has been prepared. */
  private current: { job: Generator<void, Promise<void>> | undefined; waiters: (() => void)[] } | undefined;

  constructor(store: Store, engine: Engine, clock: Stamp, space: Space) {
    this.space = space;
    this.store = store;
    this.engine = engine;
    this.clock = clock;
    this.begunAt = clock.uptimeMs;
    // What is left of a damaged journal is saved at once, and its files are set aside.
    if (store.losses.has(store.checkpoint.epoch)) void this.next();
    // Readings age by their checkpoint, so those from before a long stop must not share one with today's.
    else if (store.history.memtable.bytes > 0 && clock.wallMs - store.progress.wallMs > HOUR_MS) void this.next();
  }

  get due(): boolean {
    if (this.current || !this.space.fitsCheckpoint) return false;
    const { unsavedBytes } = this.store;
    const aged = unsavedBytes > 0 && this.clock.uptimeMs >= this.begunAt + this.every.ms;
    const large = this.space.wantsCheckpoint || this.fillOf(this.every.bytes) > 1;
    return aged || large || this.waiters.length > 0;
  }

  /** Whether so much has come while a checkpoint is under way that senders must wait for its end. */
  get behind(): boolean {
    return this.current !== undefined && this.fill > 1;
  }

  /**
   * How many times the usual length a slice of a checkpoint's work gets. It grows with the unsaved bytes, which bounds the work
   * of a recovery; but slowly at first, so that under a steady load a checkpoint takes only the time that is spare.
   */
  get sliceFactor(): number {
    return Math.min(MOST_SLICE_FACTOR, 1 + 40 * this.fill ** 2);
  }

  get preparing(): boolean {
    return this.current?.job !== undefined;
  }

  /** Resolves once a checkpoint of this moment, or of a later one, is stored. */
  next(): Promise<void> {
    return new Promise((resolve) => this.waiters.push(resolve));
  }

  /** All outputs must have been staged. */
  begin(): void {
    this.begunAt = this.clock.uptimeMs;
    this.current = { job: this.store.cut(this.engine, () => this.sliceFactor), waiters: this.waiters.splice(0) };
  }

  /** Works for as long as `more` allows. Returns the write, once that has begun. */
  prepare(more: () => boolean): Promise<void> | undefined {
    const { current } = this;
    if (!current?.job) return undefined;
    let step = current.job.next();
    while (!step.done && more()) step = current.job.next();
    if (!step.done) return undefined;
    current.job = undefined;
    return step.value.then(() => {
      this.current = undefined;
      for (const resolve of current.waiters) resolve();
      this.onStored?.();
    });
  }

  /** How much has come beside the checkpoint under way, as a share of what may. */
  private get fill(): number {
    return Math.max(this.fillOf(CHECKPOINT_BYTES), this.store.history.memtable.trackCount / MOST_TRACKS_MEANWHILE);
  }

  /** What is unsaved, as a share of what makes a checkpoint due. */
  private fillOf(leastBytes: number): number {
    const { savedStates, seriesStore, unsavedBytes } = this.store;
    const { heardTracks, loadedTracks } = this.engine;
    const unloaded = Math.max(0, heardTracks - loadedTracks);
    const rowBytes = Math.min(savedStates.bytes, unloaded * BYTES_AN_UNLOADED_TRACK);
    const dueBytes = rowBytes + Math.max(leastBytes, Math.min(MOST_BYTES, heardTracks * BYTES_A_DEVICE));
    const seriesFill = heardTracks > LIMITS.cachedTracks ? seriesStore.size / MOST_SERIES_CHARS : 0;
    return Math.max(unsavedBytes / dueBytes, seriesFill);
  }
}
