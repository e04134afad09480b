import { FEW_FAST, floodRate } from "../load/load.ts";
import { type Finding, type Plan, rateFinding } from "../measure.ts";
import { USUAL_SITE } from "../site.ts";
import { Gateway } from "../wayside.ts";

export async function fences(plan: Plan): Promise<Finding[]> {
  const rateWith = (count: number): Promise<number> =>
    floodRate(plan, `${count} fences`, () => Gateway.start({ ...USUAL_SITE, fences: count }), FEW_FAST);
  const few = await rateWith(100);
  return [rateFinding("Ingest, 100,000 fences", await rateWith(100_000), "100 fences", few, 0.8)];
}
