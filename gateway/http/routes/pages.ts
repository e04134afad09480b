import files from "@fastify/static";
import { PAGES_DIR } from "../../pages.ts";
import type { RouteModule } from "../route.ts";

/** The pages hold no data, so anyone may load them; what they fetch takes a credential. */
export const pageRoutes: RouteModule = (app) => {
  void app.register(files, { root: PAGES_DIR, serve: false });
  const options = { config: { right: "anyone" }, schema: { hide: true } } as const;

  app.get("/cab", options, (_request, reply) => reply.sendFile("cab-page/index.html"));

  // An asset's name holds the hash of its content.
  app.get<{ Params: { file: string } }>("/assets/:file", options, ({ params }, reply) =>
    reply.sendFile(`assets/${params.file}`, { immutable: true, maxAge: "365d" }),
  );
};
