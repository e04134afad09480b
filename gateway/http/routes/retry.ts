import { REJECTION_CODES } from "../../../rules/decode/causes.ts";
import { SiteError } from "../../../rules/site/problems.ts";
import type { RetryFilter } from "../../upkeep/retry.ts";
import { HttpError, type RouteModule } from "../route.ts";

const count = (description: string): object => ({ type: "integer", description });

const schema = {
  summary: "Pass the kept rejects through the site as it is now, and remove those that it takes",
  querystring: {
    type: "object",
    properties: { device: { type: "string" }, code: { type: "string", enum: REJECTION_CODES } },
  },
  response: {
    200: {
      type: "object",
      properties: {
        tried: count("Rejects."),
        accepted: count("Readings that they gave."),
        duplicates: count("Readings that were stored already."),
        rejects: { type: "object", additionalProperties: count("Still refused, by code.") },
      },
    },
  },
};

export const retryRoutes: RouteModule = (app, { gateway }) => {
  const config = { right: "administer" } as const;
  app.post<{ Querystring: RetryFilter }>("/api/rejects/retry", { config, schema }, ({ query, credential }) =>
    gateway.upkeep.retry(query, credential.name).catch((error: unknown) => {
      throw error instanceof SiteError ? new HttpError(409, error.message) : error;
    }),
  );
};
