import { unzigzag, zigzag } from "../readings/packing.ts";
import { SHAPES, type Shape } from "./row-shapes.ts";

// Packs the row of a track or a group. What comes back is what JSON would give, from a quarter of the bytes and in
// half the time. A row depends on no other, and its texts stay readable, so an erasure can be checked by a search.
// The libraries for MessagePack and CBOR alter the key "__proto__" and lone surrogates, and spend 9 bytes on a number.

/** Each value begins with a tag. The tags below these are the small whole numbers themselves. */
const NULL = 64;
const FALSE = 65;
const TRUE = 66;
/** `Number.MIN_SAFE_INTEGER`, which stands for a time before all others. */
const LEAST = 67;
/** Then 8 bytes. */
const DOUBLE = 68;
/** Then the difference from the row's last such number. */
const TIME = 69;
/** Then the length in bytes, and the text. `ESCAPED` is JSON, for a text that UTF-8 cannot hold. */
const ASCII = 70;
const UTF8 = 71;
const ESCAPED = 72;
/** Then the text's index among the row's first `REPEATABLE` ASCII texts. */
const REPEAT = 73;
/** Then the length, and the items. */
const LIST = 74;
/** Then a count, an object, and that many further keys and values of it. */
const EXTENDED = 75;
/** Plus an index of `SCALES`. Then the number times that scale. */
const SCALED = 76;
/** Plus the length. Then the items. */
const SHORT_LIST = 80;
/** Plus an index of `SHAPES`. Then the values. */
const SHAPE = 96;

const SCALES = [1, 10, 1000, 1_000_000];
const REPEATABLE = 12;
const LEAST_TIME = 2 ** 36;
/** Sums and differences below this are exact. */
const MOST_EXACT = 2 ** 50;
/** The most that a tag and a number take. */
const HEAD_BYTES = 10;
const SHORT_TEXT = 64;
const SCRATCH_BYTES = 64 * 1024;

/** The shapes by their keys, one key at each level. Most nodes have one child, so a list is quicker than a map. */
interface ShapeTree {
  key: string;
  /** Of the shape that ends here, or 0. */
  tag: number;
  child: ShapeTree | undefined;
  sibling: ShapeTree | undefined;
}

function childOf(node: ShapeTree, key: string): ShapeTree | undefined {
  let { child } = node;
  while (child !== undefined && child.key !== key) child = child.sibling;
  return child;
}

function shapeTree(): ShapeTree {
  const root: ShapeTree = { key: "", tag: 0, child: undefined, sibling: undefined };
  for (const [index, shape] of [...SHAPES.entries()].reverse()) {
    let node = root;
    for (const key of Object.keys(shape(() => null)))
      node = childOf(node, key) ?? (node.child = { key, tag: 0, child: undefined, sibling: node.child });
    node.tag ||= SHAPE + index;
  }
  return root;
}

const TREE = shapeTree();
const scratch = Buffer.allocUnsafeSlow(SCRATCH_BYTES);

class RowWriter {
  bytes = scratch;
  at = 0;
  private time = 0;
  private readonly texts: string[] = [];

  value(value: unknown): void {
    this.reserve(HEAD_BYTES);
    if (typeof value === "number") this.number(value);
    else if (typeof value === "string") this.text(value);
    else if (typeof value === "boolean") this.bytes[this.at++] = value ? TRUE : FALSE;
    else if (value === null || value === undefined) this.bytes[this.at++] = NULL;
    else if (Array.isArray(value)) this.list(value);
    else this.object(value as Record<string, unknown>);
  }

  private number(value: number): void {
    if (value >= 0 && value < NULL && (value | 0) === value) this.bytes[this.at++] = value;
    else if (value >= LEAST_TIME && value < MOST_EXACT && Number.isInteger(value)) {
      this.head(TIME, zigzag(value - this.time));
      this.time = value;
    } else if (value === Number.MIN_SAFE_INTEGER) this.bytes[this.at++] = LEAST;
    else if (!Number.isFinite(value)) this.bytes[this.at++] = NULL;
    else {
      for (let index = 0; index < SCALES.length; index++) {
        const scale = SCALES[index] as number;
        const scaled = Math.round(value * scale);
        if (scaled / scale === value && Math.abs(scaled) < MOST_EXACT) return this.head(SCALED + index, zigzag(scaled));
      }
      this.bytes[this.at] = DOUBLE;
      this.at = this.bytes.writeDoubleLE(value, this.at + 1);
    }
  }

  private text(text: string): void {
    const known = this.texts.indexOf(text);
    if (known >= 0) return this.head(REPEAT, known);
    if (text.length <= SHORT_TEXT && this.ascii(text)) return;
    const isEscaped = /\p{Surrogate}/u.test(text);
    const written = isEscaped ? JSON.stringify(text) : text;
    const length = Buffer.byteLength(written);
    this.head(isEscaped ? ESCAPED : UTF8, length);
    this.reserve(length);
    this.at += this.bytes.write(written, this.at);
  }

