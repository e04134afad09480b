import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { runToEnd } from "./daemon.ts";

export const CACHE_DIR = fileURLToPath(new URL("../../.cache", import.meta.url));

/** The jars of `<name>.pom.xml`, which Maven fetches once. */
export async function classPath(name: "kafka" | "flink"): Promise<string> {
  const pom = fileURLToPath(new URL(`${name}.pom.xml`, import.meta.url));
  const jars = join(CACHE_DIR, `${name}-jars-${hash("sha1", await readFile(pom)).slice(0, 8)}`);
  if (!existsSync(jars)) await fetchJars(name, pom, jars);
  return join(jars, "*");
}

/** Options of `java` for a small server that starts fast. */
export async function javaOptions(name: "kafka" | "flink"): Promise<string[]> {
  const quick = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"];
  return [...quick, "-Dorg.slf4j.simpleLogger.showDateTime=true", "-cp", await classPath(name)];
}

async function fetchJars(name: string, pom: string, jars: string): Promise<void> {
  console.error(`Fetching ${name} with Maven into ${CACHE_DIR} ...`);
  await mkdir(CACHE_DIR, { recursive: true });
  // The folder gets its name only when it is whole.
  const partial = await mkdtemp(`${jars}-`);
  try {
    await runToEnd("mvn", [
      "-B",
      "-q",
      "-f",
      pom,
      "dependency:copy-dependencies",
      "-DincludeScope=runtime",
      `-DoutputDirectory=${partial}`,
    ]);
    if (!existsSync(jars)) await rename(partial, jars);
  } finally {
    await rm(partial, { recursive: true, force: true });
  }
}
