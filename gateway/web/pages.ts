import { fileURLToPath } from "node:url";

const runsFromSource = import.meta.url.endsWith(".ts");

/** Where `npm run build` puts the browser pages: `<page>/index.html` for each, and the `assets/` that they share. */
export const PAGES_DIR = fileURLToPath(new URL(runsFromSource ? "../../dist/pages" : "../pages", import.meta.url));
