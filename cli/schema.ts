import { Argument, type Command } from "commander";
import { ruleFileSchema } from "../rules/site/rule-schema.ts";
import { siteSchema } from "../rules/site/settings-schema.ts";
import { SITE_OPTIONS } from "./site.ts";

type SchemaName = "site" | "rule";

export function register(program: Command): void {
  program
    .command("schema")
    .description("Print the JSON Schema of wayside.json or of a rule file, for completion in an editor")
    .addArgument(new Argument("<name>", "which schema").choices(["site", "rule"]))
    .addHelpText("after", "\nExample:\n  wayside schema rule > my-site/.schemas/rule.json")
    .action((name: SchemaName) => void process.stdout.write(schemaText(name)));
}

export function schemaText(name: SchemaName): string {
  return `${JSON.stringify(name === "site" ? siteSchema(SITE_OPTIONS.sections) : ruleFileSchema(), null, 2)}\n`;
}
