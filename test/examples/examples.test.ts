import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import Papa from "papaparse";
import { openSite } from "../../cli/site.ts";

const COMMANDS = readFileSync("docs/presets.md", "utf8").match(/^wayside replay examples\/.*/gm);
const lines = (text) =>
  text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const table = (path) =>
  Papa.parse(readFileSync(path, "utf8"), { header: true, dynamicTyping: (name) => name !== "ts", skipEmptyLines: true })
    .data;
const of = (records, rule) => records.filter((record) => record.rule === rule);
const total = (records, value) => records.reduce((sum, record) => sum + value(record), 0);

/** Runs the command that the docs give for an example, once for its events and once for its rows. */
async function replayed(example) {
  assert.deepEqual((await openSite(`examples/${example}`)).warnings, []);
  const args = COMMANDS.find((command) => command.includes(`/${example} `))
    .replace(" --results", "")
    .split(" ")
    .slice(1);
  const run = async (...more) =>
    lines((await promisify(execFile)(process.execPath, ["--import=tsx", "cli/main.ts", ...args, ...more])).stdout);
  return { events: await run(), rows: await run("--results") };
}

describe("examples", function () {
  this.timeout(120_000);

  it("fleet: finds the speeder, the tired driver and the depots, and agrees with the odometers", async () => {
    const { events, rows } = await replayed("fleet");
    const readings = table("examples/fleet/trucks.csv");
    const speeding = of(events, "speeding");
    for (const { device, ts } of readings.filter(({ speed }) => speed > 80)) {
      const covers = ({ start, end }) =>
        Date.parse(start) <= Date.parse(ts) && (end === null || Date.parse(ts) < Date.parse(end));
      assert.ok(
        speeding.some((event) => event.device === device && covers(event)),
        `${device} at ${ts}`,
      );
    }
    assert.deepEqual([...new Set<string>(events.map(({ rule }) => rule))].sort(), [
      "depot",
      "keeps-speeding",
      "speeding",
      "tired",
      "trip",
    ]);
    assert.equal(of(rows, "mileage").length, 4);
    for (const { key, values } of of(rows, "mileage")) {
      const own = readings.filter(({ device }) => device === key.device);
      assert.ok(Math.abs(values.km - (own.at(-1).odometer - own[0].odometer)) < 1, key.device);
    }
    assert.equal(
      total(of(rows, "scorecard"), ({ values }) => values.speeding),
      speeding.length,
    );
    assert.ok(of(rows, "cities").some(({ key, values }) => key["area.cities"] === "Nanchang" && values.vehicles > 1));
  });

  it("grid: gives each meter's day its status, and agrees with the registers", async () => {
    const { events, rows } = await replayed("grid");
    const readings = table("examples/grid/meters.csv");
    assert.equal(of(rows, "voltage").length, 20);
    for (const { key, start, end, values } of of(rows, "voltage")) {
      const day = readings.filter(
        ({ device, ts }) =>
          device === key.device && Date.parse(ts) >= Date.parse(start) && Date.parse(ts) < Date.parse(end),
      );
      assert.equal(values.status, Number(day.some(({ va, vb, vc }) => Math.min(va, vb, vc) < 198)));
    }
    const register = (ts) =>
      total(
        readings.filter((reading) => reading.ts === ts),
        ({ kwh }) => kwh,
      );
    assert.ok(
      Math.abs(
        total(of(rows, "energy"), ({ values }) => values.kwh) -
          (register(readings.at(-1).ts) - register(readings[0].ts)),
      ) < 0.01,
    );
    assert.ok(of(events, "low-voltage").length > 0);
    assert.deepEqual(
      of(events, "transformer-load").map(({ key }) => key),
      [{ "attrs.transformer": "TX1" }],
    );
  });

  it("api-logs: counts every request, and finds the failing minute and the guessed password", async () => {
    const { events, rows } = await replayed("api-logs");
    const requests = lines(readFileSync("examples/api-logs/requests.jsonl", "utf8"));
    assert.equal(
      total(rows, ({ values }) => values.requests),
      requests.length,
    );
    assert.equal(
      total(rows, ({ values }) => values.errors),
      requests.filter(({ status }) => status >= 500).length,
    );
    assert.deepEqual(
      events.map(({ rule, key, start }) => [rule, key, start]),
      [
        ["endpoints", { endpoint: "/orders" }, "2026-03-02T08:02:00.000Z"],
        ["password-guessed", { client: "stranger" }, "2026-03-02T08:03:21.000Z"],
      ],
    );
  });
});
