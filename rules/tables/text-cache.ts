/** Every device of a full gateway fits. Past this the cache starts afresh. */
const MOST_TEXTS = 2 ** 18;
const LONGEST_BYTES = 64;
const FIRST_SLOTS = 256;
const FNV_PRIME = 16_777_619;
/** A run of full slots this long means that the ids collide; leaving them out keeps each look-up short. */
const MOST_PROBES = 32;

/** Texts by the bytes that they were read from. A `Map` would need a new string as its key for every look-up. */
export class TextCache {
  private texts: string[] = [];
  /** Text n was read from `pool`, from `ends[n]` up to `ends[n + 1]`. */
  private ends = [0];
  private pool = new Uint8Array(FIRST_SLOTS * LONGEST_BYTES);
  /** A text's number plus one, at the first free slot from its hash on. At most half are in use. */
  private slots = new Int32Array(FIRST_SLOTS);
  /** The slot value last found in each column. */
  private readonly latest = new Int32Array(64);

  get(column: number, bytes: Uint8Array, start: number, end: number): string | undefined {
    let entry = this.latest[column & 63]!;
    // Files list one device's rows together, or the same devices in turn; both guesses save a jump through memory.
    if (!this.holds(entry, bytes, start, end) && !this.holds(++entry, bytes, start, end)) {
      const slot = this.find(bytes, start, end);
      entry = slot === -1 ? 0 : this.slots[slot]!;
    }
    this.latest[column & 63] = entry;
    return entry === 0 ? undefined : this.texts[entry - 1];
  }

  add(bytes: Uint8Array, text: string): void {
    if (this.texts.length * 2 >= this.slots.length) this.makeRoom();
    const slot = this.find(bytes, 0, bytes.length);
    if (slot === -1) return;
    const used = this.ends.at(-1)!;
    if (used + bytes.length > this.pool.length) {
      const full = this.pool;
      this.pool = new Uint8Array(full.length * 2);
      this.pool.set(full);
    }
    this.pool.set(bytes, used);
    this.ends.push(used + bytes.length);
    this.slots[slot] = this.texts.push(text);
  }

  /** The slot that holds these bytes or is free for them; -1 if they are not to be kept. */
  private find(bytes: Uint8Array, start: number, end: number): number {
    if (end - start > LONGEST_BYTES) return -1;
    const { slots } = this;
    let hash = 0;
    for (let at = start; at < end; at++) hash = Math.imul(hash ^ bytes[at]!, FNV_PRIME);
    hash ^= hash >>> 15;
    for (let probe = 0; probe < MOST_PROBES; probe++) {
      const slot = (hash + ((probe * (probe + 1)) >> 1)) & (slots.length - 1);
      const entry = slots[slot]!;
      if (entry === 0 || this.holds(entry, bytes, start, end)) return slot;
    }
    return -1;
  }

  private holds(entry: number, bytes: Uint8Array, start: number, end: number): boolean {
    const { pool, ends } = this;
    if (entry === 0 || entry >= ends.length || ends[entry]! - ends[entry - 1]! !== end - start) return false;
    let kept = ends[entry]!;
    let at = end;
    while (at > start && pool[--kept] === bytes[at - 1]) at--;
    return at === start;
  }

  private makeRoom(): void {
    if (this.texts.length >= MOST_TEXTS) [this.texts, this.ends] = [[], [0]];
    this.slots = new Int32Array(Math.min(this.slots.length, MOST_TEXTS) * 2);
    for (let entry = 1; entry < this.ends.length; entry++) {
      const slot = this.find(this.pool, this.ends[entry - 1]!, this.ends[entry]!);
      if (slot !== -1) this.slots[slot] = entry;
    }
  }
}
