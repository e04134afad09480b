import { setTimeout as sleep } from "node:timers/promises";
import type { Backtest } from "../../gateway/api/backtests.ts";
import type { Page } from "../../gateway/api/page.ts";
import { FEW_FAST, Load } from "../load/load.ts";
import { boundFinding, type Finding, figure, medians, type Plan, scaled } from "../measure.ts";
import { SPEEDING, USUAL_SITE } from "../site.ts";
import { Gateway } from "../wayside.ts";

const FLEET = { ...FEW_FAST, trucks: 1000 };
/** Each raises an event on about one reading in five. */
const FLICKERING = ["lat", "lon"].map((field) => ({
  id: field,
  type: "condition",
  when: `round(${field} * 1000000) % 2 == 0`,
}));
const FEED = "/api/events?level=warn&level=alarm";
const BACKTEST_RATE = 200_000;

async function timed(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return performance.now() - startMs;
}

/** The first page of the console's alarm feed, with a large store. */
export async function feed(plan: Plan): Promise<Finding[]> {
  await using gateway = await Gateway.start({ rules: FLICKERING, fences: 0 });
  await using load = await Load.start(gateway, FLEET);
  const wanted = scaled(1_000_000, plan);
  let [readings, events] = [0, 0];
  while (events < wanted) {
    const more = events === 0 ? wanted : Math.ceil((1.05 * (wanted - events) * readings) / events);
    await load.call("flood", { ...FLEET, readings: more });
    readings += more;
    events = await gateway.stored(["events"]);
    console.error(`  ${figure(events)} events stored`);
  }
  const firstPage = async (): Promise<void> => {
    const asked = [`${FEED}&status=closed&limit=30`, `${FEED}&status=open&limit=50`];
    const [closed] = await Promise.all(asked.map((path) => gateway.ask<Page<object>>(path)));
    if (closed?.items.length !== 30) throw new Error(`Wrong output: a page of ${closed?.items.length} events`);
  };
  const { firstMs, emptyMs } = await medians(plan, "feed", async () => {
    let firstMs = 0;
    for (let count = 0; count < 20; count++) firstMs = Math.max(firstMs, await timed(firstPage));
    return { firstMs, emptyMs: await timed(() => gateway.ask("/api/events?driver=nobody")) };
  });
  const beside = `a filter that matches nothing: ${figure(emptyMs)} ms`;
  return [boundFinding(`First page of the feed, ${figure(events)} events stored`, firstMs, 200, "ms", beside)];
}

/** The draft repeats the overspeed rule under another id, so it must add the events that the load counted. */
export async function backtest(plan: Plan): Promise<Finding[]> {
  await using gateway = await Gateway.start(USUAL_SITE);
  await using load = await Load.start(gateway, FLEET);
  await load.call("flood", { ...FLEET, readings: scaled(3_000_000, plan) });
  const { overspeeds } = await load.call("totals");
  await gateway.verify({ overspeeds });
  const files = [{ path: "rules/draft.json", text: JSON.stringify({ ...SPEEDING, id: "draft" }) }];
  const { rate, healthzMs } = await medians(plan, "backtest", async () => {
    const startMs = performance.now();
    let test = await gateway.ask<Backtest>("/api/backtests", { files, from: "2000-01-01T00:00:00Z" });
    let healthzMs = 0;
    for (; test.status === "running"; await sleep(50)) {
      healthzMs = Math.max(healthzMs, await timed(() => gateway.ask("/healthz")));
      test = await gateway.ask<Backtest>(`/api/backtests/${test.id}`);
    }
    const added = test.difference?.rules.reduce((sum, rule) => sum + rule.added, 0);
    if (added !== overspeeds) throw new Error(`Wrong output: ${added} events added, not ${overspeeds}. ${test.cause}`);
    return { rate: (1000 * test.readings) / (performance.now() - startMs), healthzMs };
  });
  return [
    {
      work: "Backtest",
      measured: `${figure(rate)} readings/s`,
      beside: `the slowest /healthz meanwhile: ${figure(healthzMs)} ms`,
      target: `${figure(BACKTEST_RATE)}/s or more`,
      met: rate >= BACKTEST_RATE,
    },
  ];
}
