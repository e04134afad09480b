import { createServer, type RequestListener, STATUS_CODES } from "node:http";
import { createServer as createTlsServer } from "node:https";
import swagger from "@fastify/swagger";
import fastify, { type FastifyError, type FastifyInstance, type FastifyServerFactory } from "fastify";
import helmet from "helmet";
import type { Logger } from "pino";
import { LIMITS } from "../../rules/limits.ts";
import { problemText, SiteError } from "../../rules/site/problems.ts";
import { UsageError } from "../../rules/usage-error.ts";
import { may } from "../access/roles.ts";
import type { Tls } from "../access/tls.ts";
import { SiteEditor } from "./site-editor.ts";
import { problemsFor } from "./site-outline.ts";
import { createMetrics } from "../health/metrics.ts";
import { listen, urlOf } from "../inputs/listen.ts";
import { checkPlaintext, gatewaySettings } from "../site/settings.ts";
import { requireRights } from "./bearer.ts";
import { requireKnownParameters } from "./known-parameters.ts";
import { HttpError, type HttpParts, type RouteModule } from "./route.ts";
import { requireScopes } from "./scoping.ts";
import { accessRoutes } from "./routes/access.ts";
import { commandRoutes } from "./routes/commands.ts";
import { messageRoutes } from "./routes/messages.ts";
import { cloudRoutes } from "./routes/cloud.ts";
import { deviceRoutes, historyRoutes } from "./routes/devices.ts";
import { timeLeftRoutes } from "./routes/time-left.ts";
import { backtestRoutes, editRoutes } from "./routes/edits.ts";
import { pageRoutes } from "./routes/pages.ts";
import { eventRoutes, resultRoutes } from "./routes/records.ts";
import { siteFileRoutes, siteRoutes } from "./routes/site.ts";
import { retryRoutes } from "./routes/retry.ts";
import { sinkRoutes } from "./routes/sinks.ts";
import { statusRoutes } from "./routes/status.ts";
import { streetRoutes } from "./routes/streets.ts";
import { attributeRoutes } from "./routes/attributes.ts";

const ROUTES: RouteModule[] = [
  statusRoutes,
  accessRoutes,
  retryRoutes,
  eventRoutes,
  resultRoutes,
  deviceRoutes,
  timeLeftRoutes,
  historyRoutes,
  siteRoutes,
  siteFileRoutes,
  streetRoutes,
  editRoutes,
  sinkRoutes,
  attributeRoutes,
  commandRoutes,
  messageRoutes,
  backtestRoutes,
  cloudRoutes,
  pageRoutes,
];

export interface HttpOptions extends Omit<HttpParts, "metrics" | "editor"> {
  log: Logger;
  /** The checked wayside.json. */
  settings: Readonly<Record<string, unknown>>;
  /** These override the settings. */
  host?: string | undefined;
  port?: number | undefined;
}

export interface HttpServer {
  /** Whatever else changes the site's files goes through it too, so that changes take turns. */
  editor: SiteEditor;
  readonly url: string;
  readonly port: number;
  /** Every route, as `METHOD /path`. */
  readonly routes: readonly string[];
  /** Answers the requests in hand, and closes. Call it alongside `Inputs.close`, which ends the WebSockets. */
  close(): Promise<void>;
}

const CLOSE_PATIENCE_MS = 5000;
const SERVER_OPTIONS = { headersTimeout: 10_000, requestTimeout: 60_000, keepAliveTimeout: 65_000 };

/** The security headers are set before routing, so that the refusal of a malformed address has them too. */
function serverFactory(tls: Tls | undefined, ownCertificate: boolean): FastifyServerFactory {
  const setHeaders = helmet({
    // With a certificate that the browser may not trust, HSTS would leave no way in.
    strictTransportSecurity: ownCertificate && { includeSubDomains: false },
    contentSecurityPolicy: {
      useDefaults: false,
      directives: {
        defaultSrc: ["'self'"],
        imgSrc: ["'self'", "data:"],
        baseUri: ["'none'"],
        formAction: ["'self'"],
        frameAncestors: ["'none'"],
      },
    },
  });
  return (route) => {
    const handler: RequestListener = (request, response) =>
      setHeaders(request, response, () => route(request, response));
    if (!tls) return createServer(SERVER_OPTIONS, handler);
    const server = createTlsServer({ ...SERVER_OPTIONS, ...tls.material, handshakeTimeout: 10_000 }, handler);
    tls.keepFresh(server);
    return server;
  };
}

