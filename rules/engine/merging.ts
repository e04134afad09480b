import type { EventRecord, ResultRecord } from "../records.ts";
import type { Rule } from "../types/rule.ts";
import type { Editions } from "./edition.ts";
import { GroupRun } from "./group-run.ts";
import { Collector, type Output, type PartOutput } from "./outputs.ts";
import { momentsOf } from "./rewind.ts";

/** The second stage in one go, for when every part is known. */
export class Merging {
  private readonly editions: Editions;
  private readonly events: EventRecord[] = [];
  private readonly results: ResultRecord[] = [];
  private readonly groups = new Map<Rule, Map<string, PartOutput[]>>();

  constructor(editions: Editions) {
    this.editions = editions;
  }

  add(outputs: Output[]): void {
    for (const output of outputs) {
      if (output.type === "record" && output.stream === "events") this.events.push(output.record as EventRecord);
      if (output.type === "record" && output.stream === "results") this.results.push(output.record as ResultRecord);
      if (output.type !== "part") continue;
      const groups = this.groups.get(output.rule) ?? new Map<string, PartOutput[]>();
      const name = JSON.stringify(output.group);
      const parts = groups.get(name) ?? [];
      parts.push(output);
      this.groups.set(output.rule, groups.set(name, parts));
    }
  }

  finish(clock: number): { events: EventRecord[]; results: ResultRecord[] } {
    const out = new Collector(this.editions.current, false);
    for (const rule of this.speakersFirst()) {
      const groups = this.groups.get(rule) ?? new Map<string, PartOutput[]>();
      for (const [name, parts] of groups) {
        mergeGroup(parts, this.editions, clock, out);
        groups.delete(name);
        this.add(out.take());
      }
    }
    return { events: this.events, results: this.results };
  }

  /** The rules, each before those that read its events. */
  private speakersFirst(): Rule[] {
    const { current } = this.editions;
    const done = new Set<Rule>();
    const visit = (rule: Rule): void => {
      if (done.has(rule)) return;
      current.listenersOf(rule).forEach(visit);
      done.add(rule);
    };
    current.site.rules.forEach(visit);
    return [...done].reverse();
  }
}

/** Runs all the parts of one group, of which there is at least one, and emits its records as they are at `clock`. */
export function mergeGroup(parts: PartOutput[], editions: Editions, clock: number, out: Collector): GroupRun {
  const { rule, group } = parts[0] as PartOutput;
  const run = new GroupRun({ rule: rule.id, values: group }, editions);
  parts.sort((a, b) => a.time - b.time);
  for (const { time, items } of momentsOf(parts, (each) => each.time)) {
    run.step(
      time,
      items.map(({ part }) => part),
      clock,
      out,
    );
  }
  run.view(clock, out);
  return run;
}
