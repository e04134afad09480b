import { FileFault } from "../../rules/tables/fault.ts";
import { openDelimited } from "./delimited.ts";
import { trackPointsOf } from "./gpx.ts";
import { Input } from "./input.ts";
import { isJsonDocument, jsonItemsOf, jsonLinesOf } from "./lines.ts";
import { openMessages } from "./messages.ts";
import { openObjects } from "./objects.ts";
import type { FileNotes, FileOptions, FileReader, OnRow, Place } from "./options.ts";

export type { FileNotes, FileOptions } from "./options.ts";

export interface RowFiles {
  /** Streams every row in file order, in synchronous batches with `between` after each. It may be called again. */
  scan(onRow: OnRow, between?: () => Promise<void> | void): Promise<void>;
  /** The row that is being passed on. */
  where(): Place;
  close(): Promise<void>;
}

/** Settles the format and mapping of every file first, so that nothing is refused after an hour's work. */
export async function openFiles(paths: readonly string[], options: FileOptions, notes: FileNotes): Promise<RowFiles> {
  const inputs: Input[] = [];
  const readers = new Map<Input, FileReader>();
  async function close(): Promise<void> {
    for (const input of inputs) await input.close();
  }
  try {
    for (const path of new Set(paths)) {
      const input = await Input.open(path);
      inputs.push(input);
      const reader = await naming(input, openReader(input, options, notes));
      if (reader === undefined) notes.warning(input.file, "it has no rows");
      else readers.set(input, reader);
    }
  } catch (error) {
    await close();
    throw error;
  }
  const place: Place = { file: "", line: 0 };
  const totalBytes = inputs.reduce((sum, { size }) => sum + size, 0);
  let passes = 0;
  async function scan(onRow: OnRow, between?: () => Promise<void> | void): Promise<void> {
    const pass = ++passes;
    const badRow = (cause: string): void => (pass === 1 ? notes.badRow({ ...place, cause }) : undefined);
    let doneBytes = 0;
    for (const [input, read] of readers) {
      place.file = input.file;
      const rest = async (): Promise<void> => {
        notes.progress((doneBytes + input.position) / totalBytes, pass);
        await between?.();
      };
      await naming(input, read({ place, onRow, badRow, rest }));
      doneBytes += input.size;
    }
  }
  return { scan, where: () => ({ ...place }), close };
}

/** Content decides, since pipes have no name and exports have any. */
async function openReader(input: Input, options: FileOptions, notes: FileNotes): Promise<FileReader | undefined> {
  const head = await input.head();
  const start = head.toString("latin1", 0, 4096);
  if (start.startsWith("PK\x03\x04"))
    throw new FileFault("this is a workbook or a zip archive; save it as CSV, or unpack it");
  if (options.route !== undefined) return openMessages(input, head, options.route(options.device ?? input.stem));
  if (/^\s*</.test(start)) return openObjects(input, trackPointsOf, options, notes);
  if (/^\s*(\{|\[\s*[{\]])/.test(start) || /\.(jsonl?|ndjson)(\.gz)?$/i.test(input.file)) {
    return openObjects(input, isJsonDocument(head) ? jsonItemsOf : jsonLinesOf, options, notes);
  }
  return openDelimited(input, head, options, notes);
}

async function naming<T>({ file }: Input, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    if (!(error instanceof FileFault)) throw error;
    throw new Error(`${file}${error.line === null ? "" : `:${error.line}`}: ${error.message}`, { cause: error });
  }
}
