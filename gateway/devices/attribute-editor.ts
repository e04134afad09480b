import { type Engine, trackOf } from "../../rules/engine/index.ts";
import { LIMITS } from "../../rules/limits.ts";
import type { DeviceTable } from "../../rules/site/site.ts";
import { deviceIdFault } from "../../rules/tables/devices.ts";
import { UsageError } from "../../rules/usage-error.ts";
import { type Clock, TOLERANCE_MS } from "../pipeline/clock/clock.ts";
import type { Store } from "../store/store.ts";
import {
  type AttributeStore,
  type AttributesNote,
  type Column,
  type DeviceRecord,
  decodeRecord,
  encodeRecord,
} from "./attribute-store.ts";
import {
  type Cell,
  firstDifference,
  keepPast,
  keyOf,
  namesIn,
  setDated,
  setUndated,
  startOf,
  type Timing,
  timingForAllTime,
} from "./cells.ts";
import { withFileEdits } from "./file-edits.ts";
import { readRequest } from "./request.ts";
import { unusableAttributes } from "./unusable.ts";

export interface Edited {
  /** The attributes whose history has changed. */
  changed: string[];
  /** From when the edit holds; -Infinity for all time. */
  fromMs: number;
  /** Whether that is later than was asked for, because older readings are not judged again. */
  postponed: boolean;
  /** The values that a rule will probably pass over, each described in a sentence. */
  oddities?: string[];
}

/** Applies a change that is in the journal, and tells the engine from when the device's attributes differ. */
export function applyNote(attributes: AttributeStore, engine: Engine, note: AttributesNote): void {
  const { device, record, atMs } = note;
  const before = attributes.record(device).cells;
  attributes.apply(note);
  if (atMs !== undefined) engine.attributesChanged(device, firstDifference(before, decodeRecord(record).cells), atMs);
}

/**
 * Changes attributes, one device at a time. A change is entered in the journal and is in force at once; the caller waits
 * for the journal before it answers.
 */
export class AttributeEditor {
  /** The devices for which an edit of devices.csv was postponed. The site's keeper reports them and clears this. */
  readonly postponed = new Set<string>();
  private readonly store: Store;
  private readonly engine: Engine;
  private readonly clock: Clock;
  private followed: DeviceTable | undefined = undefined;

  constructor(store: Store, engine: Engine, clock: Clock) {
    this.store = store;
    this.engine = engine;
    this.clock = clock;
  }

  /** Sets attributes, from a time or from now, and lists the device. Throws a `UsageError` and changes nothing if it cannot. */
  set(device: string, attrs: Record<string, unknown>, from: number | undefined): Edited {
    const { attributes, versions } = this.store;
    const fault = deviceIdFault(device);
    if (fault !== undefined) throw new UsageError(`The device cannot be listed: ${fault}.`);
    const before = attributes.record(device);
    if (!before.listed && attributes.listed.size >= LIMITS.devices)
      throw new UsageError(`The gateway lists its limit of ${LIMITS.devices} devices already.`);
    const columns = new Map([...attributes.columns, ...versions.current.site.devices.types]);
    const { values, newColumns, oddities } = readRequest(attrs, columns);
    const timing = this.timingOf(device);
    let { cells } = before;
    if (from !== undefined)
      cells = setDated(
        cells,
        Array.from(values, ([name, value]) => ({ name, from, value })),
      );
    else for (const [name, value] of values) cells = setUndated(cells, name, value ?? undefined, timing);
    checkSize(before.cells, cells);
    const { changed, postponed } = this.commit(device, before, { ...before, listed: true, cells }, timing, newColumns);
    const fromMs = postponed ? timing.earliestMs : (from ?? timing.undatedFromMs);
    const { rules } = versions.current.site;
    for (const { message } of unusableAttributes(
      rules,
      attributes,
      device,
      fromMs === -Infinity ? timing.nowMs : fromMs,
    ))
      oddities.push(message);
    return { changed, postponed, fromMs, ...(oddities.length > 0 && { oddities }) };
  }

  /** Takes a device off the list, and its attributes away from now on. */
  remove(device: string): Edited {
    const before = this.store.attributes.record(device);
    if (before.file) throw new UsageError(`devices.csv lists "${device}". Remove its rows there.`);
    const timing = this.timingOf(device);
    let cells = before.cells.filter((cell) => startOf(cell) < timing.undatedFromMs);
    for (const name of namesIn(cells)) cells = setUndated(cells, name, undefined, timing);
    return {
      ...this.commit(device, before, { listed: false, file: null, cells }, timing),
      fromMs: timing.undatedFromMs,
    };
  }

