import { closeSync, existsSync, openSync, readFileSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { Random } from "../devices-sim/random.ts";
import { CACHE } from "./machine.ts";

const METERS = 52_000;
const FROM_MS = Date.UTC(2026, 2, 2);
const EVERY_MS = 15 * 60_000;
const ROWS_A_DAY = 96;

/** One meter's day, as the daily voltage rule sees it. `day` is YYYY-MM-DD. */
export interface MeterDay {
  meter: string;
  day: string;
  lowest: number;
  highest: number;
  status: number;
}

/** A sum over all rows of a result that is the same in any order, and changes when any value of any row does. */
export class Digest {
  private rows = 0;
  private sum = 0;

  add({ meter, day, lowest, highest, status }: MeterDay): void {
    const values = [
      Number(meter.slice(1)),
      Date.parse(day) / 86_400_000,
      Math.round(lowest * 10),
      Math.round(highest * 10),
      status,
    ];
    this.rows++;
    this.sum += Math.floor(new Random(0, ...values).next() * 2 ** 24);
  }

  toString(): string {
    return `${this.rows} rows, checksum ${this.sum}`;
  }
}

export interface MeterFile {
  path: string;
  /** Throws unless the digest is that of the right result. */
  check(who: string, digest: Digest): void;
}

/** Rows come as a collector gets them: every meter once for each quarter of an hour. Voltages are in tenths. */
function generate(path: string, rows: number): Digest {
  const random = new Random(1);
  const digest = new Digest();
  const names = Array.from({ length: METERS }, (_, index) => `m${String(index).padStart(6, "0")}`);
  const texts = Array.from({ length: 4000 }, (_, tenths) => (tenths / 10).toFixed(1));
  const lowest = new Float64Array(METERS).fill(Infinity);
  const highest = new Float64Array(METERS);
  const volts = (meter: number): string => {
    const odd = random.next();
    const tenths = Math.round(
      odd < 2e-4 ? random.between(1700, 1990) : odd > 1 - 2e-5 ? random.between(2990, 3900) : 2240 + random.noise(120),
    );
    lowest[meter] = Math.min(lowest[meter]!, tenths);
    highest[meter] = Math.max(highest[meter]!, tenths);
    return texts[tenths]!;
  };
  const endDay = (day: string): void => {
    for (const [index, meter] of names.entries()) {
      const [low, high] = [lowest[index]! / 10, highest[index]! / 10];
      if (high > 0) digest.add({ meter, day, lowest: low, highest: high, status: high > 300 ? -1 : low < 198 ? 1 : 0 });
    }
    lowest.fill(Infinity);
    highest.fill(0);
  };

  const file = openSync(path, "w");
  writeSync(file, "device,ts,va,vb,vc\n");
  for (let round = 0, left = rows; left > 0; round++, left -= METERS) {
    const time = new Date(FROM_MS + round * EVERY_MS).toISOString().slice(0, 19).replace("T", " ");
    writeFileSync(
      file,
      names
        .slice(0, left)
        .map((name, meter) => `${name},${time},${volts(meter)},${volts(meter)},${volts(meter)}\n`)
        .join(""),
    );
    if ((round + 1) % ROWS_A_DAY === 0 || left <= METERS) endDay(time.slice(0, 10));
  }
  closeSync(file);
  return digest;
}

/** A CSV of three-phase voltages, generated once and kept in the cache with the digest of its daily results. */
export function meterFile(rows: number): MeterFile {
  const path = join(CACHE, `meters-${rows}.csv`);
  if (!existsSync(`${path}.digest`)) {
    console.error(`  writing ${path}`);
    writeFileSync(`${path}.digest`, generate(path, rows).toString());
  }
  const right = readFileSync(`${path}.digest`, "utf8");
  return {
    path,
    check(who, digest) {
      if (digest.toString() !== right)
        throw new Error(`Wrong output: ${who} gave ${digest.toString()} where ${right} is due.`);
    },
  };
}
