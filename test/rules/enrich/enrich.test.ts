import assert from "node:assert/strict";
import { Random } from "../../../devices-sim/random.ts";
import {
  assertLike,
  circle,
  drive,
  each,
  fence,
  meter,
  north,
  play,
  stop,
  story,
  timeline,
  truck,
} from "../timeline.ts";

/** The sums of enriched fields over all the readings. */
async function sums(readings) {
  const names = ["distance", "fuelUsed", "fuelAdded", "fuelDrained", "energy"];
  const aggregate = {
    ...Object.fromEntries(names.map((name) => [name, { sum: name }])),
    badFixes: { count: "badFix" },
  };
  return (await play({ type: "window", kind: readings[0].kind, window: { size: "1mo" }, aggregate }, readings)).rows[0];
}

function totals(title: string, readings, expected) {
  it(title, async () => assertLike([await sums(readings)], [expected]));
}

describe("positions", () => {
  const visits = { type: "geofence", fences: "yard" };
  const files = { "fences/yard.json": circle("Yard", 0, 500) };
  const lostCoordinate = truck(stop("1m"), stop("10m", { lat: 0 }), stop("1m"));

  story("a coordinate that drops to zero is no exit", visits, lostCoordinate, [{ end: null }], { files });
  totals("and no distance", lostCoordinate, { distance: 0, badFixes: 20 });
  story("0,0 is no position", visits, truck(stop("1h", { lat: 0, lon: 0 }), stop("1m")), [{ start: "01:00" }], {
    files,
  });
  story("a poor fix is no visit", visits, each({}, { lat: north(0.8) }, { accuracy: 1500 }, { lat: north(0.8) }), [], {
    files,
  });
  story(
    "a bad first fix blinds the fences for under a minute",
    visits,
    timeline({ every: "10s" }, stop("10s", { lat: north(500) }), stop("2m")),
    [{ start: "00:00:20" }],
    { files },
  );
  story(
    "a ferry blinds them for 30 min at most",
    visits,
    truck(stop("2h", { lat: north(-40) }), stop("1h")),
    [{ start: "02:30" }],
    { files },
  );
  story(
    "a truck may drive anywhere while it is silent",
    visits,
    truck(stop("1h", { lat: north(-80) }), ["1h", null], stop("1m")),
    [{ start: "02:00" }],
    { files },
  );
  story(
    "a bad fix's other fields count",
    { type: "overspeed", limit: 80 },
    truck(drive("1m"), drive("30s", { speed: 95, lat: 0, lon: 0 }), drive("1m")),
    [{ maxSpeed: 95 }],
  );

  const parked = (...phases) => timeline({ every: "1m" }, stop("1h"), ...phases, stop("5m"));
  story("an hour parked excuses no jump", visits, parked(stop("1m", { lat: north(15) })), [{ end: null }], { files });
  for (const speed of [0, undefined]) {
    story(
      `wrong fixes do not come within reach by standing still, with speed ${speed}`,
      visits,
      timeline({ every: "1m" }, ["1h", { speed }], ["20m", { speed, lat: north(40) }], ["5m", { speed }]),
      [{ start: "00:00", end: null }],
      { files },
    );
  }
  story(
    "a fix that twitches is no speed",
    { type: "overspeed", limit: 80 },
    timeline({ every: "1s" }, ["20s", (i) => ({ lat: north(i / 100 + (i === 10 ? 0.3 : 0)) })]),
    [],
  );

  // From 27.8 to 28.14 north at 1 Hz, from a tracker that writes 28.000163 as 28.163.
  const trueLat = (i) => 27.8 + i / 60 / 110.8;
  const withoutZeros = (lat) => Number(lat.toFixed(6).replace(/\.0+/, "."));
  const lostZeros = timeline({ every: "1s" }, ["2261s", (i) => ({ speed: 60, lat: withoutZeros(trueLat(i)) })]);
  const town = { "fences/yard.json": fence("Town", { type: "Point", coordinates: [10, 28.5] }, 30_000) };
  story("zeros lost after the decimal point are no visit", visits, lostZeros, [], { files: town });
  totals("and leave the distance right", lostZeros, { distance: 37.67 });
});

