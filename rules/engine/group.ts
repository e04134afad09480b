import type { Scalar } from "../records.ts";
import type { EngineClock } from "./ports.ts";
import type { Track } from "./track.ts";
import { Trail, type TrailHead } from "./trail.ts";

const WITNESSES = 3;

export interface GroupHead extends TrailHead {
  rule: string;
  values: Scalar[];
  patient: boolean;
  witnesses: string[];
  seen: number;
  deadline: number | null;
}

/** Whatever spans devices under one rule (a driver, a city, a feeder), as the running engine knows it. */
export class Group extends Trail {
  readonly rule: string;
  readonly values: Scalar[];
  readonly patient: boolean;
  /** The state after all its parts, as `GroupRun` saves it. */
  state: string | undefined = undefined;
  /** The tracks that last gave it parts. Its time is theirs. */
  witnesses: Track[] = [];
  /** The latest reading time among all the witnesses that it has had. */
  seen = Number.MIN_SAFE_INTEGER;
  deadline = Number.POSITIVE_INFINITY;
  /** Whether its records are behind its parts or its clock, and when it was last brought up to date. */
  stale = false;
  freshAt = Number.NEGATIVE_INFINITY;
  /** Whether a rewind of a track is among the reasons why it is stale. */
  corrected = false;
  /** Whether the store has a head of it among the sleepers. */
  storedAsleep = false;

  constructor(name: string, { rule, values, patient }: Pick<GroupHead, "rule" | "values" | "patient">) {
    super(name);
    this.rule = rule;
    this.values = values;
    this.patient = patient;
  }

  get parts(): string {
    return `p${this.name}`;
  }

  get awake(): boolean {
    return this.stale || this.rewinding !== null || this.live.length > 0 || Number.isFinite(this.deadline);
  }

  witness(track: Track): void {
    if (this.witnesses.includes(track)) return;
    this.witnesses[WITNESSES - 1]?.removeWatcher(this);
    this.witnesses = [track].concat(this.witnesses.slice(0, WITNESSES - 1));
  }

  /** The most advanced of its witnesses' clocks. Where there are several, one that runs ahead of real time is not believed. */
  runningClock({ uptimeMs, ceilingMs }: EngineClock): number {
    const ceiling = this.witnesses.length > 1 ? ceilingMs : Number.POSITIVE_INFINITY;
    let clock = Number.MIN_SAFE_INTEGER;
    for (const track of this.witnesses) {
      clock = Math.max(clock, Math.min(ceiling, track.clockAt(uptimeMs)));
      this.seen = Math.max(this.seen, Math.min(ceiling, track.newest));
    }
    return clock;
  }

  /** The same, but never earlier than a reading that it has gone by before. */
  clock(clock: EngineClock): number {
    return Math.max(this.runningClock(clock), this.seen);
  }

  head(): string {
    const { rule, values, patient, seen } = this;
    const deadline = Number.isFinite(this.deadline) ? this.deadline : null;
    const head: GroupHead = {
      rule,
      values,
      patient,
      seen,
      deadline,
      witnesses: this.witnesses.map(({ name }) => name),
      ...this.trailHead(),
    };
    if (this.stale || this.rewinding) head.dueAt = 0;
    return `${JSON.stringify(head)}\n${this.state ?? ""}`;
  }

  static load(
    name: string,
    saved: string,
    trackNamed: (name: string) => Track | undefined,
  ): { group: Group; dueAt: number | null } {
    const [first = "", state] = saved.split("\n");
    const head = JSON.parse(first) as GroupHead;
    const group = new Group(name, head);
    group.loadTrail(head);
    group.state = state || undefined;
    group.seen = head.seen;
    group.stale = head.dueAt === 0;
    group.deadline = head.deadline ?? Number.POSITIVE_INFINITY;
    group.witnesses = head.witnesses.flatMap((witness) => trackNamed(witness) ?? []);
    return { group, dueAt: head.dueAt };
  }
}
