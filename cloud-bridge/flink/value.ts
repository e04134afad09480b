/**
 * A value of the rule language, whose type may differ from row to row, as SQL, whose types may not: one expression
 * for each type that it can have. At most one of them is not NULL; if none is, the value is null or unknown.
 */
export interface SqlValue {
  number?: string;
  text?: string;
  boolean?: string;
  /** True for null and false for unknown; absent if the value is never null. */
  isNull?: string;
  /** A list that is written out. */
  items?: SqlValue[];
  /** The ARRAY<STRING> that `split` gives. */
  pieces?: string;
}

const SCALAR_TYPES = ["number", "text", "boolean"] as const;
export type ScalarType = (typeof SCALAR_TYPES)[number];

export function typesOf(...values: SqlValue[]): ScalarType[] {
  return SCALAR_TYPES.filter((type) => values.some((value) => value[type] !== undefined));
}

/** The value where it is of that type, else NULL. */
export function as(type: ScalarType, value: SqlValue): string {
  return value[type] ?? `CAST(NULL AS ${{ number: "DOUBLE", text: "STRING", boolean: "BOOLEAN" }[type]})`;
}

export function firstOf(expressions: readonly string[]): string {
  return expressions.length === 1 ? expressions[0]! : `COALESCE(${expressions.join(", ")})`;
}

/** Neither null nor unknown. */
export function isPresent(value: SqlValue): string {
  const members = [...typesOf(value).map((type) => value[type]), ...(value.pieces ? [value.pieces] : [])];
  return value.items ? "TRUE" : `(${members.map((member) => `${member} IS NOT NULL`).join(" OR ") || "FALSE"})`;
}

/** As a stored value is read back: where it has none, it is null. */
export function orNull(value: SqlValue): SqlValue {
  return { ...value, isNull: `(NOT ${isPresent(value)})` };
}

/** Java would write 3 as 3.0, and ten million as 1.0E7. */
export function numberText(number: string): string {
  const plain = `REGEXP_REPLACE(CAST(TRY_CAST(${number} AS DECIMAL(38, 17)) AS STRING), '[.]?0*$', '')`;
  return `COALESCE(${plain}, CAST(${number} AS STRING))`;
}

export function booleanText(boolean: string): string {
  return `LOWER(CAST(${boolean} AS STRING))`;
}

/** The value as JSON text, never NULL. */
export function toJson({ number, text, boolean }: SqlValue): string {
  const forms = [number && numberText(number), text && `JSON_STRING(${text})`, boolean && booleanText(boolean)];
  return firstOf([...forms.filter((form) => form !== undefined), "'null'"]);
}

/** The scalar at a path of a JSON text, as the text of a one-element array: JSON_VALUE would forget its type. */
export function boxedAt(json: string, path: string): string {
  return `JSON_QUERY(${json}, ${path} WITH UNCONDITIONAL ARRAY WRAPPER)`;
}

export function unbox(boxed: string): SqlValue {
  return {
    number: `TRY_CAST(SUBSTRING(${boxed}, 2, CHAR_LENGTH(${boxed}) - 2) AS DOUBLE)`,
    text: `CASE WHEN SUBSTRING(${boxed}, 2, 1) = '"' THEN JSON_VALUE(${boxed}, 'lax $[0]') END`,
    boolean: `CASE ${boxed} WHEN '[true]' THEN TRUE WHEN '[false]' THEN FALSE END`,
  };
}
