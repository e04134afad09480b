import { crc32 } from "node:zlib";

/**
 * A journal file is a run of frames, each one batch and one sync:
 *   u32 length of the rest, u32 CRC of what follows it, f64 uptime, f64 wall clock, then entries.
 * A reading is: u8 flags, u16 name length, u32 JSON length, f64 ts, the track's name, the JSON.
 * Anything else is a note: u8 NOTE, u32 length, JSON.
 */
const FRAME_HEAD = 24;
const READING_HEAD = 15;
const NOTE = 255;
const START_BYTES = 64 * 1024;

export interface Stamp {
  uptimeMs: number;
  wallMs: number;
}

export class FrameWriter {
  private buffer = Buffer.allocUnsafe(START_BYTES);
  /** Of the entries so far. */
  size = 0;

  reading(name: string, ts: number, flags: number, json: Uint8Array): void {
    // A character takes at most three bytes; what is left over is given back.
    const at = this.reserve(READING_HEAD + 3 * name.length + json.length);
    const { buffer } = this;
    const nameBytes = buffer.write(name, at + READING_HEAD);
    this.size -= 3 * name.length - nameBytes;
    buffer[at] = flags;
    buffer.writeUInt16LE(nameBytes, at + 1);
    buffer.writeUInt32LE(json.length, at + 3);
    buffer.writeDoubleLE(ts, at + 7);
    buffer.set(json, at + READING_HEAD + nameBytes);
  }

  note(note: object): void {
    const json = Buffer.from(JSON.stringify(note));
    const at = this.reserve(5 + json.length);
    this.buffer[at] = NOTE;
    this.buffer.writeUInt32LE(json.length, at + 1);
    this.buffer.set(json, at + 5);
  }

  /** The frame of all entries so far. The writer is then empty. */
  finish({ uptimeMs, wallMs }: Stamp): Buffer {
    // Outside Node's pool, whose slabs outlive what is in them.
    const frame = Buffer.allocUnsafeSlow(FRAME_HEAD + this.size);
    this.buffer.copy(frame);
    frame.writeUInt32LE(frame.length - 4, 0);
    frame.writeDoubleLE(uptimeMs, 8);
    frame.writeDoubleLE(wallMs, 16);
    frame.writeUInt32LE(crc32(frame.subarray(8)), 4);
    this.size = 0;
    return frame;
  }

  private reserve(bytes: number): number {
    const at = FRAME_HEAD + this.size;
    if (at + bytes > this.buffer.length) this.buffer = Buffer.concat([this.buffer], 2 * (at + bytes));
    this.size += bytes;
    return at;
  }
}

export interface FrameVisitor<Note> {
  stamp?(stamp: Stamp): void;
  reading(track: string, ts: number, flags: number, json: Buffer): void;
  note(note: Note): void;
}

function frameAt(file: Buffer, start: number): Buffer | undefined {
  const end = start + FRAME_HEAD > file.length ? Number.NaN : start + 4 + file.readUInt32LE(start);
  if (!(end >= start + FRAME_HEAD && end <= file.length)) return undefined;
  const frame = file.subarray(start, end);
  return crc32(frame.subarray(8)) === frame.readUInt32LE(4) ? frame : undefined;
}

function visitFrame<Note>(frame: Buffer, visitor: FrameVisitor<Note>): void {
  visitor.stamp?.({ uptimeMs: frame.readDoubleLE(8), wallMs: frame.readDoubleLE(16) });
  for (let at = FRAME_HEAD; at < frame.length; ) {
    const flags = frame[at] as number;
    if (flags === NOTE) {
      const start = at + 5;
      at = start + frame.readUInt32LE(at + 1);
      visitor.note(JSON.parse(frame.toString("utf8", start, at)) as Note);
      continue;
    }
    const name = at + READING_HEAD;
    const json = name + frame.readUInt16LE(at + 1);
    const ts = frame.readDoubleLE(at + 7);
    at = json + frame.readUInt32LE(at + 3);
    visitor.reading(frame.toString("utf8", name, json), ts, flags, frame.subarray(json, at));
  }
}

/**
 * Visits every whole frame of a file. Only the last can be torn by a crash, and it was never acknowledged. Returns
 * how many frames before the end the disk has damaged.
 */
export function readFrames<Note>(file: Buffer, visitor: FrameVisitor<Note>): number {
  let damaged = 0;
  for (let start = 0; start + FRAME_HEAD <= file.length; start += 4 + file.readUInt32LE(start)) {
    const frame = frameAt(file, start);
    if (frame) visitFrame(frame, visitor);
    else if (frameAt(file, start + 4 + file.readUInt32LE(start))) damaged += 1;
    else break;
  }
  return damaged;
}
