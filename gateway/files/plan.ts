import { nearest } from "../../rules/site/suggest.ts";
import { deviceColumns, isDeviceName, nameKey, roundedId } from "../../rules/tables/names.ts";
import { zoneOf } from "../../rules/time/zone.ts";
import type { FileNotes, FileOptions } from "./options.ts";
import {
  filled,
  findColumn,
  mapFlag,
  mappedColumn,
  onlyColumn,
  refusal,
  type Sample,
  type SampledColumn,
  shown,
} from "./sample.ts";
import { isSpelledDate, isTimeName, planTime, type TimePlan, timeName } from "./time-columns.ts";
import { candidatesFor, planValues, type ValueColumn } from "./value-columns.ts";
import { doubtOf } from "./vocabulary.ts";

/** How the rows of one file become readings. */
export interface Plan {
  /** The indexes of the columns; undefined where the whole file has one kind or one device. */
  kindColumn: number | undefined;
  deviceColumn: number | undefined;
  /** The date, and the time of day if that is apart. */
  timeColumns: readonly number[];
  kind: string;
  device: string;
  zone: FileOptions["zone"];
  style: TimePlan["style"];
  /** By kind. */
  values: ReadonlyMap<string, readonly ValueColumn[]>;
  /** For a JSON key that first appears after the sample. */
  planLate(kind: string, column: SampledColumn): ValueColumn[];
}

/** Whether a cell could be the name of a column that matters, which is how the header row is found. */
export function knownNames({ kinds, map, wanted }: FileOptions): (name: string) => boolean {
  const fields = [...kinds.values()].flatMap(({ fields }) => fields);
  const typed = [...map.values()].flatMap((column) => [column, ...column.split("+")]);
  const keys = new Set([...typed, ...(wanted ?? [])].map(nameKey));
  // One or two letters are too often a unit or a value, unless they are a field's own name.
  const means = (field: string, name: string): boolean => doubtOf(field, name) <= (name.length > 3 ? 2 : 0);
  return (name) =>
    !/^[-\d]+[-.,:/\d ]*$/.test(name) &&
    (keys.has(nameKey(name)) || isTimeName(name) || isDeviceName(name) || fields.some((field) => means(field, name)));
}

/** Chooses a file's mapping and reports it. Throws a `UsageError` for what only the user can settle. */
export async function planFile(whole: Sample, options: FileOptions, notes: FileNotes): Promise<Plan> {
  const sample = withoutIgnored(whole, options, notes);
  const { file, columns } = sample;
  if (columns.some(({ name }) => isSpelledDate(name))) {
    throw refusal(file, "it has no header row; add a first line that names the columns, such as ts,device,speed");
  }
  for (const [field, typed] of options.map) if (field !== "ts") mappedColumn(sample, field, typed);
  const time = await planTime(sample, options);
  const kindColumn = chooseKind(sample, options);
  const deviceColumn = chooseDevice(sample, options);
  const isExport = kindColumn?.name === "kind" && deviceColumn?.name === "device" && timeName(time.columns) === "ts";
  const isValue = (column: SampledColumn): boolean => !(isExport && column.name === "flags");
  const mapped = [...options.map].flatMap(([field, typed]) =>
    ["ts", "device", "kind"].includes(field) ? [] : [findColumn(columns, typed)],
  );
  const identity = [kindColumn, deviceColumn, ...time.columns].filter((column) => !mapped.includes(column));
  const rest = { ...sample, columns: columns.filter((column) => !identity.includes(column) && isValue(column)) };
  const kinds = kindColumn === undefined ? [options.kind] : [...options.kinds.keys()];
  const values = new Map(kinds.map((kind) => [kind, planValues(rest, kind, options, isExport)]));
  const zone = time.isUtc ? zoneOf("UTC") : options.zone;
  const device = options.device ?? sample.stem;

  const identities = [
    `ts=${timeName(time.columns)} (${zone.name}${time.style.order ? `, ${time.style.order}` : ""})`,
    deviceColumn === undefined ? `device ${shown(device)}` : `device=${deviceColumn.name}`,
    kindColumn === undefined ? `kind ${options.kind}` : `kind=${kindColumn.name}`,
  ];
  const first = kindColumn === undefined ? options.kind : filled(kindColumn).find((kind) => values.has(kind));
  notes.mapping(file, [...identities, ...(values.get(first ?? "") ?? []).map(describe)].join(", "));
  const doubts = [
    sharedTimes(columns, time, deviceColumn),
    kindColumn ? undefined : otherKind(rest, values.get(options.kind)!, options),
  ];
  if (options.device !== undefined && deviceColumn !== undefined) {
    doubts.push(
      `column ${shown(deviceColumn.name)} names the devices, so --device is not used; --ignore that column to use it`,
    );
  }
  for (const doubt of [...doubts, ...misspeltFields(options)]) if (doubt !== undefined) notes.warning(file, doubt);

  return {
    kindColumn: kindColumn?.index,
    deviceColumn: deviceColumn?.index,
    timeColumns: time.columns.map(({ index }) => index),
    kind: options.kind,
    device,
    zone,
    style: time.style,
    values,
    planLate: latePlanner({ ...sample, columns: [] }, options, isExport),
  };
}

