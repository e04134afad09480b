import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Random } from "../devices-sim/random.ts";
import { Truck, truckId } from "../devices-sim/truck.ts";
import { OVERSPEED } from "./load/tracker.ts";
import { scratchFolder } from "./machine.ts";

export const SPEEDING = {
  id: "speeding",
  type: "overspeed",
  limit: OVERSPEED.limit,
  tolerance: OVERSPEED.tolerance,
  for: `${OVERSPEED.forMs}ms`,
  say: "Slow down. The limit is {limit}.",
};

export const THREE_RULES = [
  SPEEDING,
  { id: "visit", type: "geofence", fences: "places", say: "Entering {fence}" },
  { id: "tired", type: "fatigue", driving: { warn: "3h30m", alarm: "4h" }, rest: "20m", say: "Stop and rest." },
];

export const USUAL_SITE: SiteSpec = { rules: THREE_RULES, fences: 10_000 };

/** It also speaks at once when a reading has its `button` pressed, so that an alert can be timed from its reading. */
export const TIMED_SITE: SiteSpec = {
  ...USUAL_SITE,
  rules: [...THREE_RULES, { id: "button", type: "condition", when: "button > 0", say: "Help is on its way." }],
};

export interface SiteSpec {
  rules: object[];
  fences: number;
  /** Each truck's fleet, by index. */
  fleets?: string[];
  settings?: object;
}

const FENCES_ON_ROADS = 50;

/** Octagons 200 to 600 m across. The first lie on the trucks' roads, and the rest anywhere in their province. */
function places(count: number): object {
  const random = new Random(1);
  const features = Array.from({ length: count }, (_, index) => {
    const { lat, lon } =
      index < FENCES_ON_ROADS
        ? new Truck(0, index)
        : { lat: random.between(24.5, 30), lon: random.between(113.5, 118.5) };
    const ring = Array.from({ length: 8 }, (_, corner) => {
      const degrees = random.between(0.001, 0.003);
      const angle = (corner * Math.PI) / 4;
      return [lon + degrees * Math.cos(angle), lat + degrees * Math.sin(angle)].map((value) =>
        Number(value.toFixed(6)),
      );
    });
    const geometry = { type: "Polygon", coordinates: [[...ring, ring[0]]] };
    return { type: "Feature", properties: { name: `Place ${index}` }, geometry };
  });
  return { type: "FeatureCollection", features };
}

export function writeSite({ rules, fences, fleets, settings }: SiteSpec): string {
  const dir = scratchFolder();
  for (const folder of ["rules", "fences"]) mkdirSync(join(dir, folder));
  writeFileSync(join(dir, "wayside.json"), JSON.stringify({ ...settings }));
  writeFileSync(join(dir, "rules", "rules.json"), JSON.stringify(rules));
  if (fences > 0) writeFileSync(join(dir, "fences", "places.geojson"), JSON.stringify(places(fences)));
  if (fleets) {
    const rows = fleets.map((fleet, index) => `${truckId(index)},${fleet}\n`);
    writeFileSync(join(dir, "devices.csv"), `device,fleet\n${rows.join("")}`);
  }
  return dir;
}
