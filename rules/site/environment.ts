import type { Path } from "../expression/tree.ts";
import type { JsonSchema } from "./site.ts";
import { schemaFaults } from "./validate.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

export interface Expansion {
  value: unknown;
  /** The variables that are named but not set. */
  unset: { path: Path; name: string }[];
  /** Puts `${NAME}` back wherever a message about `path` quotes what the environment gave there. */
  redact(path: Path, message: string): string;
}

const VARIABLE = /\$(\$?)\{([A-Za-z_]\w*)\}/g;

/** Replaces `${NAME}` in the texts of a value; `$${NAME}` stands for itself. Where `schema` wants no text, "8883" is 8883. */
export function expand(written: unknown, env: Environment, schema: JsonSchema): Expansion {
  const unset: Expansion["unset"] = [];
  const taken = new Map<string, { path: Path; name: string; text: string }>();
  const expandText = (text: string, path: Path): string =>
    text.replace(VARIABLE, (all, escaped: string, name: string) => {
      if (escaped) return all.slice(1);
      const given = Object.hasOwn(env, name) ? env[name] : undefined;
      if (given === undefined) unset.push({ path, name });
      else taken.set(JSON.stringify([path, name]), { path, name, text: given });
      return given ?? all;
    });
  const asText = mapTexts(written, [], expandText);
  const isVariable = (path: Path): boolean => [...taken.values()].some((each) => samePath(each.path, path));
  const refused = taken.size === 0 ? [] : schemaFaults(schema, asText).filter(({ path }) => isVariable(path));
  const value = mapTexts(asText, [], (text, path) =>
    /^(true|false|-?(0|[1-9]\d*)(\.\d+)?)$/.test(text) && refused.some((fault) => samePath(fault.path, path))
      ? JSON.parse(text)
      : text,
  );
  const redact = (path: Path, message: string): string =>
    [...taken.values()]
      .filter((each) => each.text !== "" && (each.text.length >= 8 || startsWith(each.path, path)))
      .sort((a, b) => b.text.length - a.text.length)
      .reduce((text, each) => text.replaceAll(each.text, () => `\${${each.name}}`), message);
  return { value, unset, redact };
}

function mapTexts(value: unknown, path: Path, change: (text: string, path: Path) => unknown): unknown {
  if (typeof value === "string") return change(value, path);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item, i) => mapTexts(item, [...path, i], change));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapTexts(item, [...path, key], change)]));
}

function startsWith(path: Path, start: Path): boolean {
  return start.every((key, i) => path[i] === key);
}

function samePath(a: Path, b: Path): boolean {
  return a.length === b.length && startsWith(a, b);
}
