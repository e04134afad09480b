import type { Decoded, Rejection, Route } from "../rules/decode/route.ts";
import type { Engine } from "../rules/engine/engine.ts";
import type { Track } from "../rules/engine/track.ts";
import { LIMITS } from "../rules/limits.ts";
import { FLAGS, flatReading, isRepeatable, type Reading } from "../rules/reading.ts";
import type { Clock } from "./clock.ts";
import type { Reject } from "./store/journal.ts";
import type { Store } from "./store/store.ts";

/** Counted in readings since the start. */
export interface Counts {
  received: number;
  accepted: number;
  duplicates: number;
  rejected: number;
  late: number;
  /** Late by more than the horizon. */
  unjudged: number;
  /** By code. */
  rejects: Record<string, number>;
}

/** A message's whole way in: decode, check the sender, drop duplicates, journal, judge. */
export class Admission implements Decoded {
  readonly counts: Counts = { received: 0, accepted: 0, duplicates: 0, rejected: 0, late: 0, unjudged: 0, rejects: {} };
  /** A device that is being erased: what it sends meanwhile is erased too. */
  erasing: string | undefined = undefined;
  private readonly store: Store;
  private readonly engine: Engine;
  private readonly clock: Clock;
  /** Of the message that is being taken. */
  private topic = "";
  private only: string | null = null;
  private payload: Buffer = Buffer.alloc(0);
  private firstArrivedMs: number | undefined = undefined;

  constructor(store: Store, engine: Engine, clock: Clock) {
    this.store = store;
    this.engine = engine;
    this.clock = clock;
  }

  take(route: Route, payload: Buffer, onlyDevice: string | null): void {
    this.topic = route.topic;
    this.only = onlyDevice;
    this.payload = payload;
    route.decode(payload, this.clock, this);
  }

  /** Takes what a kept reject has now been decoded to, under the limits of its sender. */
  takeAgain({ topic, only, payload, arrivedMs }: Reject, readings: Reading[], rejections: Rejection[]): void {
    this.topic = topic;
    this.only = only;
    this.payload = Buffer.from(payload);
    this.firstArrivedMs = arrivedMs;
    for (const reading of readings) this.reading(reading, undefined);
    for (const rejection of rejections) this.reject(rejection);
    this.firstArrivedMs = undefined;
  }

  reading(reading: Reading, json: Uint8Array | undefined): void {
    const { store, counts, only } = this;
    const { kind, device, ts } = reading;
    if (only !== null && device !== only) {
      return this.refuse(reading, "wrong-device", `The credential of "${only}" may not send readings of "${device}".`);
    }
    const { registry } = this.engine;
    let track = registry.track(kind, device);
    if (!track?.heard && device === this.erasing) return;
    if (!track?.heard && registry.heard >= LIMITS.devices) {
      return this.refuse(
        reading,
        "too-many-devices",
        `The gateway has its limit of ${LIMITS.devices} devices already.`,
      );
    }
    track ??= registry.addTrack(kind, device);
    // A reading newer than its device's newest cannot be a duplicate.
    if (!track.heard || ts > track.newest) this.clock.witness(ts);
    else if (!this.admitLate(track, reading)) return;
    counts.received += 1;
    counts.accepted += 1;
    store.addReading(track.name, ts, reading.flags, json ?? Buffer.from(JSON.stringify(reading.fields)));
    this.engine.accept(track, reading);
  }

  reject(rejection: Rejection): void {
    const { counts, topic, only } = this;
    counts.received += 1;
    counts.rejected += 1;
    counts.rejects[rejection.code] = (counts.rejects[rejection.code] ?? 0) + 1;
    this.store.addReject({ ...rejection, topic, only, arrivedMs: this.firstArrivedMs ?? this.clock.wallMs });
  }

  private admitLate(track: Track, reading: Reading): boolean {
    const { counts } = this;
    const { history, versions } = this.store;
    const { site } = versions.current;
    const count = history.countAt(track.name, reading.ts);
    if (
      count > 0 &&
      !isRepeatable(reading, site.kinds.get(reading.kind)) &&
      history.repeats(track.name, reading, count)
    ) {
      counts.received += 1;
      counts.duplicates += 1;
      return false;
    }
    if (count >= LIMITS.readingsPerInstant) {
      this.refuse(
        reading,
        "stuck-clock",
        `The device has the limit of ${LIMITS.readingsPerInstant} readings with this ts already.`,
      );
      return false;
    }
    if (reading.ts < track.newest) counts.late += 1;
    if (track.newest - reading.ts > site.lateHorizonMs || reading.ts <= track.floor) {
      reading.flags |= FLAGS.unjudged;
      counts.unjudged += 1;
    }
    return true;
  }

  private refuse(reading: Reading, code: string, cause: string): void {
    // A large message holds many readings, and is not kept whole for each.
    const payload = this.payload.length <= 4096 ? this.payload.toString() : JSON.stringify(flatReading(reading));
    this.reject({ code, cause, kind: reading.kind, device: this.only ?? reading.device, payload });
  }
}
