export type DecimalMark = "." | ",";

const PLAIN = /^-?(0|[1-9]\d{0,14})(\.\d+)?$/;
const SPELLED = {
  ".": /^[-+]?(?=\.?\d)(\d*|[1-9]\d{0,2}([, '’]\d{3})+)(\.\d*)?(e[-+]?\d+)?$/i,
  ",": /^[-+]?(?=,?\d)(\d*|[1-9]\d{0,2}([. '’]\d{3})+)(,\d*)?(e[-+]?\d+)?$/i,
};
const ACCOUNTING_MINUS = /^\((.*)\)$|^(.*\d)-$/;
/** Leading zeros, a phone number's plus or spaces, more digits than a number holds, or a code such as 12E4. */
const CODE = /^(\+|-?0\d|\d{16})|\d \d|^\d+e\d+$/i;
const MISSING = /^(|-+|–|—|#?n\/?a|nan|null|none|nil|\\n)$/i;

/** The number in a text of no declared type, as a program writes it. Codes such as 007 stay text. */
export function plainNumber(text: string): number | undefined {
  return PLAIN.test(text) ? Number(text) : undefined;
}

/** Whether a cell says that it has no value. */
export function isMissing(text: string): boolean {
  return MISSING.test(text);
}

/** Whether a cell is an identifier, which would lose something as a number. */
export function isCode(text: string): boolean {
  return CODE.test(text);
}

function readWith(mark: DecimalMark, written: string): number | undefined {
  const text = written.normalize("NFKC").replace("−", "-").replace(ACCOUNTING_MINUS, "-$1$2");
  if (!SPELLED[mark].test(text)) return undefined;
  const value = Number(text.replace(mark === "." ? /[, '’]/g : /[. '’]/g, "").replace(",", "."));
  return Number.isFinite(value) ? value : undefined;
}

/**
 * A number as people and spreadsheets write it. `mark` decides only what could be read both ways, such as 1,234;
 * without it that is NaN. Undefined for what is no number.
 */
export function spelledNumber(text: string, mark: DecimalMark | undefined): number | undefined {
  const withPoint = readWith(".", text);
  const withComma = readWith(",", text);
  if (withPoint === undefined || withComma === undefined || withPoint === withComma) return withPoint ?? withComma;
  return mark === undefined ? Number.NaN : mark === "." ? withPoint : withComma;
}

/** The decimal mark that these cells prove, if they agree on one. */
export function provenMark(cells: Iterable<string>): DecimalMark | undefined {
  const proven = new Set<DecimalMark>();
  for (const cell of cells) {
    if (!/[.,]/.test(cell)) continue;
    const withPoint = readWith(".", cell) !== undefined;
    if (withPoint !== (readWith(",", cell) !== undefined)) proven.add(withPoint ? "." : ",");
  }
  return proven.size === 1 ? [...proven][0] : undefined;
}

/**
 * A column's decimal mark: by its own cells, else by its file's. With no proof a point is decimal, except among
 * semicolons, which spreadsheets write where the comma is.
 */
export function columnMark(
  cells: readonly string[],
  fileMark: DecimalMark | undefined,
  separator: string,
): DecimalMark | undefined {
  const proven = provenMark(cells) ?? fileMark;
  if (proven !== undefined || separator === ";") return proven;
  return cells.some((cell) => cell.includes(",") && spelledNumber(cell, ",") !== undefined) ? undefined : ".";
}
