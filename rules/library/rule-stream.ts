import type { Decoded, Rejection } from "../decode/route.ts";
import { Engine, type SavedStates, soleSiteVersion } from "../engine/index.ts";
import { dateArrival } from "../enrich/instant.ts";
import { LIMITS } from "../limits.ts";
import { flatReading, isRepeatable, type Reading } from "../reading.ts";
import { iso } from "../records.ts";
import { quoted } from "../site/schema-faults.ts";
import type { Site } from "../site/site.ts";
import { formatDuration, HOUR_MS, WEEK_MS } from "../time/duration.ts";
import { MemoryHistory } from "./memory-history.ts";
import { MemorySeriesStore } from "./memory-series.ts";
import { type Revision, Revisions } from "./revisions.ts";
import { fixedAttributes } from "../site/attrs.ts";

/** What is past the horizon is forgotten after this time, or after this many readings for each track. */
const SWEEP_MS = HOUR_MS;
const SWEEP_READINGS = 1000;
/** Every track stays loaded and no checkpoint is made, so there are no rows. */
const NO_ROWS: SavedStates = { heads: () => [], get: () => undefined, put() {} };

/** A message, or one reading of it, that was not taken. */
export interface Reject extends Omit<Rejection, "futureMs"> {
  topic: string;
}

export type Update = Revision | { type: "reject"; reject: Reject };

export interface RuleStreamOptions {
  /** The time in epoch milliseconds. Default `Date.now`. */
  now?: () => number;
}

/** A site's rules, live and in memory. Each method returns what has changed since the last call. */
export class RuleStream {
  private readonly site: Site;
  private readonly now: () => number;
  private readonly engine: Engine;
  private readonly history = new MemoryHistory();
  private readonly revisions = new Revisions();
  /** `ceilingMs` is the last time that `now` gave. The uptime follows it, but never back. */
  private readonly clock = { uptimeMs: 0, floorMs: 0, ceilingMs: Number.POSITIVE_INFINITY };
  private sweptAt = 0;
  private sinceSweep = 0;

  constructor(site: Site, { now = Date.now }: RuleStreamOptions = {}) {
    this.site = site;
    this.now = now;
    this.readClock();
    this.engine = new Engine({
      siteVersions: soleSiteVersion(site, this.clock.ceilingMs),
      attributes: fixedAttributes(site.devices.rows),
      history: this.history,
      seriesStore: new MemorySeriesStore(),
      savedStates: NO_ROWS,
      cachedTracks: Number.POSITIVE_INFINITY,
      engineOutput: this.revisions,
      clock: this.clock,
    });
    this.engine.siteChanged();
  }

  /** Takes a message as the gateway's broker would. Whatever is wrong with it comes back as a reject. */
  push(topic: string, payload: string | Uint8Array): Update[] {
    if (typeof topic !== "string" || (typeof payload !== "string" && !(payload instanceof Uint8Array)))
      throw new TypeError(
        "A message is a topic and a payload of text or bytes. Pass an object through JSON.stringify.",
      );
    this.readClock();
    const rejects: Update[] = [];
    const reject = ({ code, cause, kind, device, payload: text, unlessHeard }: Rejection): void => {
      if (unlessHeard && this.engine.track(kind ?? "", device ?? "")?.heard) return;
      rejects.push({ type: "reject", reject: { code, cause, topic, kind, device, payload: text } });
    };
    this.decode(topic, Buffer.from(payload), {
      reject,
      reading: (reading, _json, byArrival = false) => {
        const { kind, device } = reading;
        const refusal = this.admit(reading, byArrival);
        if (refusal) reject({ ...refusal, kind, device, payload: JSON.stringify(flatReading(reading)) });
      },
    });
    return [...rejects, ...this.work()];
  }

  /** Does what the passing of time has made due. To be called about once a second. */
  tick(): Update[] {
    this.readClock();
    return this.work();
  }

  /** Brings every record up to date at once. More messages may follow. */
  flush(): Update[] {
    this.readClock();
    this.engine.catchUp();
    return this.work();
  }

