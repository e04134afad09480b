import type { Engine } from "../rules/engine/engine.ts";
import type { Track } from "../rules/engine/track.ts";
import { trackOf } from "../rules/engine/track.ts";
import type { Fields } from "../rules/reading.ts";
import type { Announcer } from "./cab/announcer.ts";
import type { Clock } from "./clock.ts";
import { readFrames } from "./store/frames.ts";
import type { Note } from "./store/journal.ts";
import type { Store } from "./store/store.ts";

/**
 * Takes an engine from the last checkpoint to the end of the journal, as if the readings were arriving again, and
 * leaves the clock running from the last time that was stored. Returns how many frames the disk had damaged.
 */
export function recover(store: Store, engine: Engine, announcer: Announcer, clock: Clock): number {
  const { checkpoint, progress, versions, disk } = store;
  const { registry } = engine;
  const tracks = new Map<string, Track>();
  const last = {
    uptimeMs: Math.max(checkpoint.uptimeMs, progress.uptimeMs),
    wallMs: Math.max(checkpoint.wallMs, progress.wallMs),
  };
  store.ledger.rollBack(checkpoint.epoch);
  if (checkpoint.epoch === 0) engine.siteChanged();

  const trackNamed = (name: string): Track => {
    const { kind, device } = trackOf(name);
    const track = registry.track(kind, device) ?? registry.addTrack(kind, device);
    tracks.set(name, track);
    return track;
  };
  let damaged = 0;
  for (const epoch of disk.journal.epochs().filter((each) => each >= checkpoint.epoch)) {
    damaged += readFrames<Note>(disk.journal.read(epoch), {
      stamp({ uptimeMs, wallMs }) {
        clock.uptimeMs = uptimeMs;
        last.uptimeMs = Math.max(last.uptimeMs, uptimeMs);
        last.wallMs = Math.max(last.wallMs, wallMs);
      },
      reading(name, ts, flags, json) {
        const track = tracks.get(name) ?? trackNamed(name);
        store.keepReading(track.name, ts, flags, json);
        engine.accept(track, {
          kind: track.kind,
          device: track.device,
          ts,
          flags,
          fields: JSON.parse(json.toString()) as Fields,
        });
      },
      note(note) {
        if (note.type === "reject") store.keepReject(note.reject);
        else if (note.type === "retried") store.amend([note.key, undefined]);
        else if (note.type === "heard") announcer.heard(note.device, note.alert, note.atMs);
        else {
          versions.current = versions.at(note.version);
          engine.siteChanged();
        }
      },
    });
  }
  clock.start(last);
  return damaged;
}
