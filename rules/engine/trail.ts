import { type RecordStream, recordId } from "../records.ts";
import type { Output, PartOutput } from "./outputs.ts";
import type { Shelf } from "./ports.ts";

export interface TimeRange {
  from: number;
  to: number;
}

export function spanning(a: TimeRange | null, b: TimeRange | null): TimeRange | null {
  return a && b ? { from: Math.min(a.from, b.from), to: Math.max(a.to, b.to) } : (a ?? b);
}

/** What a track and a group both keep: which outputs are theirs, and what is still to be run again. */
export abstract class Trail {
  readonly name: string;
  /** The addresses of the provisional outputs. */
  live: string[] = [];
  /** The addresses of the outputs sealed since the last mark. */
  sealed: string[] = [];
  /** The times at which the input has changed, and those that a rewind is dealing with now. */
  late: TimeRange | null = null;
  rewinding: TimeRange | null = null;
  /** Input up to this time has been forgotten, and can no longer change. */
  floor = Number.MIN_SAFE_INTEGER;
  /** The uptime at which it next needs a look. */
  dueAt = Number.POSITIVE_INFINITY;
  /** The last checkpoint that has its head, and whether it has changed since. */
  cut = 0;
  changed = false;
  removed = false;

  constructor(name: string) {
    this.name = name;
  }

  get marks(): string {
    return `m${this.name}`;
  }

  abstract head(): string;

  protected trailHead(): TrailHead {
    const { live, sealed, floor, dueAt } = this;
    return {
      live,
      sealed,
      late: spanning(this.late, this.rewinding),
      floor,
      dueAt: Number.isFinite(dueAt) ? dueAt : null,
    };
  }

  protected loadTrail({ live, sealed, late, floor }: TrailHead): void {
    this.live = live;
    this.sealed = sealed;
    this.late = late;
    this.floor = floor;
  }
}

export interface TrailHead {
  live: string[];
  sealed: string[];
  late: TimeRange | null;
  floor: number;
  dueAt: number | null;
}

/** The state after all input up to and including `time`, and what was sealed since the mark before. */
export interface Mark {
  time: number;
  state: string;
  sealed: string[];
}

function markOf(entry: { time: number; value: string } | undefined): Mark | undefined {
  if (!entry) return undefined;
  const cut = entry.value.indexOf("\n");
  const sealed = cut === 0 ? [] : entry.value.slice(0, cut).split(",");
  return { time: entry.time, sealed, state: entry.value.slice(cut + 1) };
}

export const markBefore = (shelf: Shelf, trail: Trail, time: number): Mark | undefined =>
  markOf(shelf.before(trail.marks, time));
export const markAfter = (shelf: Shelf, trail: Trail, time: number): Mark | undefined =>
  markOf(shelf.after(trail.marks, time, 1)[0]);

export function putMark(shelf: Shelf, trail: Trail, { time, state, sealed }: Mark): void {
  shelf.set(trail.marks, time, "-", `${sealed.join(",")}\n${state}`);
}

export function removeMark(shelf: Shelf, trail: Trail, { time }: Mark): void {
  shelf.set(trail.marks, time, "-", undefined);
}

export function groupName({ rule, group }: Pick<PartOutput, "rule" | "group">): string {
  return recordId(rule.id, rule.type, rule.merger?.lineage ?? "", ...group);
}

/** Where an output is kept: enough to remove it. It holds no comma or line break. */
export function addressOf(output: Output, owner: Trail): string {
  if (output.type === "record") return `${output.stream} ${output.record.id}`;
  if (output.type === "punch") return `punch ${recordId(output.driver)} ${output.time} ${recordId(owner.name)}`;
  return `part ${groupName(output)} ${output.time} ${recordId(output.part[1])}`;
}

export interface Address {
  type: RecordStream | "part" | "punch";
  /** A record's id, a group's name, or a driver's. */
  name: string;
  time: number;
  id: string;
}

export function parseAddress(address: string): Address {
  const [type, name = "", time, id = ""] = address.split(" ");
  return { type: type as Address["type"], name, time: Number(time), id };
}