describe("distance", () => {
  totals(
    "follows the fixes when the odometer runs backwards",
    truck(drive("30s", { odometer: 0.2 }), ["34m30s", null, 60], stop("30s", { odometer: 0.02 })),
    { distance: 35 },
  );
  totals(
    "follows the odometer along a winding road",
    truck(["60m30s", (i) => ({ speed: 60, lat: north(i * 0.4), odometer: 1000 + i * 0.5 })]),
    { distance: 60 },
  );
  totals(
    "follows the fixes when the odometer is stuck",
    truck(drive("1h", { odometer: 1000 }), stop("30s", { odometer: 1000 })),
    { distance: 60 },
  );
  totals(
    "passes over a new odometer",
    truck(
      ["30m", (i) => ({ speed: 60, odometer: 1000 + i * 0.5 })],
      ["30m30s", (i) => ({ speed: 60, odometer: 500_000 + i * 0.5 })],
    ),
    { distance: 60 },
  );
  totals(
    "follows speed through a tunnel",
    truck(drive("5m"), drive("10m", { lat: undefined, lon: undefined }), drive("5m"), stop("30s")),
    { distance: 20 },
  );
  totals(
    "is nothing for a parked truck whose fixes wander",
    truck(["8h", (i) => ({ speed: 0, lat: north(Math.sin(i) * 0.015) })]),
    { distance: 0 },
  );
  totals(
    "is nothing for speed held through silence",
    truck(["30s", { speed: 20, lat: 50 }], ["1d", null], ["30s", { speed: 20, lat: 50 }]),
    { distance: 0 },
  );
  totals(
    "is nothing from a stop to a start in the same place",
    timeline({ every: "5m" }, stop("10m"), drive("10m"), stop("10m"), drive("10m"), stop("5m")),
    { distance: 20 },
  );
  story(
    "acceleration passes over readings with no speed",
    { type: "condition", when: "accel < -5 && lateral > 1" },
    each({ every: "1s" }, { speed: 80, heading: 0 }, { temperature: 4 }, { speed: 40, heading: 20 }),
    [{ start: "00:00:02" }],
  );
  story(
    "acceleration needs readings at most 2 s apart",
    { type: "condition", when: "has(accel)" },
    each({ every: "3s" }, { speed: 80 }, { speed: 0 }),
    [],
  );
});

describe("a tracker that sends no speed", () => {
  const wandering = (km) => (i) => ({ lat: north(km + Math.sin(i * 2.4) * 0.02) });
  const tired = { type: "fatigue", driving: { alarm: "1h" }, rest: "20m" };
  for (const every of ["1s", "5s", "30s"]) {
    const twoLegs = (pause) =>
      timeline({ every }, ["40m", {}, 60], [pause, wandering(40)], ["40m", {}, 60], ["1m", {}]);
    it(`rests while its fixes wander, read every ${every}`, async () => {
      assert.deepEqual((await play(tired, twoLegs("25m"))).events, []);
      assertLike([await sums(twoLegs("3h"))], [{ distance: 80 }]);
    });
    it(`is tired after too short a stop, read every ${every}`, async () => {
      const [{ drivingSeconds }, ...others] = (await play(tired, twoLegs("15m"))).events;
      assert.deepEqual([Math.abs(drivingSeconds - 80 * 60) < 120, others], [true, []]);
    });
  }
  totals("keeps the distance of a crawl", timeline({ every: "1s" }, ["1h", {}, 3]), { distance: 3 });
  story("drives in a slow queue", tired, timeline({ every: "1s" }, ["61m", {}, 6]), [{ raised: "01:00:01" }]);
});

