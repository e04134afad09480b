import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Daemon, freePort, runToEnd } from "./daemon.ts";
import { javaOptions } from "./java.ts";

export interface LocalKafka {
  broker: string;
  daemon: Daemon;
}

export interface KafkaOptions {
  port?: number;
  /** A second listener, named SECURE, with the broker settings that it needs and one SCRAM login. */
  secure?: { port: number; protocol: string; settings: Record<string, string>; scram: string };
}

/** One Kafka node on loopback, with its data in `dir`. */
export async function startKafka(dir: string, { port, secure }: KafkaOptions = {}): Promise<LocalKafka> {
  const broker = `127.0.0.1:${port ?? (await freePort())}`;
  const controller = `127.0.0.1:${await freePort()}`;
  const listeners = [`PLAINTEXT://${broker}`, ...(secure ? [`SECURE://127.0.0.1:${secure.port}`] : [])].join(",");
  const settings = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.quorum.voters": `1@${controller}`,
    "controller.listener.names": "CONTROLLER",
    listeners: `${listeners},CONTROLLER://${controller}`,
    "advertised.listeners": listeners,
    "listener.security.protocol.map": `PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:${secure?.protocol ?? "SSL"}`,
    "log.dirs": join(dir, "data").replaceAll("\\", "/"),
    "log.cleaner.dedupe.buffer.size": 8_000_000,
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    ...secure?.settings,
  };
  const config = join(dir, "server.properties");
  await mkdir(dir, { recursive: true });
  await writeFile(
    config,
    Object.entries(settings).map(([key, value]) => `${key}=${value}\n`),
  );
  const java = [...(await javaOptions("kafka")), "-Xmx512m"];
  if (!existsSync(join(dir, "data", "meta.properties"))) {
    await runToEnd("java", [
      ...java,
      "kafka.tools.StorageTool",
      "format",
      "-t",
      "d2F5c2lkZS1sb2NhbC0wMQ",
      "-c",
      config,
      ...(secure ? ["--add-scram", secure.scram] : []),
    ]);
  }
  const daemon = new Daemon({
    command: "java",
    args: [...java, "kafka.Kafka", config],
    logFile: join(dir, "kafka.log"),
    ready: /Kafka Server started/,
  });
  await daemon.start();
  return { broker, daemon };
}