  /** Returns false, and writes nothing, for a text that is not ASCII. */
  private ascii(text: string): boolean {
    this.reserve(HEAD_BYTES + text.length);
    const { bytes, at } = this;
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      if (code > 127) return false;
      bytes[at + 2 + index] = code;
    }
    this.head(ASCII, text.length);
    this.at += text.length;
    if (this.texts.length < REPEATABLE) this.texts.push(text);
    return true;
  }

  private list(items: unknown[]): void {
    if (items.length < SHAPE - SHORT_LIST) this.bytes[this.at++] = SHORT_LIST + items.length;
    else this.head(LIST, items.length);
    for (let index = 0; index < items.length; index++) this.value(items[index]);
  }

  private object(object: Record<string, unknown>): void {
    let node: ShapeTree | undefined = TREE;
    let tag = SHAPE;
    let members = 0;
    let shaped = 0;
    for (const key in object) {
      if (object[key] === undefined) continue;
      members += 1;
      if (node !== undefined) node = childOf(node, key);
      if (node === undefined || node.tag === 0) continue;
      tag = node.tag;
      shaped = members;
    }
    if (members > shaped) this.head(EXTENDED, members - shaped);
    this.bytes[this.at++] = tag;
    for (const key in object) {
      const value = object[key];
      if (value === undefined) continue;
      if (shaped-- <= 0) this.value(key);
      this.value(value);
    }
  }

  /** A tag, and a whole number in groups of 7 bits. */
  private head(tag: number, whole: number): void {
    const { bytes } = this;
    bytes[this.at++] = tag;
    let large = whole;
    for (; large > 0x7fffffff; large = Math.floor(large / 128)) bytes[this.at++] = (large & 127) | 128;
    let rest = large | 0;
    for (; rest > 127; rest >>= 7) bytes[this.at++] = rest | 128;
    bytes[this.at++] = rest;
  }

  private reserve(length: number): void {
    if (this.at + length <= this.bytes.length) return;
    const larger = Buffer.allocUnsafeSlow(2 * this.bytes.length + length);
    larger.set(this.bytes);
    this.bytes = larger;
  }
}

const damaged = (): Error => new Error("The store is damaged: the row of a track or a group cannot be read.");

class RowReader {
  at: number;
  private readonly bytes: Buffer;
  private time = 0;
  private readonly texts: string[] = [];

  constructor(bytes: Buffer, at: number) {
    this.bytes = bytes;
    this.at = at;
  }

  readonly value = (): unknown => {
    const tag = this.byte();
    if (tag < NULL) return tag;
    if (tag >= SHAPE) {
      if (tag - SHAPE >= SHAPES.length) throw damaged();
      return (SHAPES[tag - SHAPE] as Shape)(this.value);
    }
    if (tag >= SHORT_LIST) return this.list(tag - SHORT_LIST);
    if (tag >= SCALED) return unzigzag(this.whole()) / (SCALES[tag - SCALED] as number);
    switch (tag) {
      case NULL:
        return null;
      case FALSE:
      case TRUE:
        return tag === TRUE;
      case LEAST:
        return Number.MIN_SAFE_INTEGER;
      case DOUBLE:
        return this.bytes.readDoubleLE((this.at += 8) - 8);
      case TIME:
        return (this.time += unzigzag(this.whole()));
      case ASCII:
        return this.ascii();
      case UTF8:
        return this.text("utf8");
      case ESCAPED:
        return JSON.parse(this.text("utf8"));
      case REPEAT:
        return this.texts[this.whole()];
      case LIST:
        return this.list(this.whole());
      default:
        return this.extended();
    }
  };

  /** The first item of a list that has one. */
  head(): unknown {
    const tag = this.byte();
    if (tag === LIST) this.whole();
    else if (tag <= SHORT_LIST || tag >= SHAPE) throw damaged();
    return this.value();
  }

  private ascii(): string {
    const text = this.text("latin1");
    if (this.texts.length < REPEATABLE) this.texts.push(text);
    return text;
  }

  private text(encoding: "latin1" | "utf8"): string {
    const length = this.whole();
    return this.bytes.toString(encoding, this.at, (this.at += length));
  }

  private list(length: number): unknown[] {
    const { value } = this;
    if (length === 0) return [];
    if (length === 1) return [value()];
    if (length === 2) return [value(), value()];
    if (length === 4) return [value(), value(), value(), value()];
    const items: unknown[] = [];
    while (items.length < length) items.push(value());
    // A list that has grown keeps room for 17 items or more, and its copy does not.
    return items.slice();
  }

  private extended(): unknown {
    const count = this.whole();
    const object = this.value() as Record<string, unknown>;
    for (let index = 0; index < count; index++) {
      const key = this.value() as string;
      const value = this.value();
      if (key !== "__proto__") object[key] = value;
      else Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
    }
    return object;
  }

  private whole(): number {
    let whole = this.byte();
    if (whole < 128) return whole;
    whole -= 128;
    for (let scale = 128; ; scale *= 128) {
      const byte = this.byte();
      whole += (byte & 127) * scale;
      if (byte < 128) return whole;
    }
  }

  private byte(): number {
    const byte = this.bytes[this.at++];
    if (byte === undefined) throw damaged();
    return byte;
  }
}

/** The first byte of a packed row. No JSON begins with it. */
const PACKED = 1;

/** The result is valid only until the next call. */
export function packRow(row: readonly unknown[]): Buffer {
  const writer = new RowWriter();
  writer.bytes[writer.at++] = PACKED;
  writer.value(row);
  return writer.bytes.subarray(0, writer.at);
}

/** It also reads a row as a migration leaves it, with a line of JSON for each item. */
export function unpackRow(bytes: Buffer): unknown[] {
  if (bytes[0] !== PACKED) {
    const lines = bytes.toString().split("\n");
    return lines.map((line): unknown => (line === "" ? null : JSON.parse(line)));
  }
  const reader = new RowReader(bytes, 1);
  const row = reader.value() as unknown[];
  if (reader.at !== bytes.length) throw damaged();
  return row;
}

/** The first item of a row. The rest is not read. */
export function unpackHead(bytes: Buffer): unknown {
  return bytes[0] === PACKED ? new RowReader(bytes, 1).head() : unpackRow(bytes)[0];
}
