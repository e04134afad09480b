import { getHeapStatistics, setFlagsFromString } from "node:v8";

const LARGE_BYTES = 768 * 1024 * 1024;

/** Left to itself, V8 lets a heap grow by a tenth to three times what is alive in it before it collects again. */
export function keepHeapSmall(): void {
  setFlagsFromString("--heap-growing-percent=50");
}

/** A full collection delays alerts, so a gateway spends memory on having few until its heap is large. */
export function collectSeldom(): void {
  setFlagsFromString("--heap-growing-percent=150");
  setInterval(() => getHeapStatistics().used_heap_size > LARGE_BYTES && keepHeapSmall(), 1000).unref();
}