describe("fuel", () => {
  totals("50 litres, 2 burnt, 30 added", each({ every: "5m" }, { fuel: 50 }, { fuel: 48 }, { fuel: 78 }), {
    fuelUsed: 2,
    fuelAdded: 30,
    fuelDrained: 0,
  });
  totals(
    "the same on the road",
    truck(
      stop("30s", { fuel: 50 }),
      ["10m", (i) => ({ speed: 60, fuel: 50 - i * 0.1 })],
      stop("2m", { fuel: 48 }),
      stop("2m", { fuel: 78 }),
    ),
    { fuelUsed: 2, fuelAdded: 30, fuelDrained: 0 },
  );
  totals(
    "an unpowered sensor is neither a drain nor a refuelling",
    truck(stop("2m", { fuel: 120 }), stop("8h", { fuel: 0, ignition: false }), stop("2m", { fuel: 120 })),
    { fuelUsed: 0, fuelAdded: 0, fuelDrained: 0 },
  );
  totals(
    "a theft while the tracker sleeps is a drain",
    truck(stop("2m", { fuel: 200, ignition: false }), ["8h", null], stop("2m", { fuel: 120, ignition: false })),
    { fuelUsed: 0, fuelDrained: 80 },
  );
  totals(
    "a drive while it is silent is not",
    truck(stop("2m", { fuel: 200 }), ["3h", null, 70], stop("2m", { fuel: 135 })),
    { fuelUsed: 65, fuelDrained: 0 },
  );

  totals(
    "nor is a drive between two readings of the level",
    truck(stop("30s", { fuel: 200 }), drive("1h"), stop("1m"), stop("30s", { fuel: 170 })),
    { fuelUsed: 30, fuelDrained: 0 },
  );
  totals(
    "nor one of unknown length",
    each({ every: "1h" }, ...[60, 60, 0].map((speed, i) => ({ speed, fuel: 200 - 30 * i, lat: undefined }))),
    { fuelUsed: 60, fuelDrained: 0 },
  );

  for (const every of ["1s", "10s", "30s", "1m"]) {
    it(`slosh of 15 litres, read every ${every}, is neither, and hides no fuel used`, async () => {
      for (let seed = 0; seed < 20; seed++) {
        const random = new Random(seed);
        const perReading = (Number.parseInt(every) * (every === "1m" ? 60 : 1) * 30) / 3600;
        const leg = (from) => [
          ["30m", (i) => ({ speed: 60, fuel: from - i * perReading + random.between(-15, 15) })],
          stop("3m", { fuel: from - 15 }),
        ];
        const { fuelUsed, fuelAdded, fuelDrained } = await sums(
          timeline({ every }, stop("1m", { fuel: 300 }), ...leg(300), ...leg(285), ...leg(270)),
        );
        assert.deepEqual([seed, fuelAdded, fuelDrained], [seed, 0, 0]);
        assert.ok(Math.abs(fuelUsed - 45) <= 5, `seed ${seed} used ${fuelUsed}`);
      }
    });
  }
});

describe("energy", () => {
  totals(
    "comes from the power of a meter with no register, but not through silence",
    meter(["135m", { kw: 1 }], ["3h", null], ["75m", { kw: 4 }]),
    { energy: 6 },
  );
  totals("comes from the register alone if there is one", meter(["15m", { kwh: 5 }], ["1h", { kw: 9 }]), { energy: 0 });
  for (const [title, register, energy] of [
    ["a register that dips", [53, 0, 55], 2],
    ["one that dips for long", [53, 0, 0, 0, 55, 56], 3],
    ["one that spikes", [53, 54, 99_999, 55], 2],
    ["one that spikes at its second reading", [50_000, 90_000, 50_001, 50_002], 2],
    ["one that spikes after standing still", [50_000, 50_000, 50_000, 90_000, 50_001], 1],
    ["a large plant with a young meter", [1000, 1500, 2000, 2500], 1500],
    ["one that twitches back", [53, 54, 53.9, 55], 2],
    ["a replaced meter", [5425, 0, 1, 2], 2],
    ["a register that wraps round", [99_998, 99_999, 0, 1], 2],
    ["a large plant", [0, 500, 1000, 1500], 1500],
  ] as [string, number[], number][]) {
    totals(`${title}: ${register.join(", ")}`, meter(...register.map((kwh) => ["15m", { kwh }])), { energy });
  }
});
