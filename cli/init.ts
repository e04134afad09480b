import { existsSync } from "node:fs";
import { appendFile, mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Command } from "commander";
import { IANAZone } from "luxon";
import { starterFiles } from "../rules/site/starter.ts";
import { UsageError } from "../rules/usage-error.ts";
import { schemaText } from "./schema.ts";

export function register(program: Command): void {
  program
    .command("init")
    .description("Write a starter site: an overspeed rule, a fatigue rule and a geofence")
    .argument("<site>", "the folder to make")
    .option("--zone <name>", "the site's IANA time zone", "UTC")
    .addHelpText("after", "\nExample:\n  wayside init my-site --zone Europe/Oslo")
    .action(init);
}

async function init(dir: string, { zone }: { zone: string }): Promise<void> {
  if (!IANAZone.isValidZone(zone))
    throw new UsageError(`--zone must be an IANA time zone such as Europe/Oslo, but is "${zone}".`);
  const present = ["wayside.json", "rules", "fences", "devices.csv"].find((name) => existsSync(join(dir, name)));
  if (present)
    throw new UsageError(`${join(dir, present)} exists already, so nothing was written. Choose a new folder.`);
  const files = new Map([
    ...starterFiles(zone),
    [".schemas/site.json", schemaText("site")],
    [".schemas/rule.json", schemaText("rule")],
  ]);
  for (const [name, text] of files) {
    const path = join(dir, name);
    await mkdir(dirname(path), { recursive: true });
    if (!existsSync(path)) await writeFile(path, text);
  }
  await ignoreSecrets(join(dir, ".gitignore"));
  console.log(`Wrote a starter site in ${dir}. Next:\n  wayside access add ${dir} T1\n  wayside serve ${dir}`);
}

/** Keeps the store and private keys out of git. */
async function ignoreSecrets(path: string): Promise<void> {
  const before = existsSync(path) ? await readFile(path, "utf8") : "";
  const lacking = ["data/", "*.key"].filter((pattern) => !before.split(/\r?\n/).includes(pattern));
  await appendFile(path, (/[^\n]$/.test(before) ? "\n" : "") + lacking.map((pattern) => `${pattern}\n`).join(""));
}
