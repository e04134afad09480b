import { Rows } from "./rows.ts";

export interface TableRow {
  line: number;
  cells: string[];
}

/** Where the table is in a file, and how it is separated. */
export interface Layout {
  separator: string;
  header: TableRow;
  /** The byte after the header row. */
  bodyOffset: number;
}

const SEPARATORS = [",", ";", "\t", "|"];
const DEEPEST_HEADER_LINE = 60;
const SEARCHED_BYTES = 256 * 1024;
/** One known name outweighs any number of other words. */
const KNOWN_NAME_SCORE = 100_000;
const STARTS_AS_NUMBER = /^[-+]?\d/;

/**
 * Takes as the header the row, under any separator, with the most known column names and then the most words. So
 * titles, export details and a `sep=` line above it are passed over. Undefined if there is no text at all.
 */
export function findLayout(bytes: Buffer, isKnown: (name: string) => boolean): Layout | undefined {
  const head = bytes.subarray(0, SEARCHED_BYTES);
  let best: Layout | undefined;
  let bestScore = 0;
  for (const separator of SEPARATORS) {
    const rows = new Rows(separator).feed(head, head.length < SEARCHED_BYTES);
    while (rows.next() && rows.line <= DEEPEST_HEADER_LINE) {
      const cells = rows.cells();
      const score = cells.reduce((sum, cell) => sum + scoreOf(cell, isKnown), 0);
      if (score <= bestScore) continue;
      best = { separator, header: { line: rows.line, cells }, bodyOffset: rows.offset };
      bestScore = score;
    }
  }
  return best;
}

function scoreOf(cell: string, isKnown: (name: string) => boolean): number {
  if (cell === "") return 0;
  if (isKnown(cell)) return KNOWN_NAME_SCORE;
  return STARTS_AS_NUMBER.test(cell) ? 0.001 : 1;
}

/** A cursor for the rows under the header, to be fed from `bodyOffset` on. */
export function bodyRows({ separator, header }: Layout): Rows {
  return new Rows(separator, header.line + header.cells.join("").split("\n").length);
}

/** Whether a row holds no data: it is empty, a comment, a code fence, a totals row or the header again. */
export function isFiller(cells: readonly string[], header: readonly string[]): boolean {
  const first = cells.find((cell) => cell !== "");
  if (first === undefined || /^(# |```|((grand |sub)?totals?|合计|总计):?$)/i.test(first)) return true;
  return cells.every((cell, column) => cell === (header[column] ?? ""));
}

export function tooManyCells(cells: number, columns: number): string {
  return `this row has ${cells} cells and the header ${columns}; a value that holds the separator needs quotes`;
}
