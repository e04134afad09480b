import { closeSync, existsSync, fstatSync, openSync, readSync, rmSync, statSync } from "node:fs";
import { endianness } from "node:os";
import { join } from "node:path";

// LMDB trusts its file: it takes an empty one for a new table, and a missing page kills the process. So the file is
// read here first. The layout is that of mdb.c on a little-endian 64-bit machine; elsewhere only the magic is checked.
const KNOWN_LAYOUT = endianness() === "LE" && process.arch.endsWith("64");
const MAGIC = Buffer.from(new Uint32Array([0xbeefc0de]).buffer);
const PAGE = { number: 0, flags: 18, pointerBytes: 20, header: 24 };
const META = { magic: 24, pageBytes: 48, freeRoot: 88, mainRoot: 136, lastPage: 144, transaction: 152, size: 160 };
const NODE = { flags: 4, keyBytes: 6, header: 8 };
const [BRANCH, LEAF, OVERFLOW] = [1, 2, 4];
const [BIG_VALUE, NAMED_TABLE] = [1, 2];
const ROOT_IN_TABLE = 40;
const NO_PAGE = 2 ** 64;
/** A start must not take minutes, so only this many pages of a large file are read, from the top of its trees. */
const MOST_PAGES = 16_384;
/** The size of a file that has its two headers and nothing else, with the usual size of page. */
const NEW_BYTES = 8192;

const ZEROED = "has been zeroed or overwritten";
const SHORT = "has been cut short";

interface Header {
  pageBytes: number;
  roots: number[];
  pages: number;
  transaction: number;
}

export function lmdbFile(folder: string): string {
  return join(folder, "data.mdb");
}

function numberAt(bytes: Buffer, at: number): number {
  return Number(bytes.readBigUInt64LE(at));
}

/** Returns as much of `room` as the file has filled. */
function readAt(fd: number, position: number, room: Buffer): Buffer {
  return room.subarray(0, readSync(fd, room, 0, room.length, position));
}

/** The newer of the file's two headers, or what is wrong with either. */
function headerOf(fd: number): Header | string {
  const first = readAt(fd, 0, Buffer.allocUnsafe(META.size));
  if (first.length < META.size) return first.length === 0 ? "is empty" : SHORT;
  if (!first.includes(MAGIC)) return ZEROED;
  if (!KNOWN_LAYOUT) return { pageBytes: NEW_BYTES / 2, roots: [], pages: 2, transaction: 0 };
  const pageBytes = first.readUInt32LE(META.pageBytes);
  if (pageBytes < 512 || pageBytes > 65_536) return ZEROED;
  const second = readAt(fd, pageBytes, Buffer.allocUnsafe(pageBytes));
  if (second.length < pageBytes) return SHORT;
  if (second.indexOf(MAGIC) !== META.magic) return ZEROED;
  const meta = numberAt(first, META.transaction) > numberAt(second, META.transaction) ? first : second;
  return {
    pageBytes,
    roots: [META.freeRoot, META.mainRoot].map((at) => numberAt(meta, at)).filter((root) => root !== NO_PAGE),
    pages: numberAt(meta, META.lastPage) + 1,
    transaction: numberAt(meta, META.transaction),
  };
}

/** The pages that a page points to; undefined if it is not a page of a tree. */
function childrenOf(page: Buffer): number[] | undefined {
  const flags = page.readUInt16LE(PAGE.flags);
  if (flags & OVERFLOW) return [];
  if (!(flags & (BRANCH | LEAF))) return undefined;
  const children: number[] = [];
  for (let pointer = 0; pointer < page.readUInt16LE(PAGE.pointerBytes); pointer += 2) {
    const node = PAGE.header + page.readUInt16LE(PAGE.header + pointer);
    const keyBytes = page.readUInt16LE(node + NODE.keyBytes);
    const value = node + NODE.header + keyBytes;
    const kind = page.readUInt16LE(node + NODE.flags);
    if (flags & BRANCH) children.push(page.readUIntLE(node, 6));
    else if (keyBytes === 0) return undefined;
    else if (kind & BIG_VALUE) children.push(numberAt(page, value));
    else if (kind & NAMED_TABLE) children.push(numberAt(page, value + ROOT_IN_TABLE));
  }
  return children.filter((child) => child !== NO_PAGE);
}

function faultInPages(fd: number, { pageBytes, roots, pages }: Header): string | undefined {
  const present = Math.floor(fstatSync(fd).size / pageBytes);
  // A sound file may lack its last pages if they are free. Only reading all of it tells.
  const most = present < pages ? pages : MOST_PAGES;
  const queue = [...roots];
  const room = Buffer.allocUnsafe(pageBytes);
  for (const number of queue) {
    if (number >= present) return SHORT;
    const page = readAt(fd, number * pageBytes, room);
    const children = numberAt(page, PAGE.number) === number ? childrenOf(page) : undefined;
    if (!children) return `${ZEROED} at byte ${number * pageBytes}`;
    if (page.readUInt16LE(PAGE.flags) & OVERFLOW && number + page.readUInt32LE(PAGE.pointerBytes) > present)
      return SHORT;
    if (queue.length < most) queue.push(...children);
  }
  return undefined;
}

function withFile<T>(file: string, use: (fd: number) => T): T {
  const fd = openSync(file, "r");
  try {
    return use(fd);
  } finally {
    closeSync(fd);
  }
}

/** What is wrong with an LMDB file, as the rest of a sentence about it. Another process may be writing the file. */
export function lmdbFault(file: string): string | undefined {
  if (!existsSync(file)) return "is missing";
  return withFile(file, (fd) => {
    const header = headerOf(fd);
    if (typeof header === "string") return header;
    let fault: string | undefined;
    try {
      fault = faultInPages(fd, header);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      fault = ZEROED;
    }
    // A writer has checked the file before it opened it, and may since have reused the pages that were read here.
    return fault && (headerOf(fd) as Header).transaction === header.transaction ? fault : undefined;
  });
}

/** The number of the last write to a sound LMDB file. */
export function lastWrite(file: string): number {
  return (withFile(file, headerOf) as Header).transaction;
}

/** Whether an LMDB file, sound or not, shows that rows were put in it. */
export function hasRows(file: string): boolean {
  if (!existsSync(file)) return false;
  const header = withFile(file, headerOf);
  return typeof header === "string" || !KNOWN_LAYOUT ? statSync(file).size > NEW_BYTES : header.roots.length > 0;
}

/** Removes a file that holds nothing of value, if LMDB could not open it. LMDB itself fills in an empty one. */
export function discardIfUnsound(file: string): void {
  if (statSync(file, { throwIfNoEntry: false })?.size && lmdbFault(file)) rmSync(file, { force: true });
}
