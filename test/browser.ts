import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, type BrowserContextOptions, chromium } from "playwright-core";
import { build } from "vite";

function chromiumPath() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const onPath = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    folders.map((folder) => join(folder, name)),
  );
  const path = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!path) throw new Error("These tests need Chromium on the PATH, or its path in CHROMIUM.");
  return path;
}

let built: Promise<unknown> | undefined;

/** Builds the pages from their present source, once a test run, and starts a headless Chromium. The caller closes it. */
export async function launchBrowser() {
  await (built ??= build());
  return chromium.launch({ executablePath: chromiumPath(), args: ["--disable-gpu", "--disable-quic"] });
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
