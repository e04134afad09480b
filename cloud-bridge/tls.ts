import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import type { JsonSchema } from "../rules/site/site.ts";

/** Paths of PEM files in the settings, and their text once read. */
export interface Pems {
  ca?: string;
  cert?: string;
  key?: string;
}

export const TLS_SCHEMA: JsonSchema = {
  description:
    "true to trust the usual authorities, or PEM files: `ca`, and `cert` with `key` to log in by certificate.",
  type: ["boolean", "object"],
  properties: { ca: { type: "string" }, cert: { type: "string" }, key: { type: "string" } },
  dependencies: { cert: ["key"], key: ["cert"] },
  additionalProperties: false,
};

/** Undefined where the settings ask for no TLS. */
export async function readPems(tls: boolean | Pems | undefined, dir: string): Promise<Pems | undefined> {
  if (!tls) return undefined;
  const pems: Pems = {};
  for (const name of ["ca", "cert", "key"] as const) {
    if (tls !== true && tls[name] !== undefined) pems[name] = await readFile(resolve(dir, tls[name]), "utf8");
  }
  return pems;
}
