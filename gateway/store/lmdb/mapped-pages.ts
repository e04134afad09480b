import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

// Each page that LMDB has ever read stays in the process's resident memory, so that grows to the size of the store.
// Here Linux is told to take those pages out of the process. They stay in its cache, and the next read maps them again.

/** Of all mapped files together. About 55 MB of it is Node itself. */
const MOST_MAPPED_BYTES = 96 * 1024 * 1024;
const USES_A_CHECK = 256;
const MADV_DONTNEED = 4;
const SHARED_READ_ONLY_MAP = /^(\w+)-(\w+) r--s \S+ \S+ \d+ +(.+)$/gm;

type Advise = (address: bigint, length: bigint, advice: number) => number;

/** One entry for each time that this thread has a file open. No other thread can unmap those meanwhile. */
const files: string[] = [];
let uses = 0;
let isPossible = process.platform === "linux";
let madvise: Advise | undefined;

function loadAdvise(): Advise {
  const koffi = createRequire(import.meta.url)("koffi") as typeof import("koffi");
  return koffi.load(null).func("int madvise(uintptr_t, size_t, int)") as Advise;
}

function releaseIfMany(): void {
  const mappedKiB = /^RssFile:\s*(\d+)/m.exec(readFileSync("/proc/self/status", "utf8"))?.[1];
  if (!(1024 * Number(mappedKiB) > MOST_MAPPED_BYTES)) return;
  madvise ??= loadAdvise();
  for (const [, from, to, file] of readFileSync("/proc/self/maps", "utf8").matchAll(SHARED_READ_ONLY_MAP)) {
    if (!files.includes(file as string)) continue;
    const address = BigInt(`0x${from}`);
    madvise(address, BigInt(`0x${to}`) - address, MADV_DONTNEED);
  }
}

/** Takes the real path of a file that LMDB has opened. The function that it returns must be called before it closes. */
export function watchMappedFile(file: string): () => void {
  let isWatched = true;
  files.push(file);
  return () => {
    if (isWatched) files.splice(files.indexOf(file), 1);
    isWatched = false;
  };
}

/** To be called for the rows that have been read or written. */
export function noteMappedUse(rows: number): void {
  if ((uses += rows) < USES_A_CHECK || !isPossible) return;
  uses = 0;
  try {
    releaseIfMany();
  } catch (error) {
    // Nothing depends on this: the system also takes the pages back when it needs them. Open files may be short for now.
    isPossible = ["EMFILE", "ENFILE"].includes((error as NodeJS.ErrnoException).code ?? "");
  }
}
