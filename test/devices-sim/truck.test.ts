import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { truckSamples } from "../../devices-sim/tracker.ts";
import { distanceKm } from "../../rules/geo/distance.ts";
import { readFenceSet } from "../../rules/geo/fence-file.ts";

const HOUR = 3_600_000;
const drive = (index, hours, faults = {}, seed = 1): any[] => [
  ...truckSamples(seed, index, { fromMs: 0, toMs: hours * HOUR, everyMs: 1000 }, faults),
];
const pairs = (samples) => samples.slice(1).map((sample, index) => [samples[index], sample]);
const apartKm = (a, b) => distanceKm(a.lat, a.lon, b.lat, b.lon);

/** The lengths in seconds of the unbroken runs of samples for which `holds` does. */
function spells(samples, holds): number[] {
  return samples
    .map((sample) => (holds(sample) ? "x" : " "))
    .join("")
    .split(" ")
    .filter(Boolean)
    .map((run) => run.length);
}

function fencesVisited(name, samples): string[] {
  const file = `examples/fleet/fences/${name}.geojson`;
  const { set, problems } = readFenceSet(name, file, readFileSync(file, "utf8"), {});
  assert.deepEqual(problems, []);
  const fixes = samples.filter((sample) => "lat" in sample);
  return [...new Set<string>(fixes.flatMap(({ lat, lon }) => set.holding(lat, lon).map((fence) => fence.name)))].sort();
}

describe("a simulated truck", () => {
  // One on each road.
  let days: any[][];
  before(() => (days = [0, 1, 2, 3, 4].map((index) => drive(index, 20))));
  after(() => (days = []));

  it("repeats its trip for a seed, and takes another for another", () => {
    assert.deepEqual(drive(1, 0.2), days[1].slice(0, 720));
    assert.notDeepEqual(drive(1, 0.2, {}, 2), days[1].slice(0, 720));
  });

  it("takes the same trip however seldom it reports", () => {
    const seldom = [...truckSamples(1, 1, { fromMs: 0, toMs: 2 * HOUR, everyMs: 60_000 })];
    assert.equal(seldom.length, 120);
    for (const { ts, odometer } of seldom) assert.equal(odometer, days[1][ts / 1000].odometer);
  });

  it("has a speed, an odometer and fixes that agree", () => {
    for (const day of days) {
      let speedKm = 0;
      for (const [a, b] of pairs(day)) {
        const km = (a.speed + b.speed) / 2 / 3600;
        speedKm += km;
        if ("lat" in a && "lat" in b) assert.ok(Math.abs(apartKm(a, b) - km) < 0.002, `at ${b.ts}`);
        assert.ok(Math.abs(b.speed - a.speed) < 19.2 && b.speed >= 0 && b.speed < 110, `at ${b.ts}`);
      }
      assert.ok(speedKm > 400);
      assert.ok(Math.abs(day.at(-1).odometer - day[0].odometer - speedKm) < 1);
    }
  });

  it("takes bends gently", () => {
    for (const [a, b] of days.flatMap(pairs)) {
      const turn = Math.abs(((b.heading - a.heading + 540) % 360) - 180);
      if (b.speed > 10 && turn > 0)
        assert.ok((b.speed / 3.6) * ((turn * Math.PI) / 180) < 3, `${turn}° at ${b.speed} km/h`);
    }
  });

  it("speeds only if that is its habit", () => {
    assert.ok(spells(days[1], ({ speed }) => speed > 80).filter((seconds) => seconds > 10).length > 20);
    assert.deepEqual(
      spells(days[2], ({ speed }) => speed > 80),
      [],
    );
  });

  it("rests in time, unless it is one that drives too long", () => {
    const firstRestH = (day) =>
      day
        .map(({ speed }) => (speed === 0 ? "r" : "d"))
        .join("")
        .indexOf("r".repeat(1200)) / 3600;
    assert.ok(firstRestH(days[1]) > 0 && firstRestH(days[1]) < 4);
    assert.ok(firstRestH(days[0]) > 4.4);
  });

  it("is the first of its fleet, and never stops in four hours, whatever the seed", () => {
    for (const seed of [1, 2, 3, 4, 5]) assert.ok(drive(0, 4.1, {}, seed).every(({ speed }) => speed > 5));
  });

  it("refuels with the engine off, and never runs dry", () => {
    const filling = pairs(days[0].filter((_, index) => index % 60 === 0)).filter(([a, b]) => b.fuel - a.fuel > 50);
    assert.ok(filling.length > 0);
    assert.ok(filling.every(([, b]) => b.speed === 0 && !b.ignition));
    assert.ok(days.flat().every(({ fuel }) => fuel > 40 && fuel < 404));
  });

  it("changes its driver at a standstill", () => {
    for (const day of days) {
      const changes = pairs(day).filter(([a, b]) => a.driver !== b.driver);
      assert.ok(changes.length > 0 && changes.every(([, b]) => b.speed === 0));
    }
  });

  it("has no fix in a tunnel, and goes on reporting", () => {
    for (const day of days) {
      const dark = spells(day, (sample) => !("lat" in sample));
      assert.ok(dark.length > 0 && dark.every((seconds) => seconds > 30 && seconds < 900));
    }
  });

  it("visits every fence of the example site", () => {
    const samples = days.flat().filter((_, index) => index % 10 === 0);
    assert.deepEqual(fencesVisited("cities", samples), ["Fuzhou", "Jiujiang", "Nanchang", "Yichun"]);
    assert.deepEqual(fencesVisited("zones", samples), ["Nanchang centre", "Yongxiu roadworks"]);
    assert.equal(fencesVisited("depots", samples).length, 5);
  });

  it("drifts and jumps when asked, on the same trip", () => {
    const errors = (faults) =>
      drive(2, 1, faults).flatMap((sample, index) => ("lat" in sample ? apartKm(sample, days[2][index]) : []));
    const drift = errors({ drift: 20 });
    assert.ok(Math.max(...drift) > 0.015 && Math.max(...drift) < 0.03);
    const jumps = errors({ jumps: 0.05 }).filter((km) => km > 0);
    assert.ok(jumps.length > 120 && jumps.length < 240 && jumps.every((km) => km > 20));
  });
});
