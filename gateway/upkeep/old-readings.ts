import { forgetReadings } from "../../rules/engine/forgetting.ts";
import { parseAddress } from "../../rules/engine/trail.ts";
import type { Core } from "../core.ts";
import { ARRIVALS, type Arrival, REJECTS } from "../store/checkpoint.ts";
import type { BlockKey } from "../store/history.ts";
import { scan } from "../store/table.ts";
import type { Pace } from "./pace.ts";

export interface Freed {
  bytes: number;
  /** Those to which the readings had given parts. */
  groups: Set<string>;
}

/** Returns false if the block has to wait for a correction. */
function dropBlock({ store, engine }: Core, key: BlockKey, freed: Freed): boolean {
  // A later checkpoint may have joined it to others.
  const bytes = store.disk.state.get(key)?.length;
  if (bytes === undefined) return true;
  const track = engine.registry.trackNamed(key[1]);
  const marks = track?.heard ? forgetReadings(engine, track, key[2]) : [];
  if (!marks) return false;
  store.amend([key, undefined]);
  freed.bytes += marks.slice(1).reduce((sum, { state }) => sum + state.length, bytes);
  for (const { type, name } of marks.flatMap(({ sealed }) => sealed.map(parseAddress)))
    if (type === "part") freed.groups.add(name);
  return true;
}

/**
 * Has the next checkpoint remove the readings and rejects that arrived before an uptime, and then more of the oldest
 * until `excessBytes` are freed. Undefined if there was nothing to remove.
 */
export async function dropOldReadings(
  core: Core,
  pace: Pace,
  beforeUptime: number,
  excessBytes: number,
): Promise<Freed | undefined> {
  const { store } = core;
  const { state } = store.disk;
  let freed: Freed | undefined;
  for (const key of state.keys({ prefix: [ARRIVALS], limit: 65_536 })) {
    const [, epoch, serial] = key as [string, number, number];
    const arrival = JSON.parse(String(state.get(key))) as Arrival;
    const crowded = (freed?.bytes ?? 0) < excessBytes && epoch < store.checkpoint.epoch;
    if (arrival.uptimeMs > beforeUptime && !crowded) break;
    freed ??= { bytes: 0, groups: new Set() };
    for (const reject of serial === 0 ? scan(state, { prefix: [REJECTS, epoch] }) : []) {
      store.amend([reject.key, undefined]);
      freed.bytes += reject.value.length;
      await pace.breathe();
    }
    const blocks: BlockKey[] = [];
    for (const block of arrival.blocks) {
      if (!dropBlock(core, block, freed)) blocks.push(block);
      await pace.breathe();
    }
    store.amend([key, blocks.length > 0 ? JSON.stringify({ ...arrival, blocks }) : undefined]);
  }
  return freed;
}
