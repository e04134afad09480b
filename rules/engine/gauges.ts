/** One step in this many is timed. A prime, so that a fleet that reports in turn is sampled evenly. */
const SAMPLE_EVERY = 251;

export interface RuleGauge {
  errors: number;
  lastError: unknown;
  /** Estimated from a sample. */
  spentMs: number;
}

/** What each rule costs and how often it fails, for an engine that must outlive a rule's fault. */
export class RuleGauges {
  readonly byRule = new Map<string, RuleGauge>();
  private readonly now: () => number;
  private steps = 0;

  /** `now` gives milliseconds from any origin. */
  constructor(now: () => number) {
    this.now = now;
  }

  /** The time, if this step is one to be timed. */
  sample(): number | undefined {
    if (++this.steps < SAMPLE_EVERY) return undefined;
    this.steps = 0;
    return this.now();
  }

  /** Charges a rule for the time since `sinceMs`, and returns the time now. */
  charge(rule: string, sinceMs: number): number {
    const nowMs = this.now();
    this.of(rule).spentMs += (nowMs - sinceMs) * SAMPLE_EVERY;
    return nowMs;
  }

  failed(rule: string, error: unknown): void {
    const gauge = this.of(rule);
    gauge.errors += 1;
    gauge.lastError = error;
  }

  private of(rule: string): RuleGauge {
    let gauge = this.byRule.get(rule);
    if (!gauge) this.byRule.set(rule, (gauge = { errors: 0, lastError: undefined, spentMs: 0 }));
    return gauge;
  }
}