/** Apart from `planFile`, so that the plans of a thousand files do not keep their samples alive. */
function latePlanner(empty: Sample, options: FileOptions, isExport: boolean): Plan["planLate"] {
  return (kind, column) => {
    const isLeftOut =
      (isExport && column.name === "flags") || options.ignore.some((typed) => findColumn([column], typed));
    return isLeftOut ? [] : planValues({ ...empty, columns: [column] }, kind, options, isExport);
  };
}

function withoutIgnored(sample: Sample, { ignore }: FileOptions, notes: FileNotes): Sample {
  const ignored = ignore.map((typed) => {
    const column = findColumn(sample.columns, typed);
    if (column === undefined) notes.warning(sample.file, `--ignore ${typed} names no column of this file`);
    return column;
  });
  return { ...sample, columns: sample.columns.filter((column) => !ignored.includes(column)) };
}

function chooseKind(sample: Sample, { map, kinds }: FileOptions): SampledColumn | undefined {
  const typed = map.get("kind");
  if (typed !== undefined) return mappedColumn(sample, "kind", typed);
  const column = findColumn(sample.columns, "kind");
  return column?.cells.some((cell) => kinds.has(cell)) ? column : undefined;
}

function chooseDevice(sample: Sample, { map, device }: FileOptions): SampledColumn | undefined {
  const { file, columns } = sample;
  const typed = map.get("device");
  const named = deviceColumns(columns.map(({ name }) => name)).map((at) => columns[at]!);
  const column = typed === undefined ? onlyColumn(file, "device", named) : mappedColumn(sample, "device", typed);
  const rounded = column?.cells.map(roundedId).find(Boolean);
  if (rounded !== undefined) throw refusal(file, `${rounded}, or name another column with --map device=COLUMN`);
  if (column !== undefined) return typed !== undefined || filled(column).length > 0 ? column : undefined;
  // An id that repeats is no row number; taking the file for one device would mix up several.
  const id = findColumn(columns, "id");
  const ids = id === undefined ? [] : filled(id);
  const distinct = new Set(ids).size;
  if (id === undefined || device !== undefined || distinct < 2 || distinct * 2 > ids.length) return undefined;
  throw refusal(
    file,
    `column ${shown(id.name)} may name the devices; say so with ${mapFlag("device", id.name)}, or give the one device with --device`,
  );
}

function describe({ field, name, unit, convert }: ValueColumn): string {
  return `${field === name ? field : `${field}=${name}`}${convert === undefined ? "" : ` (from ${unit})`}`;
}

function sharedTimes(
  columns: readonly SampledColumn[],
  time: TimePlan,
  device: SampledColumn | undefined,
): string | undefined {
  const identity = [...time.columns, ...(device === undefined ? [] : [device])];
  const distinct = (among: readonly SampledColumn[]): number =>
    new Set(time.columns[0].cells.map((_, row) => among.map(({ cells }) => cells[row]).join("\n"))).size;
  if (distinct(identity) * 2 > distinct(columns)) return undefined;
  const cause =
    device === undefined
      ? "If the file holds several devices, name their column with --map device=COLUMN"
      : "The times may have been rounded";
  return `most rows share their time with another, so their order is lost. ${cause}`;
}

function otherKind(
  { columns }: Sample,
  values: readonly ValueColumn[],
  { kind, kinds }: FileOptions,
): string | undefined {
  const own = kinds.get(kind)!.fields;
  if (own.length === 0 || values.some(({ field }) => own.includes(field))) return undefined;
  const other = [...kinds].find(([, { fields }]) =>
    fields.some((field) => candidatesFor(field, columns, true).length > 0),
  );
  const advice =
    other === undefined ? `name them with --map, as in --map ${own[0]}=COLUMN` : `they look like --kind ${other[0]}`;
  return `none of its columns is a field of a ${kind}; ${advice}`;
}

function misspeltFields({ map, kind, kinds, wanted }: FileOptions): string[] {
  const known = ["ts", "device", "kind", ...kinds.get(kind)!.fields];
  return [...map.keys()].flatMap((field) => {
    const meant = known.includes(field) || wanted?.has(field) ? undefined : nearest(field, known);
    return meant === undefined
      ? []
      : [`--map names "${field}", which is no field of a ${kind}. Did you mean "${meant}"?`];
  });
}
