/** A repeatable source of chance. Each `stream` of a seed is independent, so adding a device changes no other. */
export class Random {
  private state = 0;

  constructor(seed: number, ...stream: number[]) {
    for (const part of [seed, ...stream]) this.state = scramble(this.state + GOLDEN + part);
  }

  /** At least 0 and below 1. */
  next(): number {
    this.state = (this.state + GOLDEN) | 0;
    return (scramble(this.state) >>> 0) / 2 ** 32;
  }

  between(low: number, high: number): number {
    return low + (high - low) * this.next();
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  /** Within ±`size`, and mostly near 0. */
  noise(size: number): number {
    return (this.next() - this.next()) * size;
  }
}

const GOLDEN = 0x9e3779b9 | 0;

/** MurmurHash3's finaliser: every bit of the input changes about half of the output. */
function scramble(value: number): number {
  let bits = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return bits ^ (bits >>> 16);
}
