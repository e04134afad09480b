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
  items: { type: "string", pattern: "^[^\\s/,:]+:\\d{1,5}$", description: "HOST:PORT" },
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
