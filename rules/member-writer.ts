const [MINUS, DOT, ZERO] = [0x2d, 0x2e, 0x30];
const KNOWN_KEYS = 1000;
const LONGEST_KNOWN_KEY = 100;
const START_BYTES = 4096;

/** Writes the members of a JSON object, each after a comma, as `JSON.stringify` spells them but with no garbage. */
export class MemberWriter {
  size = 0;
  private bytes = Buffer.allocUnsafeSlow(START_BYTES);
  private readonly keys = new Map<string, Buffer>();

  /** Undefined writes nothing. */
  member(name: string, value: unknown): void {
    if (value === undefined) return;
    this.key(name);
    if (typeof value === "number" && this.decimal(value)) return;
    if (typeof value === "boolean" || value === null) this.text(String(value));
    else if (typeof value !== "string" || !this.plainString(value)) this.text(JSON.stringify(value));
  }

  /** What has been written, until more is. */
  view(): Buffer {
    return this.bytes.subarray(0, this.size);
  }

  toString(): string {
    return this.bytes.toString("utf8", 0, this.size);
  }

  private key(name: string): void {
    let key = this.keys.get(name);
    if (!key) {
      key = Buffer.from(`,${JSON.stringify(name)}:`);
      if (this.keys.size >= KNOWN_KEYS) this.keys.clear();
      if (name.length <= LONGEST_KNOWN_KEY) this.keys.set(name, key);
    }
    const bytes = this.room(key.length);
    for (let index = 0, at = this.size; index < key.length; index++) bytes[at++] = key[index] as number;
    this.size += key.length;
  }

  private text(text: string): void {
    const bytes = this.room(3 * text.length);
    let index = 0;
    for (; index < text.length && text.charCodeAt(index) < 128; index++) bytes[this.size++] = text.charCodeAt(index);
    if (index < text.length) this.size += bytes.write(text.slice(index), this.size);
  }

  private plainString(value: string): boolean {
    const bytes = this.room(value.length + 2);
    let at = this.size;
    bytes[at++] = 0x22;
    for (let index = 0; index < value.length; index++) {
      const code = value.charCodeAt(index);
      if (code < 0x20 || code > 0x7e || code === 0x22 || code === 0x5c) return false;
      bytes[at++] = code;
    }
    bytes[at++] = 0x22;
    this.size = at;
    return true;
  }

  /** Takes a number of up to nine digits and six decimals, which is what sensors send. */
  private decimal(value: number): boolean {
    const size = Math.abs(value);
    const millionths = Math.round(size * 1e6);
    if (!(size < 1e9 && millionths / 1e6 === size)) return false;
    const bytes = this.room(17);
    const whole = size | 0;
    if (value < 0) bytes[this.size++] = MINUS;
    let at = this.size + 1;
    for (let rest = whole; rest > 9; rest = (rest / 10) | 0) at++;
    for (let back = at - 1, rest = whole; back >= this.size; rest = (rest / 10) | 0) bytes[back--] = ZERO + (rest % 10);
    let fraction = (millionths - whole * 1e6) | 0;
    if (fraction > 0) bytes[at++] = DOT;
    for (; fraction > 0; fraction = (fraction % 100_000) * 10) bytes[at++] = ZERO + ((fraction / 100_000) | 0);
    this.size = at;
    return true;
  }

  private room(more: number): Buffer {
    if (this.size + more > this.bytes.length) this.bytes = Buffer.concat([this.bytes], 2 * (this.size + more));
    return this.bytes;
  }
}
