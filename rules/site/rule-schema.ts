import { RULE_PRESETS } from "../presets/index.ts";
import { COMMON_RULE_KEYS, RULE_TYPES } from "../types/index.ts";
import { DRAFT_7, orNull } from "./settings-schema.ts";
import type { JsonSchema } from "./site.ts";

const HEAD_KEYS: Record<string, JsonSchema> = {
  $schema: { type: "string" },
  type: { enum: Object.keys(RULE_TYPES), description: "What the rule detects." },
  preset: { enum: [...RULE_PRESETS.keys()], description: "A shipped rule to start from; other keys override it." },
};

/** Finds out which of `TYPE_SCHEMAS` applies. */
export const HEAD_SCHEMA: JsonSchema = { type: "object", required: ["type"], properties: HEAD_KEYS };

/** The schema of a whole rule of each type, with its preset merged in. */
export const TYPE_SCHEMAS = new Map(
  Object.entries(RULE_TYPES).map(([name, { description, properties, required }]) => [
    name,
    {
      type: "object",
      description,
      properties: { ...COMMON_RULE_KEYS, ...HEAD_KEYS, ...properties } as Record<string, JsonSchema>,
      required: ["id", ...required],
      additionalProperties: false,
    },
  ]),
);

/** The JSON Schema of a file in `rules/`, for editors. */
export function ruleFileSchema(): JsonSchema {
  const variants = [...TYPE_SCHEMAS].flatMap(([type, schema]) => {
    const presets = [...RULE_PRESETS].flatMap(([name, { spec }]) => (spec.type === type ? [name] : []));
    const plain = when({ required: ["type"], properties: { type: { const: type }, preset: false } }, schema);
    const fromPreset = { required: ["preset"], properties: { preset: { enum: presets } } };
    return presets.length === 0 ? [plain] : [plain, when(fromPreset, overriding(schema, 2))];
  });
  const rule = { $ref: "#/definitions/rule" };
  return {
    $schema: DRAFT_7,
    title: "Wayside rules",
    allowComments: true,
    allowTrailingCommas: true,
    ...when({ type: "array" }, { items: rule }),
    else: rule,
    definitions: {
      rule: {
        type: "object",
        properties: { id: COMMON_RULE_KEYS.id, ...HEAD_KEYS },
        required: ["id"],
        anyOf: [{ required: ["type"] }, { required: ["preset"] }],
        allOf: variants,
      },
    },
  };
}

function when(condition: JsonSchema, schema: JsonSchema): JsonSchema {
  // oxlint-disable-next-line unicorn/no-thenable -- JSON Schema's keyword
  return { if: condition, then: schema };
}

/** The schema for what is laid over a preset: down to `depth`, any key may be left out or be null. */
function overriding(schema: JsonSchema, depth: number): JsonSchema {
  if (depth === 0) return schema;
  const { required: _required, properties, additionalProperties: others, ...rest } = schema;
  const relaxed = (inner: unknown): unknown =>
    typeof inner === "object" ? orNull(overriding(inner as JsonSchema, depth - 1)) : inner;
  const keys = Object.entries((properties ?? {}) as object).map(([key, inner]) => [key, relaxed(inner)]);
  return {
    ...rest,
    ...(keys.length > 0 && { properties: Object.fromEntries(keys) }),
    additionalProperties: relaxed(others),
  };
}
