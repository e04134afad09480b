import type { Decoded } from "../../rules/decode/route.ts";
import { type Replayed, type ReplayOptions, replay } from "../../rules/engine/replay.ts";
import type { Reading } from "../../rules/reading.ts";
import type { Site } from "../../rules/site/site.ts";
import type { FileNotes, FileOptions } from "./options.ts";
import { openFiles } from "./read-files.ts";

/** Runs a site's rules over recorded files. Their rows are checked as a gateway checks messages. */
export async function replayFiles(
  site: Site,
  paths: readonly string[],
  options: FileOptions & ReplayOptions,
  notes: FileNotes,
): Promise<Replayed> {
  const wanted = new Set(site.rules.flatMap((rule) => [...rule.probes.keys()]));
  const files = await openFiles(paths, { ...options, wanted }, notes);
  let passes = 0;
  const scan = (take: (reading: Reading) => void): Promise<void> => {
    const first = passes++ === 0;
    const out: Decoded = {
      reading: take,
      reject({ cause }) {
        if (first) notes.badRow({ ...files.where(), cause });
      },
    };
    return files.scan((kind, device, ts, fields) => site.decoder.row(kind, device, ts, fields, out));
  };
  try {
    return await replay(site, scan, options);
  } finally {
    await files.close();
  }
}
