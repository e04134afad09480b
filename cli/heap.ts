import { getHeapStatistics, setFlagsFromString } from "node:v8";

const LARGE_BYTES = 256 * 1024 * 1024;

/** Left to itself, V8 lets a heap grow to four times what is alive in it. */
export function keepHeapSmall(): void {
  setFlagsFromString("--heap-growing-percent=50");
}

/** A small heap under load would then be collected all the time, for little gain. */
export function keepLargeHeapSmall(): void {
  setInterval(() => getHeapStatistics().used_heap_size > LARGE_BYTES && keepHeapSmall(), 1000).unref();
}
