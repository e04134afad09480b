import type { HttpParts, RouteModule } from "../route.ts";

const text = { type: "string" };
const count = { type: "integer" };
const figure = { type: ["number", "null"] };
const object = (properties: Record<string, object>): object => ({ type: "object", properties });
const list = (properties: Record<string, object>): object => ({ type: "array", items: object(properties) });

const STATS_SCHEMA = object({
  received: count,
  accepted: count,
  duplicates: count,
  rejected: count,
  late: count,
  unjudged: count,
  rejects: { type: "object", additionalProperties: count, description: "By code." },
  uptimeSeconds: count,
  devices: count,
  connections: count,
  correctionsWaiting: count,
  alertLatencyMs: object({ p50: figure, p95: figure, p99: figure }),
  disk: object({ freeBytes: count, totalBytes: count }),
  sinks: list({
    name: text,
    type: text,
    backlog: count,
    lagMs: figure,
    error: { type: ["string", "null"] },
    delivered: count,
    setAside: count,
    dropped: count,
  }),
  rules: list({ id: text, errors: count, skipped: count, spentMs: count }),
  problems: list({ code: text, subject: text, level: text, message: text }),
  damagedFrames: { ...count, description: "Batches of the journal that the disk had damaged at the start." },
});

async function stats({ gateway: { core, space, health }, broker, metrics }: HttpParts): Promise<object> {
  return {
    ...core.admission.counts,
    uptimeSeconds: Math.floor(process.uptime()),
    devices: core.engine.registry.heard,
    connections: broker.connections,
    correctionsWaiting: core.engine.backlog,
    alertLatencyMs: await metrics.alertLatencyMs(),
    disk: space,
    sinks: health.sinks(),
    rules: core.site.rules.map(({ id }) => {
      const { errors = 0, spentMs = 0 } = core.gauges.byRule.get(id) ?? {};
      return { id, errors, skipped: core.engine.skips.get(id) ?? 0, spentMs: Math.round(spentMs) };
    }),
    problems: health.problems(),
    damagedFrames: core.damagedFrames,
  };
}

export const statusRoutes: RouteModule = (app, parts) => {
  const config = { right: "view" } as const;

  // It stays 200 through trouble, because a restart mends none of it. Anyone may ask, so it gives only the codes.
  app.get(
    "/healthz",
    {
      config: { right: "anyone" },
      schema: {
        summary: "Answers once MQTT is ready, and names what is wrong",
        response: { 200: object({ status: { enum: ["ok", "degraded"] }, problems: { type: "array", items: text } }) },
      },
    },
    () => {
      const problems = [...new Set(parts.gateway.health.problems().map(({ code }) => code))];
      return { status: problems.length === 0 ? "ok" : "degraded", problems };
    },
  );

  app.get(
    "/api/stats",
    {
      config,
      schema: { summary: "Readings counted since the start, and health now", response: { 200: STATS_SCHEMA } },
    },
    () => stats(parts),
  );

  app.get("/metrics", { config, schema: { summary: "Metrics for Prometheus" } }, (_request, reply) => {
    const { registry } = parts.metrics;
    reply.type(registry.contentType);
    return registry.metrics();
  });

  app.get("/api/openapi.json", { config, schema: { summary: "This description" } }, () => app.swagger());
};
