import { withInnerRules } from "../../rules/compile/event-input.ts";
import type { Decoded } from "../../rules/decode/route.ts";
import type { Site } from "../../rules/site/site.ts";
import type { FileNotes, FileOptions } from "./options.ts";
import { openFiles, type RowFiles } from "./read-files.ts";
import type { Counts } from "./replay-thread.ts";
import type { RuleThread } from "./rule-thread.ts";

/** A batch ends after this many pieces of a file however few cells it uses, since its texts may be long. */
const MOST_PIECES = 640;
/** The first batches are small, so that the rules start early. */
const FIRST_PIECES = 64;

/** Runs a site's rules over recorded files, on a thread that has its order. Rows are checked as a gateway checks messages. */
export async function replayFiles(
  site: Site,
  paths: readonly string[],
  options: FileOptions,
  notes: FileNotes,
  thread: RuleThread,
): Promise<Counts> {
  const wanted = new Set(withInnerRules(site.rules).flatMap((rule) => [...rule.probes.keys()]));
  const files = await openFiles(paths, { ...options, wanted }, notes);
  try {
    for (let isFirst = true; ; isFirst = false) {
      await pass(site, files, thread, isFirst ? notes : undefined);
      const news = await thread.news;
      if (news !== "more") return news;
    }
  } finally {
    await files.close();
  }
}

async function pass(site: Site, files: RowFiles, thread: RuleThread, notes: FileNotes | undefined): Promise<void> {
  const { packer } = thread;
  const out: Decoded = {
    reading: (reading) => packer.add(reading),
    reject: ({ cause }) => notes?.badRow({ ...files.where(), cause }),
  };
  let pieces = 0;
  let limit = FIRST_PIECES;
  await files.scan(
    (kind, device, ts, fields) => site.decoder.row(kind, device, ts, fields, out),
    async () => {
      if (++pieces < limit && !packer.isFull) return;
      pieces = 0;
      limit = Math.min(2 * limit, MOST_PIECES);
      await thread.deliver(false);
    },
  );
  await thread.deliver(true);
}
