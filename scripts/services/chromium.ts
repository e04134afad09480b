import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium } from "playwright-core";

function chromiumPath(): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const onPath = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    folders.map((folder) => join(folder, name)),
  );
  const path = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!path) throw new Error("This needs Chromium on the PATH, or its path in CHROMIUM.");
  return path;
}

/** A headless Chromium, which draws WebGL in software. The caller closes it. */
export function startChromium(): Promise<Browser> {
  return chromium.launch({
    executablePath: chromiumPath(),
    args: ["--disable-gpu", "--disable-quic", "--enable-unsafe-swiftshader"],
  });
}
