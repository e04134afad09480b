/**
 * Percentiles come from counts in logarithmic buckets, which merge by addition and so give the same answer here and on
 * Flink. A magnitude m falls in bucket ceil(log(m) / log(GAMMA)) + OFFSET, negated for negative values; zero, and
 * anything too small for bucket 1, falls in bucket 0. Bucket order is therefore value order.
 */
export const GAMMA = 1.015;
export const OFFSET = 2000;

export function bucketOf(value: number): number {
  const bucket = Math.ceil(Math.log(Math.abs(value)) / Math.log(GAMMA)) + OFFSET;
  return bucket < 1 ? 0 : Math.sign(value) * bucket;
}

/** The value that stands for a bucket: within 0.75% of all that falls in it. */
function bucketValue(bucket: number): number {
  return (Math.sign(bucket) * 2 * GAMMA ** (Math.abs(bucket) - OFFSET)) / (GAMMA + 1);
}

/** By nearest rank: the first bucket at which the running count reaches `percent` of all. */
export function percentile(bins: Record<string, number>, count: number, percent: number): number | null {
  let seen = 0;
  const buckets = Object.keys(bins).map(Number);
  for (const bucket of buckets.sort((a, b) => a - b)) {
    seen += bins[bucket] ?? 0;
    if (seen * 100 >= count * percent) return bucketValue(bucket);
  }
  return null;
}
