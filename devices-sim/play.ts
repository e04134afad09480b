import { setImmediate as breathe, setTimeout as sleep } from "node:timers/promises";
import type { Publisher } from "./publisher.ts";
import type { Message } from "./sample.ts";

/** A long wait goes in steps, so that a refusal or a stop is noticed during it. */
const LONGEST_SLEEP_MS = 250;
/** Messages between two turns of the event loop, in which they leave and acknowledgements come in. */
const BURST = 200;

/** When, by this machine's clock, a message is due. */
export type Schedule = (atMs: number) => number;

/** Plays from `fromMs` on at `speed` times the real pace, starting at `startMs`. Infinity is as fast as possible. */
export function atSpeed(fromMs: number, speed: number, startMs: number): Schedule {
  return (atMs) => startMs + (atMs - fromMs) / speed;
}

/** Publishes each message when it is due, or as soon after as the gateway allows. */
export async function play(messages: Iterable<Message>, publisher: Publisher, dueMs: Schedule): Promise<void> {
  let count = 0;
  for (const message of messages) {
    const due = dueMs(message.atMs);
    await publisher.room();
    while (due > Date.now()) {
      await sleep(Math.min(due - Date.now(), LONGEST_SLEEP_MS));
      await publisher.room();
    }
    publisher.send(message);
    if (++count % BURST === 0) await breathe();
  }
}
