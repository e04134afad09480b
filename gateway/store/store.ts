import { randomBytes } from "node:crypto";
import type { Engine } from "../../rules/engine/index.ts";
import { Calendar } from "./records/calendar.ts";
import { type Checkpoint, CheckpointWriter, readCheckpoint } from "./state/checkpoint.ts";
import type { Disk } from "./disk.ts";
import type { Faults } from "./faults.ts";
import type { Stamp } from "./journal/frames.ts";
import { LayeredStates } from "./state/saved-states.ts";
import { ReadingHistory } from "./readings/history.ts";
import { Journal, type Reject } from "./journal/journal.ts";
import { RevisionStore } from "./records/revision-store.ts";
import { Losses } from "./records/losses.ts";
import { BatchWriter } from "./records/batch-writer.ts";
import { LayeredSeriesStore } from "./state/series-store.ts";
import { SiteVersionStore } from "./records/site-versions.ts";
import { STREAMS, Streams } from "./records/streams.ts";
import { type Change, type Changes, readJson, type Table } from "./lmdb/table.ts";
import { PROGRESS } from "./keys.ts";
import { AttributeStore } from "../devices/attribute-store.ts";

/** While readings come, it is written at least this often, so that the loss of a whole journal is noticed. */
const PROGRESS_MS = 10_000;
const QUEUED_RECORD_BYTES = 1000;

export interface Progress extends Stamp {
  /** Tells this store from all others. */
  id: string;
  epoch: number;
  /** How many accepted readings the records have taken into account. */
  accepted: number;
  /** Set by a restore, in hundredths of a second. */
  revFloor: number;
}

export function readProgress(records: Table): Progress {
  const fresh = { id: randomBytes(4).toString("hex"), epoch: 0, accepted: 0, revFloor: 0, uptimeMs: 0, wallMs: 0 };
  return readJson<Progress>(records, [PROGRESS]) ?? fresh;
}

/** The parts of an open store, and the checkpoint that moves what is in memory to the state table. */
export class Store {
  readonly disk: Disk;
  readonly journal: Journal;
  readonly history: ReadingHistory;
  readonly seriesStore: LayeredSeriesStore;
  readonly savedStates: LayeredStates;
  readonly attributes: AttributeStore;
  readonly batchWriter: BatchWriter;
  readonly streams: Streams;
  readonly revisionStore: RevisionStore;
  readonly versions: SiteVersionStore;
  readonly checkpointWriter: CheckpointWriter;
  readonly losses: Losses;
  readonly calendar: Calendar;
  /** As they were found at the start; `checkpoint` is then the last one stored. */
  readonly progress: Progress;
  checkpoint: Checkpoint;
  /** How many readings have ever been accepted. */
  accepted: number;
  /** Since the last checkpoint began, and those that it is writing. */
  rejects: Reject[] = [];
  frozenRejects: Reject[] = [];
  /** How much the checkpoint under way has to write. */
  savingBytes = 0;
  private rejectChars = 0;
  /** The uptime at which the last reading or reject came, and the least that one of this run can have. */
  private arrivedAt = 0;
  private runsFrom = 0;
  /** The journal's `enteredBytes` when the records were last up to date. */
  private recordedBytes = 0;
  private lastProgress: Progress;
  private removals: Change[] = [];
  private readonly clock: Stamp;
  private readonly faults: Faults;

  constructor(disk: Disk, clock: Stamp, faults: Faults, wake: () => void) {
    this.disk = disk;
    this.clock = clock;
    this.faults = faults;
    this.checkpoint = readCheckpoint(disk.state);
    this.progress = this.lastProgress = readProgress(disk.records);
    this.accepted = this.checkpoint.accepted;
    // A new file at each start, because the last may end in a torn frame.
    const epoch = Math.max(this.checkpoint.epoch, this.progress.epoch, ...disk.journal.epochs()) + 1;
    this.journal = new Journal(disk.journal, epoch, faults, clock);
    this.history = new ReadingHistory(disk.state);
    this.seriesStore = new LayeredSeriesStore(disk.state);
    this.savedStates = new LayeredStates(disk.state);
    this.attributes = new AttributeStore(disk.state);
    this.batchWriter = new BatchWriter(disk.records, this.journal, faults, wake);
    this.streams = new Streams(this.batchWriter, clock);
    this.revisionStore = new RevisionStore(this.batchWriter, this.streams, clock, epoch, this.progress.revFloor);
    this.versions = new SiteVersionStore(disk.records);
    this.checkpointWriter = new CheckpointWriter(disk.state);
    this.losses = new Losses(this.batchWriter);
    this.calendar = new Calendar(this.batchWriter, epoch);
  }

