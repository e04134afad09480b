import { type Command, Option } from "commander";
import type { FileNotes, FileOptions } from "../gateway/files/options.ts";
import { FORMATS } from "../gateway/files/print.ts";
import { suggestion } from "../rules/site/suggest.ts";
import { withoutControls } from "../rules/tables/write.ts";
import { DATE_ORDERS, type DateOrder } from "../rules/time/spelling.ts";
import { type Zone, zoneOf } from "../rules/time/zone.ts";
import { UsageError } from "../rules/usage-error.ts";

export interface FileFlags {
  kind: string;
  map?: string[];
  ignore?: string[];
  device?: string;
  zone?: string;
  dateOrder?: DateOrder;
  decimal?: "point" | "comma";
}

export interface FileReport extends FileNotes {
  readonly badRows: number;
  /** Call before printing anything else. */
  finish(): void;
}

const SHOWN_BAD_ROWS = 10;
const TERMINAL_PROGRESS_MS = 500;
const LOG_PROGRESS_MS = 5000;
const CLEAR_LINE = "\r\x1b[K";

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** The flags of a command that reads recorded files. */
export function addFileOptions(command: Command): Command {
  return command
    .option("--kind <kind>", "the kind of the readings", "truck")
    .option("--map <field=column,...>", "columns whose names are unusual, as in ts=DATE+TIME,speed=gps_speed", collect)
    .option("--ignore <column,...>", "columns to leave out", collect)
    .option("--device <id>", "the device, for files without a column for it (default: the file's name)")
    .option("--zone <zone>", "the time zone of times that name no offset, such as Asia/Shanghai")
    .addOption(
      new Option("--date-order <order>", "how to read 01/02/2026, if no date in a file tells").choices(DATE_ORDERS),
    )
    .addOption(
      new Option("--decimal <mark>", "how to read 1,234, if no number in a file tells").choices(["point", "comma"]),
    );
}

export function formatOption(): Option {
  return new Option("--format <format>", "how to print")
    .choices(FORMATS)
    .default(process.stdout.isTTY ? "table" : "jsonl", "table on a terminal, else jsonl");
}

export function fileOptionsOf(flags: FileFlags, site: { kinds: FileOptions["kinds"]; zone: string }): FileOptions {
  const { kind, device, dateOrder } = flags;
  if (!site.kinds.has(kind))
    throw new UsageError(`--kind ${kind} is not a known kind.${suggestion(kind, site.kinds.keys())}`);
  return {
    kind,
    kinds: site.kinds,
    map: mapOf(flags.map ?? []),
    ignore: (flags.ignore ?? [])
      .flatMap((list) => list.split(","))
      .map((name) => name.trim())
      .filter(Boolean),
    device,
    zone: zoneFlag(flags.zone ?? site.zone),
    dateOrder,
    decimal: flags.decimal && (flags.decimal === "comma" ? "," : "."),
  };
}

function zoneFlag(name: string): Zone {
  try {
    return zoneOf(name);
  } catch (error) {
    throw new UsageError(`--zone ${(error as Error).message}`);
  }
}

function mapOf(lists: readonly string[]): Map<string, string> {
  const map = new Map<string, string>();
  // A comma starts a new pair only before a name and "=", so that a column may be called "Speed, km/h".
  for (const pair of lists.flatMap((list) => list.replace(/,\s*$/, "").split(/,(?=[^,=]*=)/))) {
    const [, field, column] = /^\s*([^=\s][^=]*?)\s*=\s*(\S.*?)\s*$/.exec(pair) ?? [];
    if (field === undefined || column === undefined)
      throw new UsageError(`--map takes FIELD=COLUMN pairs, such as speed=gps_speed, and not "${pair}"`);
    if (map.has(field)) throw new UsageError(`--map gives ${field} twice`);
    map.set(field, column);
  }
  return map;
}

/** Tells the user of mappings, bad rows and progress. Files with the same mapping show it once. */
export function fileReport(out: { write(text: string): unknown; isTTY?: boolean } = process.stderr): FileReport {
  const mappings = new Set<string>();
  const progressMs = out.isTTY ? TERMINAL_PROGRESS_MS : LOG_PROGRESS_MS;
  let progressAt = performance.now() + progressMs;
  let toClear = "";
  let badRows = 0;
  function write(text: string): void {
    if (toClear + text !== "") out.write(toClear + text);
    toClear = "";
  }
  const say = (line: string): void => write(`${withoutControls(line).replaceAll("\n", " ")}\n`);
  return {
    get badRows() {
      return badRows;
    },
    mapping(file, mapping) {
      if (!mappings.has(mapping)) say(`${file}: ${mapping}`);
      mappings.add(mapping);
    },
    warning: (file, message) => say(`${file}: warning: ${message}`),
    badRow({ file, line, cause }) {
      if (++badRows <= SHOWN_BAD_ROWS) say(`${file}:${line}: rejected: ${cause}`);
    },
    progress(share, pass) {
      if (performance.now() < progressAt) return;
      progressAt = performance.now() + progressMs;
      write(`${pass === 1 ? "Reading" : "Reading again"}: ${Math.floor(share * 100)}%${out.isTTY ? "" : "\n"}`);
      if (out.isTTY) toClear = CLEAR_LINE;
    },
    finish() {
      progressAt = Number.POSITIVE_INFINITY;
      write(badRows > SHOWN_BAD_ROWS ? `${badRows - SHOWN_BAD_ROWS} more rows were rejected.\n` : "");
    },
  };
}
