import { cpSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import Papa from "papaparse";

const EXAMPLES = fileURLToPath(
  new URL(import.meta.url.endsWith(".ts") ? "../examples" : "../../examples", import.meta.url),
);

/** A new temporary folder with the fleet and the grid of examples/ as one site. */
export function writeDemoSite(): string {
  const dir = mkdtempSync(join(tmpdir(), "wayside-demo-"));
  for (const part of ["fleet/wayside.json", "fleet/rules", "fleet/fences", "grid/rules"]) {
    cpSync(join(EXAMPLES, part), join(dir, basename(part)), { recursive: true });
  }
  const tables = ["fleet", "grid"].map((example) =>
    Papa.parse(readFileSync(join(EXAMPLES, example, "devices.csv"), "utf8"), { header: true, skipEmptyLines: true }),
  );
  const columns = [...new Set(tables.flatMap(({ meta }) => meta.fields ?? []))];
  writeFileSync(
    join(dir, "devices.csv"),
    Papa.unparse(
      tables.flatMap(({ data }) => data),
      { columns },
    ),
  );
  return dir;
}
