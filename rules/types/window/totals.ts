import { addValue, emptyTally, mergedValue, mergeTally, tallyValue } from "../../aggregates/tally.ts";
import { figuresWithout } from "../../erasure/figures.ts";
import type { Subject } from "../../erasure/subject.ts";
import { compareText } from "../../reading.ts";
import type { Scalar, Tally } from "../../records.ts";
import type { WindowMeasure, WindowPart, WindowTerms } from "./parts.ts";

/** All devices' tallies of one pane, by slot; a `perDevice` aggregate has one for each device, under `<slot>/<device>`. */
export type Totals = Record<string, Tally>;

/** Adds one device's tallies, which are by slot. */
export function addTallies(measures: WindowMeasure[], totals: Totals, device: string | null, tallies: Totals): void {
  for (const { slot, fn, perDevice } of measures) {
    const tally = tallies[slot];
    if (tally)
      mergeTally(perDevice ?? fn, (totals[perDevice ? `${slot}/${device ?? ""}` : slot] ??= emptyTally()), tally);
  }
}

export function totalsOf(measures: WindowMeasure[], parts: WindowPart[]): Totals {
  const totals: Totals = {};
  parts.sort((a, b) => compareText(a.device ?? "", b.device ?? ""));
  for (const { device, tallies } of parts) addTallies(measures, totals, device, tallies);
  return totals;
}

export function addTotals(measures: WindowMeasure[], totals: Totals, added: Totals): void {
  for (const [key, tally] of Object.entries(added)) {
    const measure = measures.find(({ slot }) => key.startsWith(slot));
    if (measure) mergeTally(measure.perDevice ?? measure.fn, (totals[key] ??= emptyTally()), tally);
  }
}

/** One aggregate's value over the panes of a row. */
export function valueOver({ slot, fn, perDevice, orNull }: WindowMeasure, panes: Totals[]): Scalar {
  if (!perDevice) {
    const tallies = panes.map((totals) => totals[slot]).filter((tally) => tally !== undefined);
    return mergedValue(fn, tallies, orNull);
  }
  const whole = emptyTally();
  const devices: Totals = {};
  for (const totals of panes) {
    for (const [name, tally] of Object.entries(totals)) {
      if (name.startsWith(`${slot}/`)) mergeTally(perDevice, (devices[name] ??= emptyTally()), tally);
    }
  }
  for (const name of Object.keys(devices).sort()) {
    const tally = devices[name] as Tally;
    addValue(fn, whole, tallyValue(perDevice, tally), tally.t ?? 0);
  }
  return tallyValue(fn, whole, orNull);
}

/** Without an erased device's own tallies, and without the subject's id in the others. */
export function totalsWithout({ compiler, measures }: WindowTerms, totals: Totals, subject: Subject): Totals {
  const slotOf = (key: string): string => key.split("/", 1)[0] as string;
  const others = Object.entries(totals).filter(([key]) => !subject.isDevice(key.slice(slotOf(key).length + 1)));
  const nameOf = (key: string): string | undefined => measures.find(({ slot }) => slot === slotOf(key))?.name;
  return figuresWithout(subject, compiler.rule.spec, Object.fromEntries(others), nameOf);
}
