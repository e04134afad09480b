import { type BinaryOperator, ExpressionError, type Path, type Tree } from "../../rules/expression/tree.ts";
import type { Scalar } from "../../rules/records.ts";
import { literal } from "./sql.ts";
import { as, booleanText, firstOf, isPresent, numberText, type SqlValue, typesOf } from "./value.ts";

/** Some operators repeat an operand, so nesting them multiplies the SQL. */
const MAX_SQL_CHARS = 200_000;

/** The SQL that gives what `compileExpression` gives. Throws an `ExpressionError`. */
export function compileToSql(tree: Tree, valueAt: (path: Path) => SqlValue): SqlValue {
  const value = translate(tree, (child) => compileToSql(child, valueAt), valueAt);
  if (JSON.stringify(value).length <= MAX_SQL_CHARS) return value;
  throw new ExpressionError("It is nested too deeply for SQL. Split it into several computed values.");
}

function translate(tree: Tree, compile: (child: Tree) => SqlValue, valueAt: (path: Path) => SqlValue): SqlValue {
  switch (tree.type) {
    case "literal":
      return constant(tree.value);
    case "path":
      return valueAt(tree.path);
    case "list":
      return { items: tree.items.map(compile) };
    case "index":
      return elementOf(compile(tree.of), as("number", compile(tree.index)));
    case "unary":
      return tree.operator === "-"
        ? { number: `(0E0 - ${as("number", compile(tree.operand))})` }
        : { boolean: `(NOT ${as("boolean", compile(tree.operand))})` };
    case "binary":
      return OPERATORS[tree.operator](compile(tree.left), compile(tree.right));
    case "choice": {
      const test = as("boolean", compile(tree.test));
      return firstWhere([
        [test, compile(tree.yes)],
        [`NOT ${test}`, compile(tree.no)],
      ]);
    }
    case "call": {
      const call = SQL_FUNCTIONS.get(tree.name);
      if (!call) throw new ExpressionError(`${tree.name}() has no SQL form.`);
      return call(...(tree.args.map(compile) as [SqlValue, ...SqlValue[]]));
    }
  }
}

function constant(value: Scalar): SqlValue {
  if (value === null) return { isNull: "TRUE" };
  if (typeof value === "string") return { text: `CAST(${literal(value)} AS STRING)` };
  return typeof value === "number"
    ? { number: `(${value.toExponential().toUpperCase()})` }
    : { boolean: value ? "TRUE" : "FALSE" };
}

/** The first value whose condition is true, else unknown. */
function firstWhere(branches: [condition: string, value: SqlValue][]): SqlValue {
  const values = branches.map(([, value]) => value);
  if (values.some((value) => value.items ?? value.pieces))
    throw new ExpressionError("A choice between lists has no SQL form.");
  const cases = (member: (value: SqlValue) => string): string =>
    branches.map(([when, value]) => `WHEN ${when} THEN ${member(value)}`).join(" ");
  const chosen: SqlValue = {};
  for (const type of typesOf(...values)) chosen[type] = `CASE ${cases((value) => as(type, value))} END`;
  if (values.some((value) => value.isNull))
    chosen.isNull = `CASE ${cases((value) => value.isNull ?? "FALSE")} ELSE FALSE END`;
  return chosen;
}

/** A negative index counts from the end. */
function elementOf({ items, pieces }: SqlValue, index: string): SqlValue {
  if (items) return firstWhere(items.map((item, i) => [`(${index} = ${i} OR ${index} = ${i - items.length})`, item]));
  if (!pieces) return {};
  const place = `CAST(${index} AS INT) + IF(${index} < 0, CARDINALITY(${pieces}), 0) + 1`;
  return { text: `CASE WHEN ${index} = FLOOR(${index}) AND ${place} > 0 THEN ${pieces}[GREATEST(${place}, 1)] END` };
}

type Operator = (left: SqlValue, right: SqlValue) => SqlValue;

function arithmetic(write: (a: string, b: string) => string): Operator {
  return (left, right) => (left.number && right.number ? { number: write(left.number, right.number) } : {});
}

/** The operator for each type that both sides can have. */
function pairs(operator: string, left: SqlValue, right: SqlValue): string[] {
  const types = typesOf(left).filter((type) => right[type] && (type !== "boolean" || operator === "="));
  return types.map((type) => `(${left[type]} ${operator} ${right[type]})`);
}

function ordering(operator: string): Operator {
  return (left, right) => {
    const tests = pairs(operator, left, right);
    return tests.length > 0 ? { boolean: firstOf(tests) } : {};
  };
}

function equals(left: SqlValue, right: SqlValue): string {
  const known = (value: SqlValue): string =>
    value.isNull ? `(${isPresent(value)} OR ${value.isNull})` : isPresent(value);
  const bothNull = left.isNull && right.isNull ? `${left.isNull} AND ${right.isNull}` : "FALSE";
  return firstOf([...pairs("=", left, right), `CASE WHEN ${known(left)} AND ${known(right)} THEN ${bothNull} END`]);
}

function isIn(sought: SqlValue, { items, pieces }: SqlValue): SqlValue {
  const unequal = equals(sought, { items: [] });
  if (items) return { boolean: `(${[unequal, ...items.map((item) => equals(sought, item))].join(" OR ")})` };
  if (!pieces) return {};
  const text = as("text", sought);
  return {
    boolean: `CASE WHEN ${text} IS NOT NULL THEN ARRAY_CONTAINS(${pieces}, ${text}) WHEN ${pieces} IS NOT NULL THEN ${unequal} END`,
  };
}