  private readClock(): void {
    const { clock } = this;
    const nowMs = this.now();
    if (!Number.isFinite(nowMs)) throw new TypeError(`"now" must return epoch milliseconds, not ${quoted(nowMs)}.`);
    clock.uptimeMs += Math.max(0, Math.floor(nowMs) - clock.ceilingMs);
    clock.floorMs = clock.ceilingMs = Math.floor(nowMs);
  }

  private decode(topic: string, payload: Buffer, out: Decoded): void {
    const refuse = (code: string, cause: string): void =>
      out.reject({ code, cause, kind: null, device: null, payload: payload.toString() });
    if (payload.length > LIMITS.packetBytes)
      return refuse("too-large", `The message is larger than the limit of ${LIMITS.packetBytes} bytes.`);
    const route = this.site.decoder.route(topic);
    if (!route)
      return refuse("unknown-topic", `The topic ${quoted(topic)} is neither telemetry/<kind>/<device> nor a source's.`);
    const nowMs = this.clock.ceilingMs;
    route.decode(payload, { nowMs, latestMs: nowMs + LIMITS.aheadMs }, out);
  }

  /** Judges a reading, drops it as a duplicate, or returns why it is refused. */
  private admit(reading: Reading, byArrival: boolean): Pick<Rejection, "code" | "cause"> | undefined {
    const { engine, history, site } = this;
    const { kind, device } = reading;
    let track = engine.track(kind, device);
    if (!track && engine.heardTracks >= LIMITS.devices)
      return { code: "too-many-devices", cause: `The stream has its limit of ${LIMITS.devices} devices already.` };
    track ??= engine.addTrack(kind, device);
    if (byArrival && track.heard) dateArrival(reading, site.kinds.get(kind), track, history);
    const { ts } = reading;
    if (track.heard && ts <= track.newest) {
      if (ts <= track.floor || track.newest - ts > site.lateHorizonMs) {
        const horizon = formatDuration(site.lateHorizonMs);
        const cause = `"ts" is ${iso(ts)}, too far behind the device's newest reading: "lateHorizon" is ${horizon}.`;
        return { code: "too-late", cause };
      }
      const repeatable = byArrival || isRepeatable(reading, site.kinds.get(kind));
      if (!repeatable && history.hasEqual(track.name, reading)) return undefined;
      if (history.countAt(track.name, ts) >= LIMITS.readingsPerInstant) {
        const cause = `The device has the limit of ${LIMITS.readingsPerInstant} readings with this ts already.`;
        return { code: "stuck-clock", cause };
      }
    }
    history.add(track.name, reading);
    engine.accept(track, reading);
    this.sinceSweep += 1;
    return undefined;
  }

  private work(): Update[] {
    const { engine, revisions } = this;
    engine.settle();
    const isSweepDue =
      this.clock.uptimeMs - this.sweptAt >= SWEEP_MS || this.sinceSweep > SWEEP_READINGS * engine.heardTracks;
    // A correction that waits would keep its track's old readings.
    if (isSweepDue) engine.catchUp();
    else engine.work(() => true);
    const updates = revisions.take();
    if (isSweepDue) this.sweep();
    return updates;
  }

  /** Forgets the readings that are past the horizon, all those of idle devices, and the state that came of them. */
  private sweep(): void {
    const { engine, history, revisions, clock } = this;
    const { lateHorizonMs } = this.site;
    const idleMs = Math.max(lateHorizonMs, WEEK_MS);
    const idleBeforeUptimeMs = clock.uptimeMs - idleMs;
    for (const { name, newest, heardAt } of engine.tracks()) {
      const throughMs = heardAt < idleBeforeUptimeMs ? newest : newest - lateHorizonMs - 1;
      const hasOld = (history.oldestMs(name) ?? Number.POSITIVE_INFINITY) <= throughMs;
      if (hasOld && engine.forgetReadings(name, throughMs, { exactly: true })) history.dropThrough(name, throughMs);
    }
    const job = engine.expire({
      idleMs,
      idleBeforeUptimeMs,
      storedFrom: (track) => history.oldestMs(track),
      isOpen: (stream, id) => revisions.isOpen(stream, id),
    });
    while (!job.next().done);
    this.sweptAt = clock.uptimeMs;
    this.sinceSweep = 0;
  }
}
