import { suggestion } from "../site/suggest.ts";
import { FUNCTIONS } from "./functions.ts";
import { ExpressionError, type Path, type Tree, type ValueType } from "./tree.ts";

type PathTypes = (path: Path) => ValueType;

export const TYPE_WORDS: Record<ValueType, string> = {
  number: "a number",
  text: "text",
  boolean: "true or false",
  list: "a list",
  any: "a value",
};

/** The type of an expression's value. Throws on an unknown function and on what could never have an answer. */
export function typeOf(tree: Tree, paths: PathTypes = () => "any"): ValueType {
  switch (tree.type) {
    case "literal":
      return typeOfValue(tree.value);
    case "path":
      return paths(tree.path);
    case "list":
      for (const item of tree.items) typeOf(item, paths);
      return "list";
    case "index":
      expect(tree.of, ["list"], "[...]", paths);
      expect(tree.index, ["number", "text"], "[...]", paths);
      return "any";
    case "unary": {
      const type = tree.operator === "-" ? "number" : "boolean";
      expect(tree.operand, [type], tree.operator, paths);
      return type;
    }
    case "binary":
      return typeOfBinary(tree, paths);
    case "choice": {
      expect(tree.test, ["boolean"], "?", paths);
      const yes = typeOf(tree.yes, paths);
      return yes === typeOf(tree.no, paths) ? yes : "any";
    }
    case "call":
      return typeOfCall(tree, paths);
  }
}

export function typeOfValue(value: unknown): ValueType {
  if (typeof value === "string") return "text";
  if (typeof value === "number") return "number";
  return typeof value === "boolean" ? "boolean" : "any";
}

function typeOfBinary({ operator, left, right }: Tree & { type: "binary" }, paths: PathTypes): ValueType {
  const both = (allowed: ValueType[]): ValueType =>
    agree(operator, [left, expect(left, allowed, operator, paths)], [right, expect(right, allowed, operator, paths)]);
  switch (operator) {
    case "&&":
    case "||":
      both(["boolean"]);
      return "boolean";
    case "==":
    case "!=":
      both(["number", "text", "boolean"]);
      return "boolean";
    case "<":
    case "<=":
    case ">":
    case ">=":
      if (left.type === "binary" && /^[<>]/.test(left.operator)) {
        throw new ExpressionError("Comparisons do not chain. Write them as in 1 < x && x < 5.");
      }
      both(["number", "text"]);
      return "boolean";
    case "in": {
      const sought = expect(left, ["number", "text", "boolean"], operator, paths);
      if (right.type !== "list") expect(right, ["list"], operator, paths);
      else for (const item of right.items) agree(operator, [left, sought], [item, typeOf(item, paths)]);
      return "boolean";
    }
    case "+":
      return both(["number", "text"]);
    default:
      both(["number"]);
      return "number";
  }
}

function typeOfCall({ name, args }: Tree & { type: "call" }, paths: PathTypes): ValueType {
  const builtin = FUNCTIONS.get(name);
  if (!builtin) throw new ExpressionError(`There is no function "${name}".${suggestion(name, FUNCTIONS.keys())}`);
  const [least, most] = builtin.arity;
  if (args.length < least || args.length > most) {
    const count = least === most ? least : most === Infinity ? `at least ${least}` : `${least} or ${most}`;
    const noun = least === 1 && most !== 2 ? "argument" : "arguments";
    throw new ExpressionError(`${name}() takes ${count} ${noun}, not ${args.length}.`);
  }
  const types = args.map((arg, i) => expect(arg, builtin.takes[i] ?? builtin.takes.at(-1)!, `${name}()`, paths));
  return name === "prev" ? types[0]! : builtin.gives;
}

function expect(tree: Tree, allowed: readonly ValueType[], user: string, paths: PathTypes): ValueType {
  const type = typeOf(tree, paths);
  if (type === "any" || allowed.includes(type) || allowed.includes("any")) return type;
  const wanted = allowed.map((each) => TYPE_WORDS[each]).join(" or ");
  const hint = allowed.join() === "boolean" ? " Compare it with something, or ask has(...)." : "";
  throw new ExpressionError(`"${user}" needs ${wanted}, but ${label(tree)} is ${TYPE_WORDS[type]}.${hint}`);
}

function agree(operator: string, [a, aType]: [Tree, ValueType], [b, bType]: [Tree, ValueType]): ValueType {
  if (aType === "any" || aType === bType) return bType;
  if (bType === "any") return aType;
  throw new ExpressionError(
    `"${operator}" needs the same type on both sides, but ${label(a)} is ${TYPE_WORDS[aType]} and ${label(b)} is ${TYPE_WORDS[bType]}.`,
  );
}

function label(tree: Tree): string {
  if (tree.type === "path") return tree.path.join(".");
  if (tree.type === "literal") return typeof tree.value === "string" ? `'${tree.value}'` : String(tree.value);
  if (tree.type === "call") return `${tree.name}(...)`;
  return "operator" in tree ? `the result of "${tree.operator}"` : "its operand";
}
