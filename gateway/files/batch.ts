import { type Fields, fieldKeys, type Reading, setField } from "../../rules/reading.ts";
import { type Track, TrackNumbers } from "./track-numbers.ts";

/** With the links, 58 MiB: about 24 readings from each of 50,000 meters. What is never written costs no memory. */
const CELLS = 6 * 2 ** 20;

/** The cells of a reading, before one for each of its fields. */
const TS = 0;
const SHAPE = 1;
const HEADER = 2;

/** A reading's link: the cell at which it starts, and the link of its track's next reading. */
const START = 0;
const NEXT = 1;
const LINK = 2;
/** No reading has this link. */
const NONE = 0;

/** So many readings of a track are fetched from memory together. */
const RUN = 32;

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
  /** Apart from the cells, so that a track's chain can be followed without waiting for those. */
  links: Int32Array;
  /** The tracks that no earlier batch had. */
  newTracks: Track[];
  /** By track: the link of its first reading. */
  firsts: Int32Array;
  shapes: Shape[];
  /** The values that are no numbers. */
  others: unknown[];
}

const NO_SHAPE: Shape = { flags: -1, names: [], numeric: [] };

type Space = Pick<Batch, "cells" | "links">;

/** No reading has fewer cells than a link has numbers, so the links never run out first. */
function sharedSpace(count: number): Space {
  return {
    cells: new Float64Array(new SharedArrayBuffer(count * Float64Array.BYTES_PER_ELEMENT)),
    links: new Int32Array(new SharedArrayBuffer((count + LINK) * Int32Array.BYTES_PER_ELEMENT)),
  };
}

export class Packer {
  private readonly numbers = new TrackNumbers();
  /** By track: the links of its first and its last reading in this batch. */
  private readonly firsts: number[] = [];
  private readonly lasts: number[] = [];
  private tracksTaken = 0;
  private space = sharedSpace(CELLS);
  private spare = sharedSpace(CELLS);
  private used = 0;
  private lastLink = NONE;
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
    if (this.used > this.space.cells.length) this.grow();
    const { firsts, lasts } = this;
    const { cells, links } = this.space;
    cells[start + TS] = ts;
    cells[start + SHAPE] = this.shapeNumber;
    const link = (this.lastLink += LINK);
    links[link + START] = start;
    links[link + NEXT] = NONE;
    const track = this.numbers.of(kind, device);
    if (track === firsts.length || firsts[track] === NONE) firsts[track] = link;
    else links[lasts[track]! + NEXT] = link;
    lasts[track] = link;
  }

  /** Hands over a batch. The next is written over the one before it, which must have been unpacked by now. */
  take(): Batch {
    const { space, shapes, others, firsts } = this;
    const newTracks = this.numbers.from(this.tracksTaken);
    const batch = { ...space, newTracks, firsts: Int32Array.from(firsts), shapes, others };
    [this.space, this.spare] = [this.spare, space];
    this.tracksTaken = firsts.length;
    this.used = 0;
    this.lastLink = NONE;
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
      if (this.used >= this.space.cells.length) this.grow();
      this.space.cells[this.used++] = isNumber ? value : this.others.push(value) - 1;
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
    const { cells, links } = this.space;
    this.space = sharedSpace(2 * cells.length);
    this.space.cells.set(cells);
    this.space.links.set(links);
  }
}

/** Takes all the batches of one packer, in their order. */
export class Unpacker {
  private readonly tracks: Track[] = [];
  private readonly starts = new Int32Array(RUN);
  private readonly shapeNumbers = new Int32Array(RUN);

  /** Gives the readings a track at a time, each track's in the order in which they were added. */
  unpack(batch: Batch, take: (reading: Reading) => void): void {
    const { newTracks, firsts, shapes } = batch;
    for (const { kind, device } of newTracks) this.tracks.push({ kind: fieldKeys([kind])[0]!, device });
    for (const shape of shapes) shape.names = fieldKeys(shape.names);
    for (let track = 0; track < firsts.length; track++) {
      for (let link = firsts[track]!; link !== NONE; ) link = this.unpackRun(batch, this.tracks[track]!, link, take);
    }
  }

  /** Returns the link after the run. */
  private unpackRun(batch: Batch, { kind, device }: Track, first: number, take: (reading: Reading) => void): number {
    const { cells, links, shapes, others } = batch;
    const { starts, shapeNumbers } = this;
    let link = first;
    let count = 0;
    // In a loop this short, the processor waits for the cells of all the readings at once.
    for (; link !== NONE && count < RUN; link = links[link + NEXT]!) {
      const start = (starts[count] = links[link + START]!);
      shapeNumbers[count++] = cells[start + SHAPE]!;
    }
    for (let nth = 0; nth < count; nth++) {
      const start = starts[nth]!;
      const { flags, names, numeric } = shapes[shapeNumbers[nth]!]!;
      const fields: Fields = {};
      for (let index = 0; index < names.length; index++) {
        const cell = cells[start + HEADER + index]!;
        setField(fields, index, names[index]!, numeric[index] === true ? cell : others[cell]);
      }
      take({ kind, device, ts: cells[start + TS]!, flags, fields });
    }
    return link;
  }
}
