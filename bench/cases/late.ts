import { FEW_FAST, floodRate } from "../load/load.ts";
import { type Finding, type Plan, rateFinding } from "../measure.ts";
import { USUAL_SITE } from "../site.ts";
import { Gateway } from "../wayside.ts";

/** What it costs to correct events all the time. */
export async function late(plan: Plan): Promise<Finding[]> {
  const start = (): Promise<Gateway> => Gateway.start(USUAL_SITE);
  const inOrder = await floodRate(plan, "in order", start, FEW_FAST);
  const rate = await floodRate(plan, "5% late", start, { ...FEW_FAST, lateShare: 0.05 });
  return [rateFinding("Ingest, 5% of readings up to a minute late", rate, "in order", inOrder, 0.5)];
}
