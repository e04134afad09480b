import { readdirSync } from "node:fs";
import { constants, getPriority, setPriority } from "node:os";

// With more busy threads than cores, the one that carries alerts would wait tens of milliseconds for its turn.
// Only on Linux does a thread have a priority of its own.
const IS_LINUX = process.platform === "linux";
/** A thread that is this much nicer gets a tenth of a core that another wants too. */
const NICER = 10;
/** Node starts the main thread, one for timed tasks, and then the four on which V8 collects and compiles. */
const V8_THREADS = { first: 2, end: 6 };
/** Ids are given in order, and begin again below this at the latest. */
const MOST_IDS = 2 ** 22;

/** Lowers the priority of a thread, by default the calling one. */
export function giveWay(thread = 0): void {
  try {
    if (IS_LINUX) setPriority(thread, Math.min(constants.priority.PRIORITY_LOW, getPriority() + NICER));
  } catch {
    // A sandbox may forbid it. Alerts are then a little slower on a busy machine, and nothing else changes.
  }
}

/** None where the system has no `/proc`, or a sandbox hides it. */
function threadIds(): number[] {
  try {
    return readdirSync("/proc/self/task").map(Number);
  } catch {
    return [];
  }
}

/** The same for the threads that work for V8. */
export function haveV8GiveWay(): void {
  const order = (thread: number): number => (thread - process.pid + MOST_IDS) % MOST_IDS;
  const threads = threadIds().sort((a, b) => order(a) - order(b));
  for (const thread of threads.slice(V8_THREADS.first, V8_THREADS.end)) giveWay(thread);
}
