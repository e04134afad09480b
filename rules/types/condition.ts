import { emptyTally, mergeTally, tallyValue } from "../aggregates/tally.ts";
import type { Sample } from "../enrich/sample.ts";
import { isIdFigure, isInFigure } from "../erasure/figures.ts";
import { pathsOf } from "../expression/parse.ts";
import type { Tally } from "../records.ts";
import { DURATION_THRESHOLD_SCHEMA } from "../compile/thresholds.ts";
import { type RuleCompiler, EXPRESSION_SCHEMA } from "../compile/rule-compiler.ts";
import { aggregateSchema, measuresOf, readingGatherer } from "../compile/measures.ts";
import { type RuleType, type SpecPath, URGENCY } from "../compile/rule.ts";
import { type Figures, EPISODE_MIGRATIONS, episodeDetector } from "../compile/episode.ts";

/** These measure the way to a reading, so an episode has its last reading's and not its first's. */
const OF_INTERVAL = ["elapsed", "distance", "fuelUsed", "energy"];

/** `doubtful` gathers while the episode looks over, and counts if it goes on after all. */
type Gathered = { sure: Tally; doubtful: Tally }[];

function aggregates(compiler: RuleCompiler): Figures<Gathered> {
  const measures = measuresOf(compiler).map((measure) => {
    const trees = measure.valuesAt.flatMap((at) => compiler.tree(at) ?? []);
    const ofInterval = trees.flatMap(pathsOf).some(([head]) => OF_INTERVAL.includes(String(head)));
    return { ...measure, ofInterval, gather: readingGatherer(compiler, measure) };
  });
  return {
    start: () => measures.map(() => ({ sure: emptyTally(), doubtful: emptyTally() })),
    take(gathered, sample, phase, out) {
      for (const [index, { fn, ofInterval, gather }] of measures.entries()) {
        const each = gathered[index] as Gathered[number];
        if (phase === "first" && ofInterval) continue;
        if (phase === "within" && each.doubtful.n > 0) {
          mergeTally(fn, each.sure, each.doubtful);
          each.doubtful = emptyTally();
        }
        const doubtful = phase === "after" || (phase === "ending" && !ofInterval);
        gather(doubtful ? each.doubtful : each.sure, sample, sample.ts);
        out.changed(URGENCY.later);
      }
    },
    name: (gathered, driver) =>
      measures.some(
        ({ name }, index) =>
          isIdFigure(driver, compiler.rule.spec, name) &&
          Object.values(gathered[index] ?? {}).some((tally) => isInFigure(driver, tally)),
      ),
    data: (gathered) =>
      Object.fromEntries(
        measures.map(({ name, fn, orNull }, index) => [
          name,
          tallyValue(fn, gathered[index]?.sure ?? emptyTally(), orNull),
        ]),
      ),
  };
}

function test(compiler: RuleCompiler, at: SpecPath): (sample: Sample) => boolean | undefined {
  const getter = compiler.onReadings(at, "held");
  return (sample) => {
    const value = getter(sample);
    return typeof value === "boolean" ? value : undefined;
  };
}

export const condition: RuleType = {
  description: "An event for as long as an expression holds.",
  properties: {
    when: { ...EXPRESSION_SCHEMA, description: "The condition." },
    for: { ...DURATION_THRESHOLD_SCHEMA, description: "How long it must hold before the event is raised. Default 0s." },
    clear: {
      type: "object",
      properties: { when: EXPRESSION_SCHEMA, for: DURATION_THRESHOLD_SCHEMA },
      additionalProperties: false,
      description: "What ends a raised event, and for how long that must hold. Default: `when` no longer holds.",
    },
    aggregate: aggregateSchema({}),
  },
  required: ["when"],
  example: { id: "idling", type: "condition", when: "ignition && speed < 2", for: "5m", level: "warn" },
  migrations: EPISODE_MIGRATIONS,
  compile(compiler) {
    const holds = test(compiler, ["when"]);
    const fails = (sample: Sample): boolean | undefined => {
      const held = holds(sample);
      return held === undefined ? undefined : !held;
    };
    const clears = compiler.value(["clear", "when"]) === undefined ? fails : test(compiler, ["clear", "when"]);
    return { detector: episodeDetector(compiler, { holds, clears, figures: aggregates(compiler) }) };
  },
};
