import type { Report } from "../../rules/site/problems.ts";
import type { JsonSchema } from "../../rules/site/site.ts";
import { type Pems, TLS_SCHEMA } from "../tls.ts";

/** How to reach a Kafka cluster. */
export interface KafkaConnection {
  brokers: string[];
  tls?: boolean | Pems;
  sasl?: { mechanism: "plain" | "scram-sha-256" | "scram-sha-512"; username: string; password: string };
}

export const TOPIC_SCHEMA: JsonSchema = { type: "string", pattern: "^[A-Za-z0-9._-]{1,240}$" };

export const BROKERS_SCHEMA: JsonSchema = {
  type: "array",
  minItems: 1,
  items: { type: "string" },
  description: "Brokers to start from, each as HOST:PORT.",
};

export const CONNECTION_PROPERTIES: Record<string, JsonSchema> = {
  brokers: BROKERS_SCHEMA,
  tls: TLS_SCHEMA,
  sasl: {
    type: "object",
    description: "A login by name and password.",
    properties: {
      mechanism: { enum: ["plain", "scram-sha-256", "scram-sha-512"] },
      username: { type: "string" },
      password: { type: "string" },
    },
    required: ["mechanism", "username", "password"],
    additionalProperties: false,
  },
};

export function checkBrokers(brokers: readonly string[], report: Report): void {
  for (const [index, broker] of brokers.entries()) {
    const port = Number(/^[^\s/,:]+:(\d+)$/.exec(broker)?.[1]);
    if (!(port >= 1 && port <= 65_535))
      report(["brokers", index], "Write each broker as HOST:PORT, such as localhost:9092.");
  }
}
