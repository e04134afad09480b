import { emptyTally } from "../../aggregates/tally.ts";
import { compileEventFilter } from "../../compile/event-input.ts";
import { gatherer } from "../../compile/measures.ts";
import type { Listener } from "../../compile/rule.ts";
import { allOf } from "../../compile/where.ts";
import type { Tally } from "../../records.ts";
import { emitPart, type WindowTerms } from "./parts.ts";

/** Makes a part of each event that an aggregate takes. */
export function paneListener(terms: WindowTerms): Listener {
  const { compiler, panes } = terms;
  const measures = terms.measures.filter(({ fromEvents }) => fromEvents);
  const groupOf = terms.grouping.reader((at, tree) => compiler.onEvents(at, tree));
  const takers = measures.map(({ fn, perDevice, at, valuesAt }) => {
    const whereAt = [...at, "where"];
    const where = compiler.tree(whereAt);
    const eventFilter = compileEventFilter(compiler, at, whereAt, where);
    // A count's condition says whose events it is about, as a `where` does.
    const counted =
      fn === "count" && !perDevice
        ? compileEventFilter(compiler, at, at, allOf([where, compiler.tree([...at, fn])]))
        : eventFilter;
    return {
      eventFilter,
      counted,
      gather: gatherer(
        perDevice ?? fn,
        valuesAt.map((each) => compiler.onEvents(each)),
      ),
    };
  });
  return {
    // The copy of a rule that another window is over does not hear that rule, just as the rule does not hear itself.
    mayRead: (rule) => rule.id !== compiler.rule.spec.copyOf && takers.some(({ counted }) => counted.mayRead(rule)),
    onEvent(event, out) {
      const byPane = new Map<number, { tallies: Tally[]; lastMs: number }>();
      for (const [index, { eventFilter, gather }] of takers.entries()) {
        const time = eventFilter.timeOf(event);
        if (time === undefined) continue;
        const { start } = panes.at(time);
        const { tallies, lastMs } = byPane.get(start) ?? { tallies: measures.map(emptyTally), lastMs: time };
        const tally = tallies[index] as Tally;
        gather(tally, event, time);
        if (tally.n > 0) byPane.set(start, { tallies, lastMs: Math.max(lastMs, time) });
      }
      for (const [start, { tallies, lastMs }] of byPane) {
        const share = {
          group: groupOf(event),
          pane: panes.at(start),
          source: event.id,
          device: event.device,
          status: "closed" as const,
        };
        emitPart(terms, share, measures, tallies, lastMs, out);
      }
    },
  };
}
