import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { runStatements } from "../../cloud-bridge/flink/sql-gateway.ts";
import { freePort } from "../../scripts/services/daemon.ts";
import { classPath } from "../../scripts/services/java.ts";
import { MB, scratchFolder } from "../machine.ts";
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

/** The job runs inside the SQL gateway's own JVM, and its INSERT answers once it is done. */
const SETTINGS = {
  "execution.target": "local",
  "execution.attached": true,
  "execution.runtime-mode": "BATCH",
  "table.dml-sync": true,
  "parallelism.default": 2,
  "table.exec.resource.default-parallelism": 2,
  "taskmanager.memory.managed.size": "1g",
  "jobmanager.bind-host": "127.0.0.1",
  "taskmanager.bind-host": "127.0.0.1",
  "rest.bind-address": "127.0.0.1",
  "sql-gateway.endpoint.rest.address": "127.0.0.1",
  "sql-gateway.endpoint.rest.bind-address": "127.0.0.1",
};

/** With the full JIT and the collector for throughput, which the services of the tests do without. */
function sqlGateway(jars: string, port: number): Program {
  const dir = scratchFolder();
  const settings = Object.entries({ ...SETTINGS, "sql-gateway.endpoint.rest.port": port });
  writeFileSync(
    join(dir, "config.yaml"),
    settings.map(([key, value]) => `${key}: ${JSON.stringify(value)}\n`).join(""),
  );
  const options = ["-XX:+UseParallelGC", `-Djava.io.tmpdir=${dir}`, "-cp", jars];
  return new Program("java", [...options, "org.apache.flink.table.gateway.SqlGateway"], {
    env: { ...process.env, FLINK_CONF_DIR: dir },
  });
}

/**
 * The daily voltage job on Flink. `seconds` runs from Java's start until the results are in their files; `jobSeconds`
 * leaves out that start and the planning.
 */
export async function flinkDailyVoltage(
  plan: Plan,
  file: MeterFile,
): Promise<Record<"seconds" | "jobSeconds" | "peakMB", number>> {
  const jars = await classPath("flink");
  return medians(plan, "Flink", async () => {
    const output = scratchFolder();
    const port = await freePort();
    const startMs = performance.now();
    await using flink = sqlGateway(jars, port);
    const timeOf = (pattern: RegExp): Promise<number> => flink.says(pattern).then(() => performance.now());
    const [runningMs, finishedMs] = await Promise.all([
      timeOf(/Job .* switched from state CREATED to RUNNING/),
      timeOf(/Job .* switched from state RUNNING to FINISHED/),
      flink
        .says(/Rest endpoint listening/)
        .then(() => runStatements(`http://127.0.0.1:${port}`, {}, statements(file.path, output))),
    ]);
    file.check("Flink", digestOf(output));
    return {
      seconds: (finishedMs - startMs) / 1000,
      jobSeconds: (finishedMs - runningMs) / 1000,
      peakMB: flink.memory("VmHWM") / MB,
    };
  });
}
