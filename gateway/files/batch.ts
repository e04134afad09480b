import { type Fields, type Reading, setField } from "../../rules/reading.ts";
import { type Track, TrackNumbers } from "./track-numbers.ts";

/** 48 MiB: about 20 readings from each of 50,000 meters. Cells that are never written cost no memory. */
const CELLS = 6 * 2 ** 20;

/** The cells of a reading, before one for each of its fields. */
const NEXT = 0;
const TS = 1;
const SHAPE = 2;
const HEADER = 3;
/** No reading starts at this cell. */
const NONE = 0;

/** What many readings have in common. */
interface Shape {
  flags: number;
  names: string[];
  /** For each field: whether its cell holds the value, and not its place among the others. */
  numeric: boolean[];
}

/**
 * Readings as numbers in shared memory, chained by track. Another thread takes them without a copy, and fetches a
 * track's state once for all of its readings. As objects they would burden the collector more than the rules do.
 */
export interface Batch {
  cells: Float64Array;
  /** The tracks that no earlier batch had. */
  newTracks: Track[];
  /** By track: the cell at which its first reading starts. */
  firsts: Int32Array;
  shapes: Shape[];
  /** The values that are no numbers. */
  others: unknown[];
}

const NO_SHAPE: Shape = { flags: -1, names: [], numeric: [] };

function sharedCells(count: number): Float64Array {
  return new Float64Array(new SharedArrayBuffer(count * Float64Array.BYTES_PER_ELEMENT));
}

export class Packer {
  private readonly numbers = new TrackNumbers();
  /** By track: where its first and its last reading in this batch start. */
  private readonly firsts: number[] = [];
  private readonly lasts: number[] = [];
  private tracksTaken = 0;
  private cells = sharedCells(CELLS);
  private spare = sharedCells(CELLS);
  private used = NONE + 1;
  private shapes: Shape[] = [];
  private readonly shapeNumbers = new Map<string, number>();
  /** Those of the reading before. */
  private shape = NO_SHAPE;
  private shapeNumber = 0;
  private others: unknown[] = [];

  /** It takes more all the same. */
  get isFull(): boolean {
    return this.used >= 0.95 * CELLS;
  }

  add({ kind, device, ts, flags, fields }: Reading): void {
    const start = this.used;
    this.used += HEADER;
    if (!this.addFields(fields) || flags !== this.shape.flags) this.changeShape(flags, fields);
    if (this.used > this.cells.length) this.grow();
    const { cells, firsts, lasts } = this;
    cells[start + NEXT] = NONE;
    cells[start + TS] = ts;
    cells[start + SHAPE] = this.shapeNumber;
    const track = this.numbers.of(kind, device);
    if (track === firsts.length || firsts[track] === NONE) firsts[track] = start;
    else cells[lasts[track]! + NEXT] = start;
    lasts[track] = start;
  }

  /** Hands over a batch. The next is written over the one before it, which must have been unpacked by now. */
  take(): Batch {
    const { cells, shapes, others, firsts } = this;
    const newTracks = this.numbers.from(this.tracksTaken);
    const batch = { cells, newTracks, firsts: Int32Array.from(firsts), shapes, others };
    [this.cells, this.spare] = [this.spare, cells];
    this.tracksTaken = firsts.length;
    this.used = NONE + 1;
    this.shapes = [];
    this.shapeNumbers.clear();
    this.shape = NO_SHAPE;
    this.others = [];
    firsts.fill(NONE);
    return batch;
  }

  /** Returns whether they are like those of the reading before. */
  private addFields(fields: Fields): boolean {
    const { names, numeric } = this.shape;
    let isAlike = true;
    let index = 0;
    for (const name in fields) {
      const value = fields[name];
      const isNumber = typeof value === "number";
      if (this.used >= this.cells.length) this.grow();
      this.cells[this.used++] = isNumber ? value : this.others.push(value) - 1;
      isAlike &&= index < names.length && names[index] === name && numeric[index] === isNumber;
      index += 1;
    }
    return isAlike && index === names.length;
  }

  private changeShape(flags: number, fields: Fields): void {
    const names = Object.keys(fields);
    this.shape = { flags, names, numeric: names.map((name) => typeof fields[name] === "number") };
    const text = JSON.stringify(this.shape);
    this.shapeNumber = this.shapeNumbers.get(text) ?? this.shapes.push(this.shape) - 1;
    this.shapeNumbers.set(text, this.shapeNumber);
  }

  private grow(): void {
    const full = this.cells;
    this.cells = sharedCells(2 * full.length);
    this.cells.set(full);
  }
}

/** Takes all the batches of one packer, in their order. */
export class Unpacker {
  private readonly tracks: Track[] = [];

  /** Gives the readings a track at a time, each track's in the order in which they were added. */
  unpack({ cells, newTracks, firsts, shapes, others }: Batch, take: (reading: Reading) => void): void {
    for (const track of newTracks) this.tracks.push(track);
    for (const shape of shapes) shape.names = shape.names.map(asKey);
    for (let track = 0; track < firsts.length; track++) {
      const { kind, device } = this.tracks[track]!;
      for (let at = firsts[track]!; at !== NONE; at = cells[at + NEXT]! | 0) {
        const { flags, names, numeric } = shapes[cells[at + SHAPE]! | 0]!;
        const fields: Fields = {};
        for (let index = 0; index < names.length; index++) {
          const cell = cells[at + HEADER + index]!;
          setField(fields, index, names[index]!, numeric[index] === true ? cell : others[cell]);
        }
        take({ kind, device, ts: cells[at + TS]!, flags, fields });
      }
    }
  }
}

/** The same text as V8 keeps it for a key. With a copy from another thread, every store would take the slow way. */
function asKey(name: string): string {
  return Object.keys({ [name]: true })[0]!;
}
