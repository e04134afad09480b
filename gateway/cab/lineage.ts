import { type EventRecord, recordId } from "../../rules/records.ts";
import { overlaps, type Revision } from "../store/ledger.ts";
import { readRecord } from "../store/records.ts";
import type { Scribe } from "../store/scribe.ts";
import { readJson } from "../store/table.ts";
import { LAST_TOLD, newTelling, type Telling, tellingOf } from "./telling.ts";

/** A subject's latest event as it was when first seen, and when the last one that was not kept quiet was raised. */
interface LastTold {
  id: string;
  start: string;
  raised: string;
  loudMs: number;
}

/**
 * The telling for an event that has just appeared. A correction can give an episode a new id, or cut it in two, and
 * people must not be told of it again. `batch` holds the revisions that came with this one.
 */
export function tellingFor(
  scribe: Scribe,
  { record, entry, corrected }: Revision<EventRecord>,
  batch: ReadonlyMap<string, Revision<EventRecord>>,
  cooldownMs: number,
  uptimeMs: number,
): Telling {
  const key = [LAST_TOLD, recordId(entry.subject ?? record.id)];
  const last = readJson<LastTold>(scribe, key);
  const former = last && batch.get(last.id);
  const split = corrected && former?.before?.status === "open" && overlaps(former.before, record);
  // The same episode may also come back some time after it was retracted.
  const revived =
    last &&
    overlaps({ start: last.start, end: last.raised }, record) &&
    readRecord(scribe, "events", last.id)?.status === "retracted";
  const ancestor = split || revived ? last?.id : entry.replaces;
  const inherited = tellingOf(scribe, record.id) ?? (ancestor === undefined ? undefined : tellingOf(scribe, ancestor));

  const raisedMs = Date.parse(record.raised);
  const quiet = !inherited && last !== undefined && Math.abs(raisedMs - last.loudMs) < cooldownMs;
  if (!last || inherited || record.start >= last.start) {
    const loudMs = last && (quiet || inherited) ? last.loudMs : raisedMs;
    scribe.put(
      key,
      JSON.stringify({ id: record.id, start: record.start, raised: record.raised, loudMs } satisfies LastTold),
    );
  }
  return inherited ?? { ...newTelling(uptimeMs), quiet: quiet ? record.level : null };
}
