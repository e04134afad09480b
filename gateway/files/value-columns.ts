import { inferType } from "../../rules/tables/column-type.ts";
import { nameKey } from "../../rules/tables/names.ts";
import { columnMark, type DecimalMark, provenMark } from "../../rules/tables/numbers.ts";
import { type CellReader, inferredReader, numberReader, readDriver, switchReader } from "./cells.ts";
import type { FileOptions } from "./options.ts";
import { filled, findColumn, onlyColumn, type Sample, type SampledColumn } from "./sample.ts";
import { type Convert, doubtOf, unitIn } from "./vocabulary.ts";

/** How one column becomes one field. */
export interface ValueColumn {
  index: number;
  /** The column's name in the file. */
  name: string;
  field: string;
  /** Whether the field's type is known; otherwise JSON's own type stands, and a cell's is inferred. */
  isTyped: boolean;
  /** For a column of numbers, the character code of its decimal mark: 0 if that is unknown. Else -1. */
  markCode: number;
  unit: string | undefined;
  convert: Convert | undefined;
  read: CellReader;
}

/** What a reading holds elsewhere, and what would not stay a plain field. */
const NOT_FIELDS = new Set(["", "ts", "device", "kind", "__proto__"]);
/** Three decimals in these are never thousands. */
const COORDINATES = ["lat", "lon"];

/**
 * Gives the fields of a kind their columns, and keeps every other column under its own name. With `verbatim`, as in
 * an export, names are taken as they are.
 */
export function planValues(sample: Sample, kind: string, options: FileOptions, verbatim: boolean): ValueColumn[] {
  const chosen = chooseColumns(sample, options.kinds.get(kind)!.fields, options, verbatim);
  const fileMark = provenMark(sample.columns.flatMap(({ cells }) => cells)) ?? coordinateMark(chosen);
  return [...chosen].map(([field, column]) => {
    const cells = filled(column);
    const declared = options.kinds.get(kind)!.types.get(field);
    const mark = options.decimal ?? columnMark(cells, fileMark, sample.separator);
    const type = declared === "number" || declared === "boolean" || declared === "text" ? declared : inferType(cells);
    const unit = type === "number" && !verbatim ? unitIn(field, column.heading) : undefined;
    const plan = {
      index: column.index,
      name: column.name,
      field,
      isTyped: type === declared,
      unit: unit?.name,
      convert: unit?.convert,
    };
    const markCode = type === "number" ? (mark?.charCodeAt(0) ?? 0) : -1;
    if (field === "driver") return { ...plan, markCode: -1, read: readDriver };
    if (declared === "boolean") return { ...plan, markCode, read: switchReader(column.name) };
    if (declared === "number" || unit !== undefined)
      return { ...plan, markCode, read: numberReader(field, column.name, mark, unit?.convert) };
    // A column that nothing is known to use is not worth stopping for.
    const isUsed = options.wanted?.has(field) || options.map.has(field);
    const isJson = declared === "list" || (verbatim && declared === undefined);
    const isOpaque = mark === undefined && !isUsed && cells.some((cell) => /[.,]/.test(cell));
    if (isOpaque) return { ...plan, markCode: -1, read: inferredReader(column.name, "text", mark, isJson) };
    return { ...plan, markCode, read: inferredReader(column.name, type, mark ?? (isUsed ? undefined : "."), isJson) };
  });
}

/** The columns whose names mean a field most surely. */
export function candidatesFor(field: string, columns: readonly SampledColumn[], hasUnits: boolean): SampledColumn[] {
  const doubts = columns.map(({ name, heading }) => doubtOf(field, hasUnits ? heading : name));
  const least = doubts.reduce((a, b) => Math.min(a, b), Infinity);
  return columns.filter((_, at) => least < Infinity && doubts[at] === least);
}

function chooseColumns(
  sample: Sample,
  fields: readonly string[],
  options: FileOptions,
  verbatim: boolean,
): Map<string, SampledColumn> {
  const chosen = new Map<string, SampledColumn>();
  for (const [field, typed] of options.map) {
    const column = NOT_FIELDS.has(field) ? undefined : findColumn(sample.columns, typed);
    if (column !== undefined) chosen.set(field, column);
  }
  const taken = new Set(chosen.values());
  const open = verbatim ? [] : fields.filter((field) => !options.map.has(field));
  for (const field of open) {
    const free = sample.columns.filter(
      (column) => !taken.has(column) && (column.name === field || !fields.includes(column.name)),
    );
    const column = onlyColumn(
      sample.file,
      field,
      candidatesFor(field, free, field !== "driver" && field !== "ignition"),
    );
    if (column === undefined) continue;
    chosen.set(field, column);
    taken.add(column);
  }
  const wanted = new Map([...(verbatim ? [] : (options.wanted ?? []))].map((name) => [nameKey(name), name]));
  for (const column of sample.columns) {
    const asWanted = options.wanted?.has(column.name) ? column.name : wanted.get(nameKey(column.name));
    const field = asWanted ?? column.name;
    if (NOT_FIELDS.has(field) || options.map.has(field) || (taken.has(column) && asWanted === undefined)) continue;
    // A field's name over a unit that is not one of its own, such as fuel in percent.
    if (open.includes(field)) {
      if (!chosen.has(field)) chosen.set(column.heading, column);
    } else if (!chosen.has(field)) chosen.set(field, column);
  }
  return chosen;
}

function coordinateMark(chosen: ReadonlyMap<string, SampledColumn>): DecimalMark | undefined {
  const cells = COORDINATES.flatMap((field) => chosen.get(field)?.cells ?? []);
  return /[.,]/.exec(cells.join(""))?.[0] as DecimalMark | undefined;
}
