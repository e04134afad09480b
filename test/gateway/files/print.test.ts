import assert from "node:assert/strict";
import { Writable } from "node:stream";
import { printRecords } from "../../../gateway/files/print.ts";
import { read } from "./reading.ts";

async function printed(records, format) {
  let text = "";
  await printRecords(records, format, new Writable({ write: (chunk, _encoding, done) => done(void (text += chunk)) }));
  return text;
}

const events = [
  { id: "1", rule: "depot", device: "赣A1", status: "open", end: null, data: { fence: "Yard" } },
  { id: "2", rule: "speeding", device: "T2", status: "closed", end: "later", data: { limit: 80, maxSpeed: 97 } },
];

describe("printing records", () => {
  it("gives CSV the columns of every record", async () => {
    assert.equal(
      await printed(events, "csv"),
      "id,rule,device,status,end,data.fence,data.limit,data.maxSpeed\n1,depot,赣A1,open,,Yard,,\n2,speeding,T2,closed,later,,80,97\n",
    );
  });

  it("lines a table up, wide characters included", async () => {
    assert.deepEqual((await printed(events, "table")).split("\n"), [
      "rule      device  status  end    data",
      "depot     赣A1    open           fence=Yard",
      "speeding  T2      closed  later  limit=80 maxSpeed=97",
      "",
    ]);
  });

  it("lets no text become a formula", async () => {
    const text = await printed([{ "=a": "=1+1", b: "+x", c: "-1+1", d: "@x", e: " =1\n2", f: -5, g: "x;=1" }], "csv");
    assert.equal(text, `"'=a",b,c,d,e,f,g\n"'=1+1","'+x","'-1+1","'@x","' =1\n2",-5,"x;=1"\n`);
  });

  for (const format of ["jsonl", "csv", "table"]) {
    it(`lets no text steer a terminal in ${format}, and prints nothing for no records`, async () => {
      assert.doesNotMatch(await printed([{ "\x1b[1m": "\x1b]0;x\x07\x9b2J\r\u202e" }], format), /[^\P{Cc}\n]|\u202e/u);
      assert.equal(await printed([], format), "");
    });
  }

  for (const format of ["jsonl", "csv"]) {
    it(`prints readings in ${format} so that they read back`, async () => {
      const ts = "2026-03-02T08:00:00.123Z";
      const readings = [
        {
          kind: "truck",
          device: "007",
          ts,
          lat: 52.101,
          lon: -5.2,
          ignition: false,
          driver: "=D7",
          latitude: 3,
          io: { a: [1] },
        },
        { kind: "truck", device: "007", ts, speed: 1e-7, driver: null, note: 'a,"b"\nc', cooled: true },
        { kind: "meter", device: "-m", ts, va: 230.125, "Power (W)": 900 },
      ];
      const { rows, bad } = await read(
        await printed(
          readings.map((reading) => ({ ...reading, flags: ["unjudged"] })),
          format,
        ),
      );
      assert.deepEqual({ rows, bad }, { rows: readings, bad: [] });
    });
  }

  it("stops quietly when the reader has seen enough", async () => {
    const closed = new Writable({
      write: (_chunk, _encoding, done) => done(Object.assign(new Error("closed"), { code: "EPIPE" })),
    });
    let given = 0;
    const endless = { [Symbol.iterator]: () => ({ next: () => ({ value: { at: given++ } }) }) };
    await printRecords(endless, "jsonl", closed);
    assert.ok(given < 100_000);
  });
});
