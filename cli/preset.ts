import type { Command } from "commander";
import { SOURCE_PRESETS } from "../rules/decode/source-presets.ts";
import { RULE_PRESETS } from "../rules/presets/index.ts";
import type { Preset } from "../rules/site/preset.ts";
import { suggestion } from "../rules/site/suggest.ts";
import { UsageError } from "../rules/usage-error.ts";

export function register(program: Command): void {
  program
    .command("preset")
    .description("List the shipped rules and sources, or print one as JSON to copy")
    .argument("[name]", "the preset to print")
    .addHelpText("after", "\nExample:\n  wayside preset fatigue-eu > my-site/rules/fatigue-eu.json")
    .action((name: string | undefined) => console.log(name === undefined ? listing() : presetText(name)));
}

function listing(): string {
  const lines = (presets: ReadonlyMap<string, Preset<object>>): string[] =>
    [...presets].map(([name, { description }]) => `  ${name.padEnd(24)}${description}`);
  return ["Rules:", ...lines(RULE_PRESETS), "", "Sources:", ...lines(SOURCE_PRESETS)].join("\n");
}

function presetText(name: string): string {
  const rule = RULE_PRESETS.get(name);
  const json = rule ? { id: name, ...rule.spec } : SOURCE_PRESETS.get(name)?.spec;
  if (json) return JSON.stringify(json, null, 2);
  const hint = suggestion(name, [...RULE_PRESETS.keys(), ...SOURCE_PRESETS.keys()]);
  throw new UsageError(`There is no preset "${name}".${hint} "wayside preset" lists them.`);
}
