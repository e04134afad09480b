import { parseIso } from "../time/timestamp.ts";
import type { Zone } from "../time/zone.ts";
import { FileFault } from "./fault.ts";
import { TextCache } from "./text-cache.ts";

const TAB = 9;
const LINE_FEED = 10;
const RETURN = 13;
const SPACE = 32;
const QUOTE = 34;
const MINUS = 45;
const ZERO = 48;

/** Times a byte, it gives a word of four of them. */
const EACH_BYTE = 0x01010101;
const TOP_BITS = 0x80808080 | 0;

const MOST_COLUMNS = 16_384;
/** Up to this many digits make an exact integer, so that one division gives the correctly rounded number. */
const EXACT_DIGITS = 15;
const POWERS_OF_TEN = Array.from({ length: EXACT_DIGITS + 1 }, (_, power) => Number(`1e${power}`));
/** What makes a spreadsheet show a cell as text and not run it. */
const FORMULA_GUARD = /^'(?=\s*'*[=+\-@])/;

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** Throws a `FileFault` for bytes that are not UTF-8: guessing would merge or mangle device ids. */
export function textOf(bytes: Uint8Array, line: number): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new FileFault('this is not UTF-8 text; save the file as UTF-8 (in a spreadsheet, as "CSV UTF-8")', line);
  }
}

export function tidy(text: string): string {
  return text.replaceAll("\0", "").trim().normalize();
}

/**
 * A cursor over the rows of delimited text. It works on bytes and makes no string for a number, which is what lets
 * a replay read millions of rows a second.
 */
export class Rows {
  /** The line on which the current row starts, from 1. */
  line = 0;
  width = 0;
  /** Where the next row starts in the bytes last fed. */
  offset = 0;
  private readonly separator: number;
  nextLine: number;
  private bytes: Buffer = Buffer.alloc(0);
  /** The same bytes, to be read four at a time. */
  private words: DataView = new DataView(new ArrayBuffer(0));
  /** The same bytes, a character each. */
  private characters = "";
  private isLast = false;
  /** Start and end of each cell, without its quotes. */
  private readonly bounds = new Int32Array(MOST_COLUMNS * 2);
  private readonly texts = new TextCache();
  /** Where the cell is that `repeats` was last asked about. */
  private askedStart = 0;
  private askedEnd = 0;

  constructor(separator: string, firstLine = 1) {
    this.separator = separator.charCodeAt(0);
    this.nextLine = firstLine;
  }

  /** The bytes must start with a row. Unless they are the last, a row that they end in is left for the next feed. */
  feed(bytes: Buffer, isLast: boolean): this {
    this.bytes = bytes;
    this.words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.characters = bytes.toString("latin1");
    this.isLast = isLast;
    this.offset = this.askedStart = this.askedEnd = 0;
    return this;
  }

  next(): boolean {
    const { bytes, bounds, separator } = this;
    const length = bytes.length | 0;
    let at = this.offset | 0;
    if (at >= length) return false;
    let cell = 0;
    let breaks = 1;
    for (; ; at++) {
      if (cell === bounds.length) throw new FileFault(`a row has over ${MOST_COLUMNS} columns`, this.nextLine);
      while (at < length && bytes[at] === SPACE) at++;
      const close = at < length && bytes[at] === QUOTE ? this.closingQuote(at) : -1;
      bounds[cell++] = close === -1 ? at : at + 1;
      while (at < close) if (bytes[at++] === LINE_FEED) breaks++;
      at = this.cellEnd(at, length);
      bounds[cell++] = close === -1 ? at : close;
      if (at >= length || bytes[at] !== separator) break;
    }
    // One byte more is needed to tell CR from CR LF.
    if (at + 1 >= length && !this.isLast) return false;
    this.offset = at + 1 < length && bytes[at] === RETURN && bytes[at + 1] === LINE_FEED ? at + 2 : at + 1;
    this.width = cell >> 1;
    this.line = this.nextLine;
    this.nextLine += breaks;
    return true;
  }

  isEmpty(column: number): boolean {
    return column >= this.width || this.bounds[column * 2] === this.bounds[column * 2 + 1];
  }

