import { setTimeout as sleep } from "node:timers/promises";

const FIRST_MS = 100;
const LONGEST_MS = 10_000;

/** Waits after so many failures in a row, or until the signal. Jitter keeps a fleet of gateways from retrying in step. */
export async function backOff(failures: number, signal: AbortSignal): Promise<void> {
  await pause(Math.min(LONGEST_MS, FIRST_MS * 2 ** (failures - 1)) * (0.5 + Math.random() / 2), signal);
}

/** Waits so long, or until the signal. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => {});
}
