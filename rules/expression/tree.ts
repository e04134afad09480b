import type { Scalar } from "../records.ts";

export type Path = readonly (string | number)[];

export type BinaryOperator = "+" | "-" | "*" | "/" | "%" | "<" | "<=" | ">" | ">=" | "==" | "!=" | "&&" | "||" | "in";

/** A parsed expression. It is compiled to closures for the gateway and to SQL for Flink. */
export type Tree =
  | { type: "literal"; value: Scalar }
  | { type: "path"; path: Path }
  | { type: "list"; items: Tree[] }
  | { type: "index"; of: Tree; index: Tree }
  | { type: "unary"; operator: "-" | "!"; operand: Tree }
  | { type: "binary"; operator: BinaryOperator; left: Tree; right: Tree }
  | { type: "choice"; test: Tree; yes: Tree; no: Tree }
  | { type: "call"; name: string; args: Tree[] };

/** What is known of a value before any reading arrives. */
export type ValueType = "number" | "text" | "boolean" | "list" | "any";

/** `undefined` means unknown: a field is missing, or an operation has no answer. It spreads as SQL's NULL does. */
export type Getter<Scope> = (scope: Scope) => unknown;

/** Gives names their meaning. Either method may throw an `ExpressionError`. */
export interface Binder<Scope> {
  path(path: Path): Getter<Scope>;
  /** Lets `speed > '80'` be refused when the site loads. */
  typeOf?(path: Path): ValueType;
  /** `prev(x)`; absent where there is no previous value. */
  prev?(operand: Tree): Getter<Scope>;
}

/** An expression or a template is wrong; the message is for the user. */
export class ExpressionError extends Error {}