function answerErrors(app: FastifyInstance, log: Logger): void {
  app.setErrorHandler((error: FastifyError, request, reply) => {
    if (error instanceof SiteError) {
      const problems = problemsFor(may(request.credential, "administer"), error.problems);
      const message = problems.map(problemText).join("\n");
      return reply.code(422).send({ statusCode: 422, error: STATUS_CODES[422], message, problems });
    }
    const statusCode = error instanceof UsageError ? 400 : (error.statusCode ?? 500);
    let { message } = error;
    if (error.code === "FST_ERR_CTP_BODY_TOO_LARGE") {
      message = `The body is over the limit of ${request.routeOptions.bodyLimit} bytes.`;
    } else if (statusCode >= 500 && !(error instanceof HttpError)) {
      log.error({ err: error, route: request.routeOptions.url }, "A request failed");
      message = "The request failed; the gateway's log says why.";
    }
    return reply.code(statusCode).send({ statusCode, error: STATUS_CODES[statusCode], message });
  });
}

async function describeRoutes(app: FastifyInstance): Promise<void> {
  await app.register(swagger, {
    openapi: {
      openapi: "3.1.0",
      info: { title: "Wayside", version: "1" },
      components: { securitySchemes: { secret: { type: "http", scheme: "bearer" } } },
      security: [{ secret: [] }],
    },
  });
}

export async function startHttp(options: HttpOptions): Promise<HttpServer> {
  const { gateway, inputs, credentials, log } = options;
  const settings = gatewaySettings(options.settings);
  const host = options.host ?? settings.listeners.host;
  if (!inputs.tls) checkPlaintext(host, settings);
  const parts: HttpParts = {
    gateway,
    inputs,
    credentials,
    metrics: createMetrics(gateway, inputs),
    editor: new SiteEditor(gateway.keeper),
  };

  const app = fastify({
    serverFactory: serverFactory(inputs.tls, settings.tls?.cert !== undefined),
    bodyLimit: LIMITS.packetBytes,
    // The routes' schemas are our own, and to check them at each start would cost time and memory.
    ajv: { customOptions: { meta: false, validateSchema: false, code: { optimize: false } } },
    routerOptions: { maxParamLength: LIMITS.topicBytes },
  });
  const routes: string[] = [];
  app.addHook("onRoute", ({ method, url }) => void routes.push(...[method].flat().map((name) => `${name} ${url}`)));
  await describeRoutes(app);
  requireRights(app, parts);
  requireScopes(app, parts);
  answerErrors(app, log);
  for (const addRoutes of ROUTES) {
    await app.register(async (scope) => {
      // The inputs are left out: a reading is not refused for what its device adds to the address.
      requireKnownParameters(scope);
      addRoutes(scope, parts);
    });
  }
  for (const input of inputs.all) await app.register(async (scope) => input.mount?.(scope));
  await app.ready();

  const { server } = app;
  const port = await listen(server, host, options.port ?? settings.listeners.httpPort, "--http-port");
  return {
    url: urlOf(inputs.tls ? "https" : "http", host, port),
    port,
    routes,
    editor: parts.editor,
    async close() {
      // A connection goes idle once its request is answered.
      const sweep = setInterval(() => server.closeIdleConnections(), 20);
      await Promise.race([
        Promise.all([new Promise((resolve) => server.close(resolve)), app.close()]),
        new Promise((resolve) => setTimeout(resolve, CLOSE_PATIENCE_MS).unref()),
      ]);
      clearInterval(sweep);
      server.closeAllConnections();
    },
  };
}
