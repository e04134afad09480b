import assert from "node:assert/strict";
import { gzipSync } from "node:zlib";
import { localTime, SAVED_FORMS } from "../../saved-forms.ts";
import { read } from "./reading.ts";

const TIMES = ["2026-03-02T08:00:05", "2026-03-02T08:00:15", "2026-03-14T18:30:00"].map(localTime);
const TABLES = {
  truck: {
    header: ["device", "ts", "lat", "lon", "speed", "ignition", "odometer", "driver", "axleLoad"],
    rows: [
      ["007", TIMES[0], 52.101, -5.201, 64.5, true, 12345.5, "Zoë, A", 7250],
      ["007", TIMES[1], 52.102, -5.202, 91, true, 12346, "0042", null],
      ["赣A1", TIMES[2], 28.6801, 115.86, 0, false, 999, null, 0.5],
    ],
  },
  meter: {
    header: ["device", "ts", "va", "vb", "vc", "kw", "kwh"],
    rows: [
      ["000123", TIMES[0], 230.1, 229, 231.255, -1.5, 1067999.561],
      ["000123", TIMES[1], 0, 228.4, 230, 0, 1068000],
      ["9", TIMES[2], 198, null, 240.75, 1200, 5],
    ],
  },
};

const objectsOf = ({ header, rows }) =>
  rows.map((row) =>
    Object.fromEntries(header.map((name, at) => [name, row[at]]).filter(([, value]) => value !== null)),
  );
const asJson = (table, spell) => objectsOf(table).map((object) => JSON.stringify({ ...object, ts: spell(object.ts) }));
const epochMs = (local) => local.getTime() - 8 * 3_600_000;

const FORMS = {
  ...SAVED_FORMS,
  gzip: (table) => gzipSync(SAVED_FORMS["a byte-order mark before a quote"](table)),
  "JSON Lines": (table) => asJson(table, (ts) => ts.toISOString().slice(0, 19)).join("\r\n"),
  "JSON Lines with epoch seconds": (table) => asJson(table, (ts) => epochMs(ts) / 1000).join("\n\n"),
  "a JSON list": (table) => `[\n${asJson(table, epochMs).join(",\n")}\n]`,
  "a JSON list on one line": (table) => `[${asJson(table, epochMs).join()}]`,
  "the date and the time apart": (table) =>
    SAVED_FORMS["dates with points"](table).replace("ts", "Date,Time").replaceAll("2026 ", "2026,"),
  "a row of units": (table) => SAVED_FORMS["a clean file"](table).replace("\n", "\n,hh:mm,-,-\n"),
};

for (const [kind, table] of Object.entries(TABLES)) {
  describe(`a ${kind} file`, () => {
    const expected = objectsOf(table).map((object) => ({
      kind,
      ...object,
      ts: new Date(epochMs(object.ts)).toISOString(),
    }));
    for (const [form, save] of Object.entries(FORMS)) {
      it(`gives the same readings with ${form}`, async () => {
        const { rows, bad, warnings } = await read(save(table), { kind, zone: "Asia/Shanghai", wanted: ["axleLoad"] });
        rows.sort((a, b) => a.ts.localeCompare(b.ts));
        assert.deepEqual({ rows, bad, warnings }, { rows: expected, bad: [], warnings: [] });
      });
    }
  });
}
