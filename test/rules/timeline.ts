import assert from "node:assert/strict";
import { compileSite, replay } from "../../rules/index.ts";
import { parseDuration } from "../../rules/time/duration.ts";
import { filesOf } from "./site/files.ts";

export const MONDAY = Date.parse("2026-03-02T00:00:00Z");
const KM_A_DEGREE = 111.23;

/** The latitude so many kilometres north of where every truck starts. */
export const north = (km) => 50 + km / KM_A_DEGREE;

/**
 * One device's readings from Monday 00:00 UTC. Each phase is a duration and what is sent during it: fields, a function
 * from the reading's number to fields, or null for silence. A truck drives north as its speed says, or `unseen` km/h.
 */
export function timeline({ kind = "truck", device = "T1", at = "0s", every = "30s", lon = 10 }, ...phases) {
  const readings = [];
  const stepMs = parseDuration(every);
  let [ts, km] = [MONDAY + parseDuration(at), 0];
  for (const [duration, sent, unseen = 0] of phases) {
    for (let i = 0, end = ts + parseDuration(duration); ts < end; i++, ts += stepMs) {
      const own = typeof sent === "function" ? sent(i) : sent;
      // As on the wire, a field that is set to undefined is not there.
      const fields = JSON.parse(JSON.stringify(kind === "truck" ? { lat: north(km), lon, ...own } : own));
      if (own) readings.push({ kind, device, ts, flags: 0, fields });
      km += ((own?.speed ?? unseen) * stepMs) / 3_600_000;
    }
  }
  return readings;
}

export const truck = (...phases) => timeline({}, ...phases);
export const meter = (...phases) => timeline({ kind: "meter", device: "M1", every: "15m" }, ...phases);
export const drive = (duration, fields = {}) => [duration, { speed: 60, ...fields }];
export const stop = (duration, fields = {}) => [duration, { speed: 0, ...fields }];
/** One reading for each of the fields given. */
export const each = (options, ...sent) => timeline(options, ...sent.map((fields) => [options.every ?? "30s", fields]));

export const fence = (name, geometry, radius?, more = {}) => ({
  type: "Feature",
  properties: { name, radius, ...more },
  geometry,
});
export const circle = (name, km, radius, more?) =>
  fence(name, { type: "Point", coordinates: [10, north(km)] }, radius, more);
export const fenceSet = (...features) => ({ type: "FeatureCollection", features });

/** Replays readings, and runs timers for `after` more. Records come back flat, with times as a UTC clock shows them. */
export async function play(rules, readings, { files = {}, after = "0s" } = {}) {
  const named = [rules].flat().map((rule, i) => ({ id: `rule${i}`, ...rule }));
  const site = compileSite(filesOf({ ...files, "rules/all.json": named }));
  const untilMs = readings.reduce((newest, { ts }) => Math.max(newest, ts), 0) + parseDuration(after);
  const { events, results, skipped } = await replay(site, readings, { untilMs });
  const clock = (time) => time && time.slice(11, 19).replace(/:00$/, "");
  return {
    events: events.map((event) => ({
      ...event,
      ...event.key,
      ...event.data,
      start: clock(event.start),
      raised: clock(event.raised),
      end: clock(event.end),
      alarmAt: clock(event.data.alarmAt),
      said: site.rules.find(({ id }) => id === event.rule).actions.say?.(event)?.text,
    })),
    rows: results.map(({ rule, status, start, end, key, values }) => ({
      rule,
      status,
      start: clock(start),
      end: clock(end),
      ...key,
      ...values,
    })),
    results,
    skipped,
    warnings: site.warnings,
  };
}

/** Holds records to the keys that are expected of them. A number that is not whole may be off by 2%. */
export function assertLike(records, expected) {
  const near = (value, wanted) =>
    typeof value === "number" && !Number.isInteger(value) && Math.abs(value - wanted) <= Math.abs(wanted) / 50;
  const like = (record, wanted) =>
    Object.fromEntries(
      Object.keys(wanted).map((key) => [key, near(record[key], wanted[key]) ? wanted[key] : record[key]]),
    );
  assert.deepEqual(
    records.map((record, i) => (expected[i] ? like(record, expected[i]) : record)),
    expected,
  );
}

/** A test that a rule raises just these events, whichever end the readings arrive from. */
export function story(title: string, rules, readings, expected, options?) {
  it(title, async () => {
    const { events } = await play(rules, readings, options);
    const last = `rule${[rules].flat().length - 1}`;
    assertLike(
      events.filter(({ rule }) => rule === last),
      expected,
    );
    assert.deepEqual((await play(rules, readings.toReversed(), options)).events, events);
  });
}
