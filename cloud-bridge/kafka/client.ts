// kafkajs is no longer maintained, so this is the only file that knows it. Import it lazily: it is slow to load.
import { createRequire } from "node:module";
import { decompress as unzstd } from "fzstd";
import kafkajs, { type Admin, type Kafka, type SASLOptions } from "kafkajs";
import { pause } from "../backoff.ts";
import { Refusal, REQUEST_TIMEOUT_MS } from "../sinks/sink.ts";
import { readPems } from "../tls.ts";
import type { KafkaConnection } from "./connection.ts";

const { CompressionCodecs, CompressionTypes, Partitioners, logLevel } = kafkajs;
const require = createRequire(import.meta.url);

const lz4 = require("lz4js") as { decompress(bytes: Uint8Array): Uint8Array };
CompressionCodecs[CompressionTypes.Snappy] = require("kafkajs-snappy") as () => unknown;
CompressionCodecs[CompressionTypes.LZ4] = () => ({ decompress: (bytes: Buffer) => Buffer.from(lz4.decompress(bytes)) });
CompressionCodecs[CompressionTypes.ZSTD] = () => ({ decompress: (bytes: Buffer) => Buffer.from(unzstd(bytes)) });

// Left alone, each connection sets a 1 ms timer for ever to look at its empty queue.
const { prototype: requestQueue } = require("kafkajs/src/network/requestQueue") as {
  prototype: { pending: unknown[]; scheduleCheckPendingRequests: () => void };
};
const scheduleCheck = requestQueue.scheduleCheckPendingRequests;
requestQueue.scheduleCheckPendingRequests = function () {
  if (this.pending.length > 0) scheduleCheck.call(this);
};

/** How soon new partitions are noticed. */
const METADATA_MS = 5000;
const REFUSING = new Set(["MESSAGE_TOO_LARGE", "RECORD_LIST_TOO_LARGE", "INVALID_RECORD"]);
const COMPRESSIONS = { gzip: CompressionTypes.GZIP, snappy: CompressionTypes.Snappy, none: CompressionTypes.None };

export type Compression = keyof typeof COMPRESSIONS;

/** How a missing topic is made. The broker's own defaults fill the gaps. */
export interface TopicLayout {
  partitions?: number;
  replicas?: number;
}

export interface Producer {
  /** Resolves once every in-sync replica has the messages. */
  send(topic: string, messages: { key: string; value: string }[]): Promise<void>;
  close(): Promise<void>;
}

export interface Message {
  key: Buffer | null;
  value: Buffer | null;
}

export interface Subscription {
  group: string;
  topics: readonly string[];
  /** Where a group with no offsets starts. */
  fromBeginning: boolean;
  /** The offsets are committed once this resolves. Until then the partition waits. */
  take(topic: string, messages: readonly Message[]): Promise<void>;
  joined(): void;
}

async function clientOf({ brokers, tls, sasl }: KafkaConnection, dir: string): Promise<Kafka> {
  return new kafkajs.Kafka({
    clientId: "wayside",
    brokers,
    ssl: await readPems(tls, dir),
    sasl: sasl as SASLOptions | undefined,
    logLevel: logLevel.NOTHING,
    connectionTimeout: 10_000,
    requestTimeout: REQUEST_TIMEOUT_MS,
    // Enough to try each broker, and to wait for a new topic's leader. Longer outages are for the caller's loop.
    retry: { retries: brokers.length + 3, initialRetryTime: 50, maxRetryTime: 1000 },
  });
}

async function withAdmin<T>(kafka: Kafka, work: (admin: Admin) => Promise<T>): Promise<T> {
  const admin = kafka.admin();
  try {
    await admin.connect();
    return await work(admin);
  } finally {
    await admin.disconnect();
  }
}

/** Does nothing if the topic exists. */
export async function createTopic(
  connection: KafkaConnection & TopicLayout,
  dir: string,
  topic: string,
  config: Record<string, string>,
): Promise<void> {
  const { partitions: numPartitions = -1, replicas: replicationFactor = -1 } = connection;
  const configEntries = Object.entries(config).map(([name, value]) => ({ name, value }));
  await withAdmin(await clientOf(connection, dir), async (admin) => {
    // Looking first lets a user who may not create topics use those that exist.
    if ((await admin.listTopics()).includes(topic)) return;
    await admin.createTopics({
      topics: [{ topic, numPartitions, replicationFactor, configEntries }],
      waitForLeaders: false,
    });
  });
}

/** It is not idempotent: kafkajs can reuse a sequence number and so lose a record, while a repeat does no harm. */
export async function openProducer(
  connection: KafkaConnection,
  dir: string,
  compression: Compression,
): Promise<Producer> {
  const producer = (await clientOf(connection, dir)).producer({
    createPartitioner: Partitioners.DefaultPartitioner,
    allowAutoTopicCreation: false,
    metadataMaxAge: METADATA_MS,
  });
  await producer.connect().catch(async (error: unknown) => {
    await producer.disconnect();
    throw error;
  });
  return {
    async send(topic, messages) {
      try {
        await producer.send({ topic, messages, acks: -1, compression: COMPRESSIONS[compression] });
      } catch (error) {
        const { type = "", message } = error as Error & { type?: string };
        throw REFUSING.has(type) ? new Refusal(message) : error;
      }
    },
    close: () => producer.disconnect(),
  };
}

/**
 * Consumes until the signal, or until a topic gains partitions: kafkajs hands those out only when the group forms anew.
 * Rejects on any failure.
 */
export async function consume(
  connection: KafkaConnection,
  dir: string,
  subscription: Subscription,
  signal: AbortSignal,
): Promise<void> {
  const kafka = await clientOf(connection, dir);
  const consumer = kafka.consumer({
    groupId: subscription.group,
    allowAutoTopicCreation: false,
    sessionTimeout: 10_000,
    heartbeatInterval: 1000,
    maxWaitTimeInMs: 500,
    retry: { retries: 8, initialRetryTime: 100, maxRetryTime: 1000, restartOnFailure: async () => false },
  });
  const crashed = new AbortController();
  consumer.on(consumer.events.CRASH, ({ payload }) => crashed.abort(payload.error));
  consumer.on(consumer.events.GROUP_JOIN, () => subscription.joined());
  const topics = [...subscription.topics];
  await withAdmin(kafka, async (admin) => {
    const countPartitions = async (): Promise<number> =>
      (await admin.fetchTopicMetadata({ topics })).topics.flatMap((topic) => topic.partitions).length;
    const existing = await admin.listTopics();
    const missing = topics.find((topic) => !existing.includes(topic));
    if (missing !== undefined) throw new Error(`Kafka has no topic "${missing}" that this user may read.`);
    const partitions = await countPartitions();
    try {
      await consumer.connect();
      await consumer.subscribe({ topics, fromBeginning: subscription.fromBeginning });
      await consumer.run({
        async eachBatch(payload) {
          const { batch } = payload;
          const beating = setInterval(() => void payload.heartbeat().catch(() => {}), 1000);
          await subscription.take(batch.topic, batch.messages).finally(() => clearInterval(beating));
        },
      });
      const ended = AbortSignal.any([signal, crashed.signal]);
      do await pause(METADATA_MS, ended);
      while (!ended.aborted && (await countPartitions()) === partitions);
      crashed.signal.throwIfAborted();
    } finally {
      await consumer.disconnect();
    }
  });
}
