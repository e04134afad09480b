import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { defineConfig } from "vite";

const root = join(import.meta.dirname, "gateway/web");

/** Every folder of gateway/web/ with an index.html is a page. gateway/web/pages.ts knows where the output lands. */
const pages = readdirSync(root)
  .map((folder) => join(root, folder, "index.html"))
  .filter(existsSync);

export default defineConfig({
  root,
  cacheDir: "../../.cache/vite",
  logLevel: "warn",
  plugins: [
    {
      // Vite would only warn, and put an empty module in its place, with which the page fails once it is opened.
      name: "nothing-of-node",
      enforce: "pre",
      resolveId(id, importer): void {
        if (id.startsWith("node:")) this.error(`${importer} imports ${id}, which a page cannot use.`);
      },
    },
  ],
  build: {
    outDir: "../../dist/pages",
    emptyOutDir: true,
    // The pages' content security policy allows files of their own origin, and no data: URL.
    assetsInlineLimit: 0,
    // The map's library is one chunk of a megabyte, and is loaded only by the views that have a map.
    chunkSizeWarningLimit: 1500,
    license: { fileName: "licenses.md" },
    rolldownOptions: {
      input: pages,
      // "use client" speaks to React's server components, of which there are none.
      onLog: (level, log, report) => log.code !== "MODULE_LEVEL_DIRECTIVE" && report(level, log),
    },
  },
});
