import { CHECKPOINT_BYTES, CHECKPOINT_MS } from "../checkpoints.ts";
import type { Core } from "../core.ts";
import { BACKFILL_MS } from "../store/streams.ts";
import { dropOldReadings } from "./old-readings.ts";
import { dropOldRecords, noteAge } from "./old-records.ts";
import { dropIdleTracks, findUnsealed, trimGroups, trimPunches } from "./old-state.ts";
import { OldVersions } from "./old-versions.ts";
import type { Pace } from "./pace.ts";
import { type Terms, termsOf } from "./terms.ts";

const SWEEP_MS = 3_600_000;
/** Nothing outlives its limit by much more than this share of it. */
const SLACK = 0.1;
/** The rest of `maxBytes` is for the journal, and for the pages that each checkpoint copies. */
const IN_USE = 2 / 3;
const LEAST_CHECKPOINT_BYTES = 64 * 1024;

/** Keeps a store within the ages and the size that its site sets. */
export class Retention {
  private readonly core: Core;
  private readonly pace: Pace;
  private readonly usedBytes: () => number;
  private readonly versions = new OldVersions();
  private sweptAt = Number.NEGATIVE_INFINITY;

  /** `usedBytes` measures the state table. */
  constructor(core: Core, pace: Pace, usedBytes: () => number) {
    this.core = core;
    this.pace = pace;
    this.usedBytes = usedBytes;
  }

  /** Only what a checkpoint has stored can be removed, so a small limit needs them sooner. */
  followSite(): void {
    const { core } = this;
    const { maxBytes, readingsMs, recordsMs } = termsOf(core.site);
    core.checkpoints.every = {
      bytes: Math.min(CHECKPOINT_BYTES, Math.max(LEAST_CHECKPOINT_BYTES, maxBytes * SLACK)),
      ms: Math.min(CHECKPOINT_MS, Math.max(1000, readingsMs * SLACK)),
    };
    core.store.streams.backfillMs = Math.min(BACKFILL_MS, recordsMs);
  }

  /** Removes what is due. It is cheap when that is nothing. */
  async run(): Promise<void> {
    const { core, pace } = this;
    const { clock, engine } = core;
    const terms = termsOf(core.site);
    const sweeps =
      clock.uptimeMs - this.sweptAt >= Math.min(SWEEP_MS, SLACK * Math.min(terms.readingsMs, terms.recordsMs));
    const used = this.usedBytes();
    const room = terms.maxBytes * IN_USE;
    const excessBytes = used > room ? used - room * (1 - SLACK) : 0;
    if (!sweeps && excessBytes === 0) return;
    const freed = await dropOldReadings(core, pace, clock.uptimeMs - terms.readingsMs, excessBytes);
    if (!sweeps && !freed) return;
    const groups = sweeps ? engine.registry.groupNames() : (freed?.groups ?? []);
    // The groups go by the blocks that are left.
    if (freed) await pace.wait(core.checkpoint());
    await trimGroups(core, pace, terms, groups, await findUnsealed(core, pace));
    if (sweeps) await this.sweep(terms);
  }

  private async sweep(terms: Terms): Promise<void> {
    const { core, pace } = this;
    await dropIdleTracks(core, pace, terms);
    await trimPunches(core, pace, terms);
    await pace.wait(core.checkpoint());
    noteAge(core);
    await dropOldRecords(core, pace, terms, (await findUnsealed(core, pace)).records);
    await this.versions.drop(core, pace, terms);
    await pace.wait(core.store.scribe.written());
    this.sweptAt = core.clock.uptimeMs;
  }
}
