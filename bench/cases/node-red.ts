import { FEW_FAST, floodRate } from "../load/load.ts";
import { type Finding, type Plan, rateFinding } from "../measure.ts";
import { startNodeRed } from "../peers/node-red.ts";
import { SPEEDING } from "../site.ts";
import { Gateway } from "../wayside.ts";

/** The usual do-it-yourself gateway, on a job that it can do. */
export async function nodeRed(plan: Plan): Promise<Finding[]> {
  const shape = { ...FEW_FAST, readings: 50_000 };
  const peer = await floodRate(plan, "Node-RED", startNodeRed, shape);
  const rate = await floodRate(plan, "Wayside", () => Gateway.start({ rules: [SPEEDING], fences: 0 }), shape);
  return [rateFinding("Dedupe and one overspeed rule", rate, "Mosquitto with Node-RED", peer, 4)];
}
