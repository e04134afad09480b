import type { ValueType } from "./tree.ts";

export interface Builtin {
  /** The least and the most arguments. */
  arity: readonly [number, number];
  /** The types that each argument may have; the last entry covers the rest. */
  takes: readonly (readonly ValueType[])[];
  gives: ValueType;
  /** A function of any number of arguments gets them as one list. Wrong types give `undefined`. */
  run(first: unknown, second: unknown): unknown;
}

const DECIMAL = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;

export function finite(value: number): number | undefined {
  return Number.isFinite(value) ? value : undefined;
}

export function toNumber(value: unknown): number | undefined {
  if (typeof value === "number") return value;
  if (typeof value === "boolean") return Number(value);
  return typeof value === "string" && DECIMAL.test(value.trim()) ? finite(Number(value)) : undefined;
}

/** Halves go away from zero, by the digits as written (1.005 gives 1.01), as they do in SQL. */
function round(value: unknown, digits: unknown): number | undefined {
  if (typeof value !== "number" || typeof digits !== "number" || !Number.isInteger(digits)) return undefined;
  const scale = 10 ** Math.abs(digits);
  const scaled = digits < 0 ? Math.abs(value) / scale : Math.abs(value) * scale;
  const nearHalf = Math.abs((scaled % 1) - 0.5) < 1e-6;
  const whole = Math.round(nearHalf ? Number(scaled.toPrecision(15)) : scaled) * Math.sign(value) + 0;
  return finite(digits < 0 ? whole * scale : whole / scale);
}

function numeric(run: (value: number) => number): Builtin {
  return {
    arity: [1, 1],
    takes: [["number"]],
    gives: "number",
    run: (value) => (typeof value === "number" ? finite(run(value)) : undefined),
  };
}

function textual(gives: ValueType, run: (text: string, part: string) => unknown): Builtin {
  return {
    arity: [2, 2],
    takes: [["text"]],
    gives,
    run: (text, part) => (typeof text === "string" && typeof part === "string" ? run(text, part) : undefined),
  };
}

/** Passes over what is not a number, so that `min(va, vb, vc)` serves a single-phase meter too. */
function folding(step: (total: number, value: number) => number): Builtin {
  const fold = (values: unknown): number | undefined => {
    if (!Array.isArray(values)) return typeof values === "number" ? values : undefined;
    let total: number | undefined;
    for (const item of values) {
      const value = fold(item);
      if (value !== undefined) total = total === undefined ? value : step(total, value);
    }
    return total === undefined ? undefined : finite(total);
  };
  return { arity: [1, Infinity], takes: [["number", "list"]], gives: "number", run: fold };
}

function unary(takes: ValueType[], gives: ValueType, run: (value: unknown) => unknown): Builtin {
  return { arity: [1, 1], takes: [takes], gives, run };
}

export const FUNCTIONS: ReadonlyMap<string, Builtin> = new Map<string, Builtin>([
  ["abs", numeric(Math.abs)],
  ["floor", numeric(Math.floor)],
  ["sqrt", numeric(Math.sqrt)],
  ["round", { arity: [1, 2], takes: [["number"]], gives: "number", run: round }],
  ["min", folding(Math.min)],
  ["max", folding(Math.max)],
  ["sum", folding((total, value) => total + value)],
  ["number", unary(["any"], "number", toNumber)],
  [
    "text",
    unary(["any"], "text", (value) =>
      typeof value === "string" || typeof value === "number" || typeof value === "boolean" ? String(value) : undefined,
    ),
  ],
  ["has", unary(["any"], "boolean", (value) => value != null)],
  [
    "coalesce",
    {
      arity: [2, Infinity],
      takes: [["any"]],
      gives: "any",
      run: (values) => (values as unknown[]).find((value) => value != null),
    },
  ],
  // Its binder gives `prev` its meaning; this entry is for the checker.
  ["prev", unary(["any"], "any", () => undefined)],
  ["startsWith", textual("boolean", (text, part) => text.startsWith(part))],
  ["endsWith", textual("boolean", (text, part) => text.endsWith(part))],
  ["contains", textual("boolean", (text, part) => text.includes(part))],
  ["split", textual("list", (text, separator) => text.split(separator))],
  ["lower", unary(["text"], "text", (value) => (typeof value === "string" ? value.toLowerCase() : undefined))],
  [
    "length",
    unary(["text", "list"], "number", (value) =>
      typeof value === "string" || Array.isArray(value) ? value.length : undefined,
    ),
  ],
]);
