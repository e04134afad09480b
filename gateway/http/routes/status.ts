import type { RouteModule } from "../route.ts";

const counts = ["received", "accepted", "duplicates", "rejected", "late", "connections"];

export const statusRoutes: RouteModule = (app, { gateway, broker, metrics }) => {
  app.get(
    "/healthz",
    {
      config: { right: "anyone" },
      schema: {
        summary: "Answers once MQTT is ready",
        response: { 200: { type: "object", properties: { status: { const: "ok" } } } },
      },
    },
    () => ({ status: "ok" }),
  );

  app.get(
    "/api/stats",
    {
      config: { right: "view" },
      schema: {
        summary: "Readings counted since the start, and MQTT clients now",
        response: {
          200: {
            type: "object",
            properties: Object.fromEntries(counts.map((name) => [name, { type: "integer" }])),
            additionalProperties: true,
          },
        },
      },
    },
    () => ({ ...gateway.stats(), connections: broker.connections }),
  );

  app.get(
    "/metrics",
    { config: { right: "view" }, schema: { summary: "Metrics for Prometheus" } },
    (_request, reply) => {
      reply.type(metrics.contentType);
      return metrics.metrics();
    },
  );

  app.get("/api/openapi.json", { config: { right: "view" }, schema: { summary: "This description" } }, () =>
    app.swagger(),
  );
};
