import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Browser, BrowserContextOptions } from "playwright-core";
import { startChromium } from "../scripts/services/chromium.ts";

let built: Promise<unknown> | undefined;

/** Builds the pages from their present source, once a test run, and starts a headless Chromium. The caller closes it. */
export async function launchBrowser() {
  // Vite puts the text of some of its functions into a page, so it must not be loaded through tsx, which rewrites them.
  await (built ??= promisify(execFile)("npx", ["vite", "build"], { cwd: join(import.meta.dirname, "..") }));
  return startChromium();
}

/** A page with storage of its own. `faults` gathers its uncaught errors, policy violations and requests to other hosts. */
export async function openPage(browser: Browser, options: BrowserContextOptions = {}) {
  const page = await (await browser.newContext(options)).newPage();
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  page.on("request", (request) => /^https?:\/\/(?!127\.0\.0\.1[:/])/.test(request.url()) && faults.push(request.url()));
  return { page, faults };
}