  /** How much the next checkpoint has to write. */
  get unsavedBytes(): number {
    return (
      this.history.memtable.bytes +
      this.seriesStore.size +
      this.savedStates.bytes +
      this.attributes.unsavedChars +
      this.rejectChars +
      this.removals.length
    );
  }

  /** An upper estimate of the bytes in the sinks' queues. */
  get queuedBytes(): number {
    const { streams } = this;
    return (
      QUEUED_RECORD_BYTES * STREAMS.reduce((sum, stream) => sum + streams.appended(stream) - streams.tail(stream), 0)
    );
  }

  /** How much has come in whose records are not on disk yet. */
  get unrecordedBytes(): number {
    return this.journal.enteredBytes - this.recordedBytes;
  }

  addReading(track: string, ts: number, flags: number, json: Uint8Array): void {
    this.journal.entries.reading(track, ts, flags, json);
    this.keepReading(track, ts, flags, json);
  }

  addReject(reject: Reject): void {
    this.journal.note({ type: "reject", reject });
    this.keepReject(reject);
  }

  /** Keeps a reading in memory that the journal has already. */
  keepReading(track: string, ts: number, flags: number, json: Uint8Array): void {
    this.history.memtable.add(track, ts, flags, json);
    this.accepted += 1;
    this.noteArrival();
  }

  /** Ends a recovery, which has found the `end` of the last run. */
  resume(end: Stamp): void {
    this.calendar.resume(end);
    this.runsFrom = end.uptimeMs + 1;
  }

  keepReject(reject: Reject): void {
    this.rejects.push(reject);
    this.noteArrival();
    this.rejectChars += reject.payload.length + 300;
  }

  /** Adds a change of the state table to the next checkpoint. */
  amend(change: Change): void {
    this.removals.push(change);
  }

  /** Starts writing the batch writer's batch, unless one is being written. */
  flushRecords(): Promise<void> | undefined {
    const { uptimeMs, wallMs } = this.clock;
    const last = this.lastProgress;
    const outdated = this.accepted > last.accepted && uptimeMs - last.uptimeMs >= PROGRESS_MS;
    const { enteredBytes } = this.journal;
    if (this.batchWriter.busy) return undefined;
    if (!this.batchWriter.pending && !outdated) {
      this.recordedBytes = enteredBytes;
      return undefined;
    }
    this.batchWriter.whenWritten(() => (this.recordedBytes = enteredBytes));
    const progress: Progress = {
      ...this.progress,
      epoch: this.journal.epoch,
      accepted: this.accepted,
      uptimeMs,
      wallMs,
    };
    this.lastProgress = progress;
    this.batchWriter.put([PROGRESS], JSON.stringify(progress));
    return this.batchWriter.flush();
  }

  /**
   * Takes a checkpoint of this instant, at which all outputs must have been staged. The job prepares it in slices,
   * and returns the promise of its being stored.
   */
  cut(
    engine: Pick<Engine, "checkpoint" | "checkpointStored" | "lags">,
    haste?: () => number,
  ): Generator<void, Promise<void>> {
    const { uptimeMs, wallMs } = this.clock;
    const epoch = this.journal.nextEpoch();
    this.revisionStore.beginEpoch(epoch);
    const behind = [...engine.lags().keys()];
    const checkpoint = {
      epoch,
      siteVersion: this.versions.current.version,
      accepted: this.accepted,
      uptimeMs,
      wallMs,
      ...(behind.length > 0 && { behind }),
    };
    const queued = this.streams.appended("readings");
    const { rejects, removals } = this;
    this.savingBytes = this.unsavedBytes;
    this.frozenRejects = rejects;
    this.rejects = [];
    this.removals = [];
    this.rejectChars = 0;
    const recorded = this.batchWriter.written();
    const cut = {
      checkpoint,
      states: this.savedStates.cut(engine.checkpoint()),
      series: this.seriesStore.cut(),
      attributes: this.attributes.cut(),
      memtable: this.history.cut(),
      queued,
      arrivedAt: this.arrivedAt,
      rejects,
      removals,
    };
    const commit = async (changes: Changes): Promise<void> => {
      await recorded;
      await this.faults.retry("checkpoint", async () => {
        await this.disk.state.write(changes, haste);
        this.history.stored();
        this.seriesStore.stored();
        this.savedStates.stored();
        this.attributes.stored();
        this.frozenRejects = [];
        this.savingBytes = 0;
      });
      this.checkpoint = checkpoint;
      engine.checkpointStored();
      await this.journal.removeBefore(epoch, this.losses.damagedEpochs());
      await this.revisionStore.forgetBefore(epoch);
    };
    const { checkpointWriter } = this;
    return (function* () {
      return commit(yield* checkpointWriter.changes(cut));
    })();
  }

  private noteArrival(): void {
    this.arrivedAt = Math.max(this.arrivedAt, this.runsFrom, this.clock.uptimeMs);
  }
}
