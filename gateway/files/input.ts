import { createReadStream } from "node:fs";
import { type FileHandle, open, stat } from "node:fs/promises";
import { basename } from "node:path";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { FileFault } from "../../rules/tables/fault.ts";
import { UsageError } from "../../rules/usage-error.ts";
import { chunksOf, spool } from "./spool.ts";

const HEAD_BYTES = 256 * 1024;
const GZIP_MAGIC = "1f8b";
const BYTE_ORDER_MARK = "efbbbf";

/** A file, a pipe or standard input (`-`), which can be read any number of times. */
export class Input {
  /** As messages name it. */
  readonly file: string;
  /** The file's name without folder and extension. */
  readonly stem: string;
  /** As it was when opened, so that every pass over a growing file sees the same rows. */
  readonly size: number;
  /** How much of `size` the current pass has read. */
  position = 0;
  private readonly spooled: FileHandle | undefined;

  private constructor(file: string, size: number, spooled?: FileHandle) {
    this.file = file;
    this.stem = basename(file).replace(/(?<=.)(\.\w+)?(\.gz)?$/i, "");
    this.size = size;
    this.spooled = spooled;
  }

  static async open(path: string): Promise<Input> {
    if (path !== "-") {
      const stats = await stat(path).catch((error: NodeJS.ErrnoException) => {
        throw new UsageError(`${path}: ${error.code === "ENOENT" ? "there is no such file" : error.message}`);
      });
      if (stats.isDirectory()) throw new UsageError(`${path}: this is a folder; name the files in it`);
      if (stats.isFile()) return new Input(path, stats.size);
    }
    const spooled = await spool(path === "-" ? process.stdin : createReadStream(path));
    return new Input(path === "-" ? "stdin" : path, (await spooled.stat()).size, spooled);
  }

  /** The content, unpacked and without a byte-order mark. */
  async *chunks(): AsyncGenerator<Buffer> {
    const file = this.spooled ?? (await open(this.file));
    try {
      const { buffer: magic } = await file.read(Buffer.alloc(2), 0, 2, 0);
      const stored = this.counted(chunksOf(file, this.size));
      let isFirst = true;
      for await (const chunk of magic.toString("hex") === GZIP_MAGIC ? unpacked(stored) : stored) {
        yield isFirst && chunk.toString("hex", 0, 3) === BYTE_ORDER_MARK ? chunk.subarray(3) : chunk;
        isFirst = false;
      }
    } finally {
      if (file !== this.spooled) await file.close();
    }
  }

  /** The start of the content: all of it, or at least `bytes`. */
  async head(bytes = HEAD_BYTES): Promise<Buffer> {
    const chunks: Buffer[] = [];
    let length = 0;
    for await (const chunk of this.chunks()) {
      chunks.push(chunk);
      length += chunk.length;
      if (length >= bytes) break;
    }
    return Buffer.concat(chunks);
  }

  async close(): Promise<void> {
    await this.spooled?.close();
  }

  private async *counted(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    this.position = 0;
    for await (const chunk of chunks) {
      this.position += chunk.length;
      yield chunk;
    }
  }
}

async function* unpacked(stored: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  try {
    // An error destroys the last stream, and so reaches its reader.
    yield* pipeline(stored, createGunzip({ chunkSize: 64 * 1024 }), () => undefined) as AsyncIterable<Buffer>;
  } catch (error) {
    throw new FileFault(`this gzip file is damaged or cut short: ${(error as Error).message}`);
  }
}
