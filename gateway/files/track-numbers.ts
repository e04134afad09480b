import type { Reading } from "../../rules/reading.ts";

export type Track = Pick<Reading, "kind" | "device">;

/** Numbers tracks from 0, as they first come. */
export class TrackNumbers {
  private readonly kinds: string[] = [];
  private readonly devices: string[] = [];
  private readonly byKind = new Map<string, Map<string, number>>();
  private last = 0;
  private stride = 0;

  of(kind: string, device: string): number {
    // Files list one device's rows together, or the same devices in turn; the guess saves jumps through memory.
    const guess = this.last + this.stride;
    if (guess < this.devices.length && this.devices[guess] === device && this.kinds[guess] === kind) {
      return (this.last = guess);
    }
    const found = this.find(kind, device);
    this.stride = found === this.last ? 0 : 1;
    return (this.last = found);
  }

  /** The tracks with this number or a higher one. */
  from(first: number): Track[] {
    return this.devices.slice(first).map((device, index) => ({ kind: this.kinds[first + index]!, device }));
  }

  private find(kind: string, device: string): number {
    let numbers = this.byKind.get(kind);
    if (!numbers) this.byKind.set(kind, (numbers = new Map()));
    let number = numbers.get(device);
    if (number === undefined) {
      numbers.set(device, (number = this.devices.length));
      this.kinds.push(kind);
      this.devices.push(device);
    }
    return number;
  }
}
