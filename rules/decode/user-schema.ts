import { createRequire } from "node:module";
import { Ajv, type AnySchemaObject, type ValidateFunction } from "ajv";
import { readPath } from "../expression/compile.ts";
import { LIMITS } from "../limits.ts";
import { contentOf } from "../reading.ts";
import type { JsonSchema } from "../site/site.ts";

/** Patterns run on RE2, whose time is linear in the text; JavaScript's own engine can take years over one. */
const linearRegExp = Object.assign(
  (pattern: string) => {
    // Loaded on demand: it takes 5 MB, and few sites have a pattern.
    const { RE2JS } = createRequire(import.meta.url)("re2js") as typeof import("re2js");
    const compiled = RE2JS.compile(RE2JS.translateRegExp(pattern));
    // ajv tells patterns apart by their text.
    return { test: (text: string) => compiled.test(text), toString: () => pattern };
  },
  { code: "re2js" },
);

/** Compiles the schema of a user's kind so that checking a reading takes time in proportion to it. Throws if it cannot. */
export function compileUserSchema(schema: JsonSchema): ValidateFunction {
  const ajv = new Ajv({
    verbose: true,
    ownProperties: true,
    validateFormats: false,
    allowMatchingProperties: true,
    strictTypes: false,
    strictTuples: false,
    code: { regExp: linearRegExp },
  });
  // ajv's own compares every pair of items.
  ajv.removeKeyword("uniqueItems").addKeyword({
    keyword: "uniqueItems",
    type: "array",
    schemaType: "boolean",
    error: { message: "must not repeat an item" },
    validate: (wanted: boolean, items: unknown[]) => !wanted || new Set(items.map(contentText)).size === items.length,
  });
  return ajv.compile(schema as AnySchemaObject);
}

function contentText(item: unknown): string {
  return contentOf({ kind: "", device: "", ts: 0, flags: 0, fields: { item } });
}

/** The schema with each `$ref` written out, which a loop or a doubling chain of them cannot survive. Throws then. */
export function withoutRefs(root: JsonSchema): JsonSchema {
  let budget: number = LIMITS.schemaValues;
  const expand = (value: unknown): unknown => {
    if (--budget < 0) {
      throw new Error(`with each $ref written out it has over ${LIMITS.schemaValues} values, or it refers to itself`);
    }
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map(expand);
    const { $ref, $id: _id, $schema: _dialect, $async: _async, $defs: _defs, ...own } = value as JsonSchema;
    if (value === root) delete own.definitions;
    const expanded = Object.fromEntries(Object.entries(own).map(([key, item]) => [key, expand(item)]));
    if (typeof $ref !== "string") return expanded;
    const target = expand(targetOf($ref, root)) as JsonSchema;
    return Object.keys(expanded).some((key) => Object.hasOwn(target, key))
      ? { allOf: [target, expanded] }
      : { ...target, ...expanded };
  };
  return expand(root) as JsonSchema;
}

function targetOf(ref: string, root: JsonSchema): unknown {
  const [start, ...path] = ref.split("/");
  const target = start === "#" ? readPath(root, path) : undefined;
  if (typeof target !== "object" || target === null) {
    throw new Error(`$ref "${ref}" must name a schema within this one, as "#/$defs/name" does`);
  }
  return target;
}