const OPERATORS: Record<BinaryOperator, Operator> = {
  "+": (left, right) => ({
    ...arithmetic((a, b) => `(${a} + ${b})`)(left, right),
    ...(left.text && right.text && { text: `CONCAT(${left.text}, ${right.text})` }),
  }),
  "-": arithmetic((a, b) => `(${a} - ${b})`),
  "*": arithmetic((a, b) => `(${a} * ${b})`),
  "/": arithmetic((a, b) => `(${a} / NULLIF(${b}, 0E0))`),
  // Flink's MOD takes no DOUBLE.
  "%": arithmetic((a, b) => `(${a} - ${b} * SIGN(${a} * ${b}) * FLOOR(ABS(${a} / NULLIF(${b}, 0E0))))`),
  "<": ordering("<"),
  "<=": ordering("<="),
  ">": ordering(">"),
  ">=": ordering(">="),
  "==": (left, right) => ({ boolean: equals(left, right) }),
  "!=": (left, right) => ({ boolean: `(NOT ${equals(left, right)})` }),
  "&&": (left, right) => ({ boolean: `(${as("boolean", left)} AND ${as("boolean", right)})` }),
  "||": (left, right) => ({ boolean: `(${as("boolean", left)} OR ${as("boolean", right)})` }),
  in: isIn,
};

type SqlFunction = (first: SqlValue, ...rest: SqlValue[]) => SqlValue;

function numbersIn(values: SqlValue[]): string[] {
  return values.flatMap((value) => (value.items ? numbersIn(value.items) : (value.number ?? [])));
}

function folding(write: (numbers: string[]) => string): SqlFunction {
  return (...values) => {
    const numbers = numbersIn(values);
    return numbers.length > 0 ? { number: write(numbers) } : {};
  };
}

function numeric(write: (number: string) => string): SqlFunction {
  return ({ number }) => (number ? { number: write(number) } : {});
}

function textual(gives: "boolean" | "pieces", write: (text: string, part: string) => string): SqlFunction {
  return ({ text }, part) => (text && part?.text ? { [gives]: write(text, part.text) } : {});
}

function round({ number }: SqlValue, places: SqlValue = constant(0)): SqlValue {
  const digits = places.number;
  if (!number || !digits) return {};
  const whole = `CAST(ROUND(TRY_CAST(${number} * POWER(1E1, ${digits}) AS DECIMAL(38, 12)), 0) AS DOUBLE)`;
  return { number: `CASE WHEN ${digits} = FLOOR(${digits}) THEN ${whole} / POWER(1E1, ${digits}) END` };
}

function convert(type: "number" | "text", forms: (string | undefined)[]): SqlValue {
  const possible = forms.filter((form) => form !== undefined);
  return possible.length > 0 ? { [type]: firstOf(possible) } : {};
}

const DECIMAL = literal("^[+-]?([0-9]+([.][0-9]*)?|[.][0-9]+)([eE][+-]?[0-9]+)?$");

export const SQL_FUNCTIONS: ReadonlyMap<string, SqlFunction> = new Map<string, SqlFunction>([
  ["abs", numeric((x) => `ABS(${x})`)],
  ["floor", numeric((x) => `FLOOR(${x})`)],
  ["sqrt", numeric((x) => `CASE WHEN ${x} >= 0 THEN SQRT(${x}) END`)],
  ["round", round],
  ["min", folding((numbers) => `ARRAY_MIN(ARRAY[${numbers.join(", ")}])`)],
  ["max", folding((numbers) => `ARRAY_MAX(ARRAY[${numbers.join(", ")}])`)],
  [
    "sum",
    folding(
      (numbers) =>
        `CASE WHEN ${firstOf(numbers)} IS NOT NULL THEN ${numbers.map((x) => `COALESCE(${x}, 0E0)`).join(" + ")} END`,
    ),
  ],
  [
    "number",
    ({ number, text, boolean }) =>
      convert("number", [
        number,
        text && `CASE WHEN REGEXP(TRIM(${text}), ${DECIMAL}) THEN TRY_CAST(TRIM(${text}) AS DOUBLE) END`,
        boolean && `CASE WHEN ${boolean} THEN 1E0 WHEN NOT ${boolean} THEN 0E0 END`,
      ]),
  ],
  [
    "text",
    ({ number, text, boolean }) =>
      convert("text", [text, number && numberText(number), boolean && booleanText(boolean)]),
  ],
  ["has", (value) => ({ boolean: isPresent(value) })],
  ["coalesce", (...values) => ({ ...firstWhere(values.map((value) => [isPresent(value), value])), isNull: undefined })],
  ["startsWith", textual("boolean", (text, part) => `STARTSWITH(${text}, ${part})`)],
  ["endsWith", textual("boolean", (text, part) => `ENDSWITH(${text}, ${part})`)],
  ["contains", textual("boolean", (text, part) => `(POSITION(${part} IN ${text}) > 0)`)],
  ["split", textual("pieces", (text, separator) => `SPLIT(${text}, ${separator})`)],
  ["lower", ({ text }) => convert("text", [text && `LOWER(${text})`])],
  [
    "length",
    ({ text, items, pieces }) =>
      items
        ? constant(items.length)
        : convert("number", [
            text && `CAST(CHAR_LENGTH(${text}) AS DOUBLE)`,
            pieces && `CAST(CARDINALITY(${pieces}) AS DOUBLE)`,
          ]),
  ],
]);
