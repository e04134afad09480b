import { type DecimalMark, isCode, isMissing, spelledNumber } from "./numbers.ts";

export type ColumnType = "number" | "boolean" | "text";

/** As spreadsheets write them in English, German, French and Spanish. "no" is not here: it is also a language. */
const TRUE = /^(true|wahr|vrai|verdadero)$/i;
const FALSE = /^(false|falsch|faux|falso)$/i;

export function booleanOf(text: string): boolean | undefined {
  return TRUE.test(text) ? true : FALSE.test(text) ? false : undefined;
}

/** The type of a column that no schema names: that of most of its cells. One code such as 007 makes it text. */
export function inferType(cells: readonly string[]): ColumnType {
  const values = cells.filter((cell) => !isMissing(cell));
  const numbers = values.filter((cell) => spelledNumber(cell, ".") !== undefined);
  if (numbers.some(isCode)) return "text";
  if (numbers.length * 2 > values.length || values.length === 0) return "number";
  return values.filter((cell) => booleanOf(cell) !== undefined).length * 2 > values.length ? "boolean" : "text";
}

/** A cell of such a column. One that does not fit the type stays text; NaN is a number that reads two ways. */
export function inferredValue(
  text: string,
  type: ColumnType,
  mark: DecimalMark | undefined,
): string | number | boolean | undefined {
  if (type === "text") return text === "" ? undefined : text;
  if (isMissing(text)) return undefined;
  return booleanOf(text) ?? (isCode(text) ? undefined : spelledNumber(text, mark)) ?? text;
}
