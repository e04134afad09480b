import type { Browser, Page } from "playwright-core";
import { startChromium } from "../../scripts/services/chromium.ts";
import { Load } from "../load/load.ts";
import { boundFinding, type Finding, figure, medians, type Plan, percentile, scaled } from "../measure.ts";
import { SPEEDING } from "../site.ts";
import { Gateway } from "../wayside.ts";

/** Runs are this many times the usual length, so that each holds several refreshes of the positions. */
const LONGER = 2;
const REPORT_EVERY_S = 5;

interface TraceEvent {
  name: string;
  pid: number;
  tid: number;
  /** The thread's processor time, in microseconds. */
  tdur?: number;
  args: { name?: string };
}

async function drag(page: Page, seconds: number): Promise<void> {
  await page.mouse.move(600, 400);
  await page.mouse.down();
  for (let step = 0, endMs = performance.now() + 1000 * seconds; performance.now() < endMs; step++)
    await page.mouse.move(600 + 80 * Math.sin(step / 10), 400 + 80 * Math.cos(step / 10));
  await page.mouse.move(600, 400);
  // At rest, so that the map does not glide on.
  await page.waitForTimeout(200);
  await page.mouse.up();
}

/** Processor time on the page's own thread, which is what a graphics card would not take off it. */
function costsOf(trace: Buffer, seconds: number): Record<"longestMs" | "p99Ms" | "frameMs" | "framesPerS", number> {
  const { traceEvents } = JSON.parse(trace.toString()) as { traceEvents: TraceEvent[] };
  const threads = new Set(traceEvents.flatMap(({ args, tid }) => (args.name === "CrRendererMain" ? [tid] : [])));
  const msOf = (wanted: string): number[] =>
    traceEvents.flatMap(({ name, tid, tdur }) => (name === wanted && threads.has(tid) && tdur ? [tdur / 1000] : []));
  const [tasks, frames] = [msOf("RunTask"), msOf("FireAnimationFrame")];
  return {
    longestMs: percentile(tasks, 1),
    p99Ms: percentile(tasks, 0.99),
    frameMs: percentile(frames, 0.95),
    framesPerS: frames.length / seconds,
  };
}

async function costsWith(plan: Plan, browser: Browser, trucks: number): Promise<ReturnType<typeof costsOf>> {
  await using gateway = await Gateway.start({ rules: [SPEEDING], fences: 100 });
  await using load = await Load.start(gateway, { connections: trucks });
  const drive = (seconds: number): Promise<unknown> =>
    load.call("steady", { perSecond: trucks / REPORT_EVERY_S, seconds });
  await drive(REPORT_EVERY_S);
  await using page = await browser.newPage({ viewport: { width: 1440, height: 860 } });
  await page.goto(gateway.consoleUrl());
  await page.locator(".map-tally b").first().waitFor();
  const costs = await medians(plan, `${figure(trucks)} vehicles`, async () => {
    const seconds = LONGER * plan.seconds;
    await browser.startTracing(page, { categories: ["devtools.timeline", "disabled-by-default-devtools.timeline"] });
    await Promise.all([drive(seconds), drag(page, seconds)]);
    return costsOf(await browser.stopTracing(), seconds);
  });
  const counts = await page.locator(".map-tally b").allTextContents();
  const shown = counts.reduce((sum, text) => sum + Number(text.replaceAll(",", "")), 0);
  // A few have been in a tunnel from the start.
  if (shown < 0.95 * trucks) throw new Error(`Wrong output: the map counts ${shown} of ${trucks} vehicles.`);
  return costs;
}

/** The console's live view, dragged about while its vehicles move. */
export async function map(plan: Plan): Promise<Finding[]> {
  await using browser = await startChromium();
  const trucks = scaled(10_000, plan);
  const few = await costsWith(plan, browser, 100);
  const many = await costsWith(plan, browser, trucks);
  const work = `The map of ${figure(trucks)} vehicles`;
  return [
    boundFinding(`${work}, a frame's script, p95`, many.frameMs, 16, "ms", `100 vehicles: ${figure(few.frameMs)} ms`),
    boundFinding(`${work}, the longest task`, many.longestMs, 50, "ms", `100 vehicles: ${figure(few.longestMs)} ms`),
  ];
}