  /** Takes over what was edited in devices.csv. It yields after each device, and a crash leaves the rest for the next start. */
  *follow(table: DeviceTable): Generator<void, void> {
    const { attributes } = this.store;
    if (this.followed && (this.followed.rows === table.rows || this.followed.rows.size + table.rows.size === 0)) return;
    const isImportLost = this.lostImports();
    for (const edit of attributes.editedIn(table)) {
      if (edit) {
        const [device, file] = edit;
        const before = attributes.record(device);
        const timing = isImportLost(device, before) ? timingForAllTime(this.clock.floorMs) : this.timingOf(device);
        if (this.commit(device, before, withFileEdits(before, file, timing), timing).postponed)
          this.postponed.add(device);
      }
      yield;
    }
    this.followed = table;
  }

  /** Replaces a device's record and judges nothing again. It is for erasure and retention. */
  overwrite(device: string, record: DeviceRecord): void {
    this.enter({ type: "attributes", device, record: encodeRecord(record) });
  }

  /**
   * A damaged journal may have lost the import of a device's rows and kept the readings that followed it. So at such a
   * start, a device that the last checkpoint did not know gets its rows for all of its readings.
   */
  private lostImports(): (device: string, record: DeviceRecord) => boolean {
    const { losses, checkpoint, savedStates } = this.store;
    if (this.followed || !losses.has(checkpoint.epoch)) return () => false;
    const known = new Set(Array.from(savedStates.heads("track"), ({ name }) => trackOf(name).device));
    return (device, { file }) => file === null && !known.has(device);
  }

  /** An undated change does not reach back over an event that the gateway's clock has raised, such as a missed deadline. */
  private timingOf(device: string): Timing {
    const timing = this.timingByReadings(device);
    const raisedMs = this.engine.lastRaisedByCalendar(device);
    if (raisedMs === -Infinity) return timing;
    const nowMs = Math.max(Math.floor(timing.nowMs), raisedMs + 1);
    return { ...timing, undatedFromMs: nowMs, nowMs };
  }

  private timingByReadings(device: string): Timing {
    // `floorMs` is the devices' time where they have overruled the gateway's clock.
    const { floorMs, ceilingMs, uptimeMs } = this.clock;
    const tracks = this.engine.tracksOf(device).filter(({ heard }) => heard);
    if (tracks.length === 0) return timingForAllTime(floorMs);
    const latest = Math.max(...tracks.map((track) => track.newest));
    const floor = Math.max(...tracks.map((track) => track.floor));
    // A newest reading with a wrong date in the future must not put off the change.
    const newest = latest > ceilingMs + LIMITS.aheadMs ? ceilingMs : latest;
    const { lateHorizonMs } = this.store.versions.current.site;
    const horizonMs = Number.isFinite(ceilingMs) ? Math.min(newest, ceilingMs) - lateHorizonMs : -Infinity;
    const earliestMs = Math.max(horizonMs, floor > Number.MIN_SAFE_INTEGER ? floor + 1 : -Infinity);
    // The next live reading may be dated a little before both the gateway's clock and the device's own.
    const slowestMs = Math.min(floorMs, ...tracks.map((track) => track.clockAt(uptimeMs)));
    const undatedFromMs = Math.max(newest + 1, earliestMs, slowestMs - TOLERANCE_MS);
    return { undatedFromMs, earliestMs, nowMs: Math.max(floorMs, undatedFromMs) };
  }

  private commit(
    device: string,
    before: DeviceRecord,
    after: DeviceRecord,
    { earliestMs }: Timing,
    newColumns: Column[] = [],
  ): Omit<Edited, "fromMs"> {
    const postponed = earliestMs > -Infinity && firstDifference(before.cells, after.cells) < earliestMs;
    const cells = postponed ? keepPast(before.cells, after.cells, earliestMs) : after.cells;
    const record = encodeRecord({ ...after, cells });
    if (record === encodeRecord(before)) return { changed: [], postponed };
    const columns = newColumns.length > 0 ? newColumns : undefined;
    this.enter({ type: "attributes", device, record, columns, atMs: this.clock.wallMs });
    return { changed: changedNames(before.cells, cells), postponed };
  }

  private enter(note: AttributesNote): void {
    this.store.journal.note(note);
    applyNote(this.store.attributes, this.engine, note);
  }
}

function changedNames(before: readonly Cell[], after: readonly Cell[]): string[] {
  const textOf = (cell: Cell): string => `${keyOf(cell)} ${JSON.stringify(cell.value)}`;
  const notIn = (cells: readonly Cell[], others: readonly Cell[]): Cell[] => {
    const texts = new Set(others.map(textOf));
    return cells.filter((cell) => !texts.has(textOf(cell)));
  };
  return namesIn([...notIn(after, before), ...notIn(before, after)]);
}

function checkSize(before: readonly Cell[], after: readonly Cell[]): void {
  const bytesOf = (cells: readonly Cell[]): number => Buffer.byteLength(JSON.stringify(cells));
  if (bytesOf(after) <= LIMITS.attributeHistoryBytes || bytesOf(after) <= bytesOf(before)) return;
  throw new UsageError(
    `The device's attributes and their history would be larger than the limit of ${LIMITS.attributeHistoryBytes} bytes. ` +
      "Old values go when their readings do. Send a value that changes often as a field of the readings.",
  );
}
