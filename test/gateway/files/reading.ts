import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileOptionsOf } from "../../../cli/file-options.ts";
import { openFiles } from "../../../gateway/files/read-files.ts";
import { compileSite } from "../../../rules/site/compile.ts";

/** All that a file gives, read with the flags of `replay` for a site with these settings. */
export async function readPath(path, { settings = {}, source, wanted, ...flags } = {}) {
  const site = compileSite(new Map([["wayside.json", JSON.stringify(settings)]]));
  const found = { rows: [], bad: [], warnings: [], mapping: "" };
  const options = {
    ...fileOptionsOf({ kind: "truck", ...flags }, site),
    wanted: wanted && new Set(wanted),
    route: source && ((device) => site.decoder.source(source, device)),
  };
  const files = await openFiles([path], options, {
    mapping: (_file, mapping) => (found.mapping = mapping),
    warning: (_file, message) => found.warnings.push(message),
    badRow: ({ line, cause }) => found.bad.push(`${line}: ${cause}`),
    progress() {},
  });
  await files.scan((kind, device, ts, fields) =>
    found.rows.push({ kind, device, ts: new Date(ts).toISOString(), ...fields }),
  );
  await files.close();
  return found;
}

export async function withFile(name, content, use) {
  const folder = await mkdtemp(join(tmpdir(), "wayside-files-"));
  try {
    await writeFile(join(folder, name), content);
    return await use(join(folder, name));
  } finally {
    await rm(folder, { recursive: true });
  }
}

export const read = (content, { name = "T1.csv", ...flags } = {}) =>
  withFile(name, content, (path) => readPath(path, flags));
