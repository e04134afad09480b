import { readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { classPath } from "../../scripts/services/java.ts";
import { scratchFolder } from "../machine.ts";
import { medians, type Plan } from "../measure.ts";
import { Digest, type MeterFile } from "../meter-file.ts";
import { Program } from "../program.ts";

const quoted = (path: string): string => `'${pathToFileURL(path).href.replaceAll("'", "''")}'`;

/** The time stays text and its date is cut out, which spares Flink the parsing. The header fails to parse, and is skipped. */
function statements(input: string, output: string): string[] {
  return [
    `CREATE TABLE readings (device STRING, ts STRING, va DOUBLE, vb DOUBLE, vc DOUBLE)
     WITH ('connector' = 'filesystem', 'path' = ${quoted(input)}, 'format' = 'csv', 'csv.ignore-parse-errors' = 'true')`,
    `CREATE TABLE days (device STRING, \`day\` STRING, lowest DOUBLE, highest DOUBLE, status INT)
     WITH ('connector' = 'filesystem', 'path' = ${quoted(output)}, 'format' = 'csv')`,
    `INSERT INTO days
     SELECT *, CASE WHEN highest > 300 THEN -1 WHEN lowest < 198 THEN 1 ELSE 0 END
     FROM (SELECT device, SUBSTRING(ts, 1, 10), MIN(LEAST(va, vb, vc)) AS lowest, MAX(GREATEST(va, vb, vc)) AS highest
           FROM readings WHERE va IS NOT NULL GROUP BY device, SUBSTRING(ts, 1, 10))`,
  ];
}

function digestOf(folder: string): Digest {
  const digest = new Digest();
  for (const part of readdirSync(folder)) {
    for (const line of readFileSync(join(folder, part), "utf8").split("\n").filter(Boolean)) {
      const [meter, day, lowest, highest, status] = line.replaceAll('"', "").split(",");
      digest.add({
        meter: meter!,
        day: day!,
        lowest: Number(lowest),
        highest: Number(highest),
        status: Number(status),
      });
    }
  }
  return digest;
}

/** The daily voltage job on Flink. `seconds` is the whole command; `jobSeconds` leaves out Java's start and the planning. */
export async function flinkDailyVoltage(
  plan: Plan,
  file: MeterFile,
): Promise<Record<"seconds" | "jobSeconds" | "peakMB", number>> {
  const jars = await classPath("flink");
  const classes = scratchFolder();
  await new Program("javac", ["-cp", jars, "-d", classes, join(import.meta.dirname, "BatchSql.java")]).succeeded();
  return medians(plan, "Flink", async () => {
    const output = scratchFolder();
    const options = [
      "-XX:+UseParallelGC",
      `-Djava.io.tmpdir=${scratchFolder()}`,
      "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
    ];
    const job = new Program("java", [
      ...options,
      "-cp",
      jars + delimiter + classes,
      "BatchSql",
      ...statements(file.path, output),
    ]);
    let jobSeconds = NaN;
    const [cost] = await Promise.all([job.cost(), job.lines((line) => (jobSeconds = Number(line)))]);
    file.check("Flink", digestOf(output));
    return { ...cost, jobSeconds };
  });
}
