import type { Problem } from "../site/site.ts";
import { type ColumnType, inferredValue, inferType } from "./column-type.ts";
import type { DeviceSheet } from "./device-sheet.ts";
import { columnMark, type DecimalMark, provenMark } from "./numbers.ts";

export interface AttributeColumn {
  name: string;
  column: number;
  type: ColumnType;
  mark: DecimalMark | undefined;
}

export function isAttribute(name: string): boolean {
  return name !== "" && name !== "device" && name !== "from";
}

export function distinctCells({ rows }: DeviceSheet, column: number): string[] {
  return [...new Set(rows.map(({ cells }) => cells[column] ?? ""))];
}

/** Settles each attribute's type and decimal mark from all its cells. */
export function attributesOf(sheet: DeviceSheet): { columns: AttributeColumn[]; fileMark: DecimalMark | undefined } {
  const attributes = sheet.names.flatMap((name, column) =>
    isAttribute(name) ? [{ name, column, cells: distinctCells(sheet, column) }] : [],
  );
  const fileMark = provenMark(attributes.flatMap(({ cells }) => cells));
  const columns = attributes.map(({ name, column, cells }) => {
    return { name, column, type: inferType(cells), mark: columnMark(cells, fileMark, sheet.layout.separator) };
  });
  return { columns, fileMark };
}

/** The first cell of each column that a rule would probably pass over: a word among numbers, or `North` among `north`. */
export function oddCells({ rows }: DeviceSheet, columns: readonly AttributeColumn[]): Problem[] {
  return columns.flatMap(({ name, column, type, mark }) => {
    const spellings = new Map<string, string>();
    function oddityOf(cell: string): string | undefined {
      if (typeof inferredValue(cell, type, mark) !== "string") return undefined;
      if (type !== "text") return `is text, where the other rows have a ${type}`;
      const key = cell.normalize("NFKC").toLowerCase().replace(/\.$/, "");
      const first = spellings.get(key) ?? cell;
      spellings.set(key, first);
      return first === cell ? undefined : `is spelt "${first}" further up, and rules tell the two apart`;
    }
    for (const { cells, line } of rows) {
      const oddity = oddityOf(cells[column] ?? "");
      if (oddity !== undefined)
        return [{ code: "odd-attribute", file: "devices.csv", line, message: `${name} "${cells[column]}" ${oddity}` }];
    }
    return [];
  });
}
