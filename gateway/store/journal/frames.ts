import { crc32 } from "node:zlib";
import { viewOf } from "../byte-view.ts";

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
const SECTOR_BYTES = 512;
const [BRACE, BRACKET, QUOTE] = Buffer.from('{["');
/** Bytes that only look like frames get checksums over at most twice this many times the file's length. */
const MOST_CHECKS = 8;

export interface Stamp {
  uptimeMs: number;
  wallMs: number;
}

/** As `buffer.write`, whose call into Node takes several times as long as a short name does here. */
function writeName(buffer: Buffer, name: string, at: number): number {
  for (let index = 0; index < name.length; index++) {
    const code = name.charCodeAt(index);
    if (code > 127) return buffer.write(name, at);
    buffer[at + index] = code;
  }
  return name.length;
}

export class FrameWriter {
  private buffer = Buffer.allocUnsafe(START_BYTES);
  private view = viewOf(this.buffer);
  /** Of the entries so far. */
  size = 0;
  readings = 0;

  reading(name: string, ts: number, flags: number, json: Uint8Array): void {
    // A character takes at most three bytes; what is left over is given back.
    const at = this.reserve(READING_HEAD + 3 * name.length + json.length);
    const { buffer, view } = this;
    const nameBytes = writeName(buffer, name, at + READING_HEAD);
    this.readings += 1;
    this.size -= 3 * name.length - nameBytes;
    buffer[at] = flags;
    view.setUint16(at + 1, nameBytes, true);
    view.setUint32(at + 3, json.length, true);
    view.setFloat64(at + 7, ts, true);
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
    this.size = this.readings = 0;
    return frame;
  }

  private reserve(bytes: number): number {
    const at = FRAME_HEAD + this.size;
    if (at + bytes > this.buffer.length) {
      this.buffer = Buffer.concat([this.buffer], 2 * (at + bytes));
      this.view = viewOf(this.buffer);
    }
    this.size += bytes;
    return at;
  }
}

export interface FrameVisitor<Note> {
  stamp?(stamp: Stamp): void;
  reading(track: string, ts: number, flags: number, json: Buffer): void;
  note(note: Note): void;
}

function stampOf(frame: Buffer): Stamp {
  return { uptimeMs: frame.readDoubleLE(8), wallMs: frame.readDoubleLE(16) };
}

function entryEnd(frame: Buffer, at: number): number {
  if (frame[at] === NOTE) return at + 5 + frame.readUInt32LE(at + 1);
  return at + READING_HEAD + frame.readUInt16LE(at + 1) + frame.readUInt32LE(at + 3);
}

function visitFrame<Note>(frame: Buffer, visitor: FrameVisitor<Note>): void {
  visitor.stamp?.(stampOf(frame));
  for (let at = FRAME_HEAD, end = at; at < frame.length; at = end) {
    const flags = frame[at] as number;
    end = entryEnd(frame, at);
    if (flags === NOTE) {
      visitor.note(JSON.parse(frame.toString("utf8", at + 5, end)) as Note);
      continue;
    }
    const name = at + READING_HEAD;
    const json = name + frame.readUInt16LE(at + 1);
    visitor.reading(frame.toString("utf8", name, json), frame.readDoubleLE(at + 7), flags, frame.subarray(json, end));
  }
}

/** Where the frame at `start` says that it ends, if its bytes begin as a frame's do. It takes constant time. */
function claimedEnd(file: Buffer, start: number): number | undefined {
  const entry = start + FRAME_HEAD;
  // A note's JSON is an object, and a track's name is a list of texts.
  const begins =
    file[entry] === NOTE
      ? file[entry + 5] === BRACE
      : file[entry + READING_HEAD] === BRACKET && file[entry + READING_HEAD + 1] === QUOTE;
  if (!begins) return undefined;
  const uptimeMs = file.readDoubleLE(start + 8);
  const end = start + 4 + file.readUInt32LE(start);
  return end > entry && uptimeMs >= 0 && Number.isSafeInteger(uptimeMs) ? end : undefined;
}

function matchesCrc(frame: Buffer): boolean {
  return crc32(frame.subarray(8)) === frame.readUInt32LE(4);
}

/** Whether the unreadable end of a file can be one write that a crash cut off: too short, or with sectors missing. */
function mayBeTorn(file: Buffer, start: number, hasLaterHead: boolean): boolean {
  const end = claimedEnd(file, start);
  if (end === undefined) return !hasLaterHead;
  if (end > file.length) return !matchesCrc(file.subarray(start));
  const tail = file.subarray(start);
  return end === file.length && (tail.at(-1) === 0 || tail.includes(Buffer.alloc(SECTOR_BYTES)));
}

/** A whole frame, or a run of bytes that holds none. */
export type FileSection = { from: number; to: number } & ({ frame: Buffer } | { frame: undefined; mayBeTorn: boolean });

/** Cuts a file into sections, in linear time. After damage, the next frame is sought byte by byte. */
export function* sectionsOf(file: Buffer): Generator<FileSection> {
  let from = 0;
  let checkedInVain = 0;
  let hasLaterHead = false;
  for (let start = 0; start + FRAME_HEAD < file.length; start++) {
    const end = claimedEnd(file, start);
    if (end === undefined) continue;
    hasLaterHead ||= start > from && Number.isSafeInteger(file.readDoubleLE(start + 16));
    if (end > file.length || checkedInVain + end - start > MOST_CHECKS * (file.length + start)) continue;
    const frame = file.subarray(start, end);
    if (!matchesCrc(frame)) {
      checkedInVain += frame.length;
      continue;
    }
    if (start > from) yield { from, to: start, frame: undefined, mayBeTorn: false };
    yield { from: start, to: end, frame };
    [from, start, hasLaterHead] = [end, end - 1, false];
  }
  if (from < file.length)
    yield { from, to: file.length, frame: undefined, mayBeTorn: mayBeTorn(file, from, hasLaterHead) };
}

/** A frame's stamp, and how many readings it has. */
export function summaryOf(frame: Buffer): Stamp & { readings: number } {
  let readings = 0;
  for (let at = FRAME_HEAD; at < frame.length; at = entryEnd(frame, at)) if (frame[at] !== NOTE) readings += 1;
  return { ...stampOf(frame), readings };
}

/** Visits every whole frame of a file. */
export function readFrames<Note>(file: Buffer, visitor: FrameVisitor<Note>): void {
  for (const { frame } of sectionsOf(file)) if (frame) visitFrame(frame, visitor);
}
