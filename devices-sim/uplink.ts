import TinyQueue from "tinyqueue";
import type { Random } from "./random.ts";
import type { Message, Sample } from "./sample.ts";

/** Each is a share, from 0 to 1. None of them loses or alters a reading. */
export interface LinkFaults {
  /** Of messages: sent a second time, as after a lost acknowledgement. */
  duplicates?: number;
  /** Of readings: up to a minute late. */
  delay?: number;
  /** Of the time: out of coverage. Back in it, the device sends its live reading first and what it kept afterwards. */
  backlog?: number;
}

const OUTAGE_MS = { shortest: 60_000, longest: 600_000 };
const MEAN_OUTAGE_MS = (OUTAGE_MS.shortest + OUTAGE_MS.longest) / 2;
const BATCH_READINGS = 100;

type Sending = Pick<Message, "atMs" | "body">;

/** One device's readings as its mobile link delivers them, in the order of `atMs`. */
export function* uplink(samples: Iterable<Sample>, faults: LinkFaults, random: Random): Generator<Sending> {
  const { duplicates = 0, delay = 0, backlog = 0 } = faults;
  const meanCoveredMs = (MEAN_OUTAGE_MS * (1 - backlog)) / backlog;
  const waiting = new TinyQueue<Sending>([], (a, b) => a.atMs - b.atMs);
  const kept: Sample[] = [];
  let offlineUntilMs = -Infinity;
  let lastMs: number | undefined;

  const send = (atMs: number, body: Sending["body"]): void => {
    waiting.push({ atMs, body });
    if (random.chance(duplicates)) waiting.push({ atMs: atMs + Math.ceil(random.between(0, 5000)), body });
  };
  const upload = (fromMs: number): void => {
    for (let atMs = fromMs + 1; kept.length > 0; atMs++) send(atMs, kept.splice(0, BATCH_READINGS));
  };

  for (const sample of samples) {
    const { ts } = sample;
    if (ts >= offlineUntilMs && random.chance((ts - (lastMs ?? ts)) / meanCoveredMs)) {
      offlineUntilMs = ts + random.between(OUTAGE_MS.shortest, OUTAGE_MS.longest);
    }
    lastMs = ts;
    if (ts < offlineUntilMs) kept.push(sample);
    else {
      send(random.chance(delay) ? ts + Math.ceil(random.between(0, 60_000)) : ts, sample);
      upload(ts);
    }
    while (waiting.length > 0 && waiting.peek()!.atMs <= ts) yield waiting.pop()!;
  }
  if (lastMs !== undefined) upload(lastMs);
  while (waiting.length > 0) yield waiting.pop()!;
}