  /** The value of a cell of plain digits with at most a minus and this decimal mark; NaN for any other. */
  number(column: number, mark: number): number {
    const { bytes } = this;
    const end = this.bounds[column * 2 + 1]!;
    let at = this.bounds[column * 2]!;
    const sign = bytes[at] === MINUS ? -1 : 1;
    if (sign < 0) at++;
    const first = at;
    let markAt = -1;
    let whole = 0;
    for (; at < end; at++) {
      const digit = bytes[at]! - ZERO;
      if (digit >= 0 && digit <= 9) whole = whole * 10 + digit;
      else if (digit + ZERO === mark && markAt === -1 && at > first) markAt = at;
      else return Number.NaN;
    }
    const digits = end - first - (markAt === -1 ? 0 : 1);
    const hasLeadingZero = bytes[first] === ZERO && digits > 1 && markAt !== first + 1;
    if (digits === 0 || digits > EXACT_DIGITS || hasLeadingZero) return Number.NaN;
    return markAt === -1 ? sign * whole : (sign * whole) / POWERS_OF_TEN[end - markAt - 1]!;
  }

  /** True only if a cell has the same bytes as the one that this was last asked about. */
  repeats(column: number): boolean {
    const { words, askedStart, askedEnd } = this;
    const isEmpty = this.isEmpty(column);
    const start = (this.askedStart = isEmpty ? 0 : this.bounds[column * 2]!);
    const end = (this.askedEnd = isEmpty ? 0 : this.bounds[column * 2 + 1]!);
    if (end - start < 4 || end - start !== askedEnd - askedStart) return false;
    for (let at = end - start - 4; at > 0; at -= 4) {
      if (words.getInt32(start + at, true) !== words.getInt32(askedStart + at, true)) return false;
    }
    return words.getInt32(start, true) === words.getInt32(askedStart, true);
  }

  /** Epoch milliseconds for a cell in ISO 8601; NaN for any other. */
  isoTime(column: number, zone: Zone): number {
    if (column >= this.width) return Number.NaN;
    return parseIso(this.characters, this.bounds[column * 2]!, this.bounds[column * 2 + 1]!, zone);
  }

  /** A cell's bytes as characters, right only for ASCII. It is cheap, but keeps all the bytes alive: do not store it. */
  peek(column: number): string {
    return column < this.width ? this.characters.slice(this.bounds[column * 2], this.bounds[column * 2 + 1]) : "";
  }

  /** A cell's text, trimmed. Equal cells share one string. */
  text(column: number): string {
    if (this.isEmpty(column)) return "";
    const start = this.bounds[column * 2]!;
    const end = this.bounds[column * 2 + 1]!;
    return this.texts.get(column, this.bytes, start, end) ?? this.decode(start, end);
  }

  cells(): string[] {
    return Array.from({ length: this.width }, (_, column) => this.text(column));
  }

  private decode(start: number, end: number): string {
    const bytes = this.bytes.subarray(start, end);
    const written = textOf(bytes, this.line);
    const isQuoted = start > 0 && this.bytes[start - 1] === QUOTE;
    const text = tidy(isQuoted ? written.replaceAll('""', '"') : written).replace(FORMULA_GUARD, "");
    this.texts.add(bytes, text);
    return text;
  }

  /** The first separator or line end from `at` on, or else `length`. */
  private cellEnd(at: number, length: number): number {
    const { bytes, words, separator } = this;
    const separators = Math.imul(separator, EACH_BYTE);
    for (; at < length; at++) {
      for (; at + 4 <= length; at += 4) {
        // A subtraction turns on the top bit of the first byte that is a separator, or is no higher than a return.
        const word = words.getInt32(at, true);
        const unlike = word ^ separators;
        const hits = (((unlike - EACH_BYTE) & ~unlike) | ((word - (RETURN + 1) * EACH_BYTE) & ~word)) & TOP_BITS;
        if (hits === 0) continue;
        at += (31 - Math.clz32(hits & ~(hits - 1))) >> 3;
        break;
      }
      if (at === length) break;
      const byte = bytes[at];
      if (byte === separator || byte === LINE_FEED || byte === RETURN) break;
    }
    return at;
  }

  /** -1 for a stray quote, which is then plain text and does not swallow the rows after it. */
  private closingQuote(open: number): number {
    const { bytes } = this;
    const { length } = bytes;
    for (let at = open + 1; at < length; at++) {
      if (bytes[at] !== QUOTE) continue;
      let after = at + 1;
      if (after < length && bytes[after] === QUOTE) {
        at++;
        continue;
      }
      while (after < length && bytes[after] !== this.separator && (bytes[after] === SPACE || bytes[after] === TAB))
        after++;
      if (after === length) return at;
      return bytes[after] === this.separator || bytes[after] === LINE_FEED || bytes[after] === RETURN ? at : -1;
    }
    return this.isLast ? -1 : length;
  }
}
