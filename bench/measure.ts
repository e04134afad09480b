/** How much measuring the command line asks for. */
export interface Plan {
  runs: number;
  warmUp: boolean;
  /** The length of a run that is timed, not counted. */
  seconds: number;
  /** What every fixed size (rows, readings, devices, the soak) is multiplied by. Only 1 gives figures to quote. */
  scale: number;
}

/** One line of the report. */
export interface Finding {
  work: string;
  measured: string;
  /** The peer's figure, or whatever else puts `measured` in proportion. */
  beside: string;
  target: string;
  met: boolean;
}

export type Benchmark = (plan: Plan) => Promise<Finding[]>;

export function percentile(values: readonly number[], share: number): number {
  if (values.length === 0) throw new Error("Nothing was measured: make the runs longer.");
  return values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1]!;
}

export function figure(value: number): string {
  return value.toLocaleString(
    "en",
    Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  );
}

export function scaled(size: number, plan: Plan): number {
  return Math.ceil(size * plan.scale);
}

/** Runs `run` after a warm-up, shows each run, and gives the median of each figure. */
export async function medians<Name extends string>(
  plan: Plan,
  label: string,
  run: () => Promise<Record<Name, number>>,
): Promise<Record<Name, number>> {
  const results: Record<string, number>[] = [];
  for (let count = plan.warmUp ? 0 : 1; count <= plan.runs; count++) {
    const result: Record<string, number> = await run();
    const shown = Object.entries(result).map(([name, value]) => `${name} ${figure(value)}`);
    console.error(`  ${label}, ${count === 0 ? "warm-up" : `run ${count}`}: ${shown.join(", ")}`);
    if (count > 0) results.push(result);
  }
  const median = (name: string): number =>
    percentile(
      results.map((result) => result[name]!),
      0.5,
    );
  return Object.fromEntries(Object.keys(results[0]!).map((name) => [name, median(name)])) as Record<Name, number>;
}

/** A rate, as a multiple of another from the same run. */
export function rateFinding(work: string, rate: number, peer: string, peerRate: number, atLeast: number): Finding {
  return {
    work,
    measured: `${figure(rate / peerRate)}× (${figure(rate)}/s)`,
    beside: `${peer}: ${figure(peerRate)}/s`,
    target: `${atLeast}× or more`,
    met: rate / peerRate >= atLeast,
  };
}

export function boundFinding(work: string, value: number, under: number, unit: string, beside = ""): Finding {
  return { work, measured: `${figure(value)} ${unit}`, beside, target: `under ${under} ${unit}`, met: value < under };
}
