import type { FastifyInstance } from "fastify";
import type { Registry } from "prom-client";
import type { Credentials } from "../access/credentials.ts";
import type { Credential, Right } from "../access/roles.ts";
import type { Broker } from "../broker/broker.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** Who may call the route. The server does not start with a route that leaves it out. */
    right?: Right | "anyone";
  }
  interface FastifyRequest {
    /** Set on every route but those for anyone. */
    credential: Credential;
  }
}

/** Counted in readings since the start. */
export interface Stats {
  received: number;
  accepted: number;
  duplicates: number;
  rejected: number;
  late: number;
}

/** What the routes need of the gateway. */
export interface ServedGateway {
  stats(): Stats;
}

export interface HttpParts {
  gateway: ServedGateway;
  broker: Broker;
  credentials: Credentials;
  metrics: Registry;
}

/** Adds routes to a scope of its own. */
export type RouteModule = (app: FastifyInstance, parts: HttpParts) => void;

/** An answer other than success; the message is for the user. */
export class HttpError extends Error {
  readonly statusCode: number;

  constructor(statusCode: number, message: string) {
    super(message);
    this.statusCode = statusCode;
  }
}
