import { getHeapStatistics, setFlagsFromString } from "node:v8";

const LARGE_BYTES = 768 * 1024 * 1024;

/** Left to itself, V8 lets a heap grow by a tenth to three times what is alive in it before it collects again. */
function growBy(percent: number): void {
  setFlagsFromString(`--heap-growing-percent=${percent}`);
}

/** V8 would see that what the first readings made lives long, and put that of every later one among the old objects too. */
function keepNewObjectsYoung(): void {
  setFlagsFromString("--no-allocation-site-pretenuring");
}

/**
 * V8 would have the main thread help with a full collection until that ends within half a second, which holds up alerts for
 * 0.2 s. Now it helps only in step with what it allocates, and V8's other threads do the rest.
 */
function collectWithoutHurry(): void {
  setFlagsFromString("--no-incremental-marking-task");
}

export function keepHeapSmall(): void {
  keepNewObjectsYoung();
  growBy(50);
}

/** A full collection delays alerts, so a gateway spends memory on having few until its heap or its fleet is large. */
export function collectSeldom(isFleetLarge: () => boolean): void {
  keepNewObjectsYoung();
  collectWithoutHurry();
  growBy(150);
  setInterval(() => (isFleetLarge() || getHeapStatistics().used_heap_size > LARGE_BYTES) && growBy(15), 1000).unref();
}
