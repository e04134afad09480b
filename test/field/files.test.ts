import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { gpx } from "@tmcw/togeojson";
import { DOMParser } from "@xmldom/xmldom";
import Papa from "papaparse";
import { readPath } from "../gateway/files/reading.ts";

const pathOf = (file) => fileURLToPath(new URL(`../../../shared/data/${file}`, import.meta.url));
const textOf = (file) => readFileSync(pathOf(file), "utf8");
const filesIn = (folder) => readdirSync(pathOf(folder)).map((name) => `${folder}/${name}`);
const iso = (text) => new Date(text).toISOString();

/** Holds every row against what a CSV library and the platform's date parser make of it. */
async function assertRows(file, flags, expectedOf) {
  const { rows, bad, warnings } = await readPath(pathOf(file), flags);
  const expected = Papa.parse(textOf(file), { header: true, skipEmptyLines: true }).data.map(expectedOf);
  assert.deepEqual([bad, rows.length], [[], expected.length]);
  for (const [at, values] of expected.entries()) {
    for (const [field, value] of Object.entries(values))
      assert.equal(rows[at][field], value, `row ${at + 1}, ${field}`);
  }
  return warnings;
}

describe("published recordings", () => {
  for (const file of filesIn("trucks")) {
    it(`${file} needs only its zone`, async () => {
      const warnings = await assertRows(file, { zone: "Asia/Shanghai" }, (row) => ({
        device: row.vehicleplatenumber ?? row.Vehicleplatenumber,
        ts: iso(`${row.location_time}+08:00`),
        lat: Number(row.lat),
        lon: Number(row.lng),
        speed: Number(row.gps_speed),
        heading: Number(row.direction_angle ?? row["Direction Angle"]),
        ignition: row.acc_state === "1",
        odometer: Number(row.mileage),
      }));
      assert.equal(/may have been rounded/.test(warnings.join()), file.includes("AD00003_3"));
    });
  }

  it("the bus feed needs nothing", async () => {
    await assertRows("buses/route14_outbound.csv", {}, (row) => ({
      device: row.vehicle_id,
      ts: iso(`${row.timestamp}Z`),
      lat: Number(row.latitude),
      lon: Number(row.longitude),
      heading: row.bearing === "" ? undefined : Number(row.bearing),
    }));
  });

  it("the transformer log needs only its kind", async () => {
    await assertRows("meters/CurrentVoltage.csv", { kind: "meter" }, (row) => ({
      device: "CurrentVoltage",
      ts: iso(`${row.DeviceTimeStamp}Z`),
      ...Object.fromEntries(
        ["a", "b", "c"].flatMap((phase, at) => [
          [`v${phase}`, Number(row[`VL${at + 1}`])],
          [`i${phase}`, Number(row[`IL${at + 1}`])],
        ]),
      ),
    }));
  });

  it("the utility's export is refused for its rounded times, and loads with either flag that settles it", async () => {
    await assert.rejects(readPath(pathOf("meters/AZ0310.csv"), { kind: "meter" }), /rounded.*--map ts=DATE\+TIME/);
    for (const flag of [{ map: ["ts=DATE+TIME"] }, { ignore: ["TIMESTAMP"] }]) {
      await assertRows("meters/AZ0310.csv", { kind: "meter", zone: "Asia/Colombo", ...flag }, (row) => ({
        device: row.SERIAL,
        ts: iso(`${row.DATE} ${row.TIME}+05:30`),
        va: Number(row["PHASE_A_INST._VOLTAGE (V)"]),
        ic: Number(row["PHASE_C_INST._CURRENT (A)"]),
        kw: Number(row["AVG._IMPORT_KW (kW)"]),
        kva: Number(row["AVG._IMPORT_KVA (kVA)"]),
        kwh: Number(row["IMPORT_KWH (kWh)"]),
      }));
    }
  });

  for (const file of filesIn("gpx")) {
    it(`${file} has the points that a GPX library finds`, async () => {
      const [{ geometry, properties }] = gpx(new DOMParser().parseFromString(textOf(file), "text/xml")).features;
      const expected = geometry.coordinates.map(([lon, lat], at) => [
        lat,
        lon,
        iso(properties.coordinateProperties.times[at]),
      ]);
      assert.deepEqual(
        (await readPath(pathOf(file))).rows.map(({ lat, lon, ts }) => [lat, lon, ts]),
        expected,
      );
    });
  }

  it("GPX speeds become km/h", async () => {
    const { rows } = await readPath(pathOf("gpx/vpl_reference.gpx"));
    assert.equal(Math.round(Math.max(...rows.map(({ speed }) => speed))), 106);
  });
});
