import { FEW_FAST, floodRate } from "../load/load.ts";
import { type Finding, type Plan, rateFinding } from "../measure.ts";
import { THREE_RULES, USUAL_SITE } from "../site.ts";
import { Gateway } from "../wayside.ts";

const RULES = 1000;
const TRUCKS = 1000;

/** Each fleet has its own copy of the three rules, so that both sides raise the same events. */
export async function rules(plan: Plan): Promise<Finding[]> {
  const each = THREE_RULES.length;
  const fleets = Array.from({ length: TRUCKS }, (_, index) => `fleet${index % Math.floor(RULES / each)}`);
  const many = Array.from({ length: RULES }, (_, index) => ({
    ...THREE_RULES[index % each],
    id: `rule${index}`,
    where: `attrs.fleet == 'fleet${Math.floor(index / each)}'`,
  }));
  const shape = { ...FEW_FAST, trucks: TRUCKS };
  const few = await floodRate(plan, "3 rules", () => Gateway.start({ ...USUAL_SITE, fleets }), shape);
  const rate = await floodRate(plan, "1,000 rules", () => Gateway.start({ ...USUAL_SITE, fleets, rules: many }), shape);
  return [rateFinding("Ingest, 1,000 rules limited to a fleet each", rate, "3 rules", few, 0.5)];
}
