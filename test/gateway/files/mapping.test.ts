import assert from "node:assert/strict";
import { UsageError } from "../../../rules/usage-error.ts";
import { read } from "./reading.ts";

const T = "2026-03-02 08:00:00";
const TS = "2026-03-02T08:00:00.000Z";

describe("the columns of a file", () => {
  for (const [story, text, flags, expected] of [
    [
      "a tracker platform's names",
      `,vehicleplatenumber,device_num,direction_angle,lng,lat,acc_state,location_time,gps_speed,mileage,time_diff\n1,P1,X9,37,5,52,1,${T},60,9000,2.0`,
      {},
      {
        device: "P1",
        lat: 52,
        lon: 5,
        speed: 60,
        heading: 37,
        ignition: true,
        odometer: 9000,
        device_num: "X9",
        time_diff: 2,
      },
    ],
    [
      "a transit feed's names",
      `"id","vehicle_id","timestamp","Latitude","Longitude","bearing","direction"\n5,"0471","${T}",53,-2,,inbound`,
      {},
      { device: "0471", lat: 53, lon: -2, id: 5, direction: "inbound" },
    ],
    [
      "phases by number, and not line-to-line voltages",
      `DeviceTimeStamp,VL1,U L2,L3 Voltage,IL1,VL12\n${T},230,231,232,5,400`,
      { kind: "meter" },
      { kind: "meter", va: 230, vb: 231, vc: 232, ia: 5, VL12: 400 },
    ],
    [
      "a utility's names",
      "SERIAL,DATE,TIME,AVG._IMPORT_KW (kW),IMPORT_KWH (kWh),EXPORT_KWH (kWh),AVG._IMPORT_KVA (kVA),PHASE_B_INST._CURRENT (A),PHASE_A_INST._VOLTAGE (V)\n0002,2026-03-02,08:00:00,1,2,3,4,5,6",
      { kind: "meter" },
      { kind: "meter", device: "0002", kw: 1, kwh: 2, "EXPORT_KWH (kWh)": 3, kva: 4, ib: 5, va: 6 },
    ],
    [
      "units in headings",
      `time,Speed (mph),odometer_m,Temp °F,loadLbs\n${T},50,1500,41,100`,
      {},
      { speed: 80.4672, odometer: 1.5, temperature: 5, load: 45.359237 },
    ],
    ["units in a row", `time,speed\n,m/s\n${T},25`, {}, { speed: 90 }],
    ["units in cells", `time,speed,lat,lon\n${T},50 mph,33.9 S,18.4°E`, {}, { speed: 80.4672, lat: -33.9, lon: 18.4 }],
    [
      "power only with a unit",
      `time,Power,Energy (Wh)\n${T},900,1500`,
      { kind: "meter" },
      { kind: "meter", Power: 900, kwh: 1.5 },
    ],
    [
      "a header of two rows",
      `Time,Voltage,,\n,L1,L2,L3\n${T},1,2,3`,
      { kind: "meter" },
      { kind: "meter", va: 1, vb: 2, vc: 3 },
    ],
    ["a time in UTC by its heading", `Time (UTC),speed\n${T},1`, { zone: "Asia/Shanghai" }, { speed: 1 }],
    ["a time under a foreign heading", `Zeitpunkt;Tempo\n${T};1,5`, { map: ["speed=tempo"] }, { speed: 1.5 }],
    [
      "two times that agree",
      `timestamp,date,time,speed\n1772438400,2026-03-02,08:00,1`,
      {},
      { speed: 1, date: "2026-03-02", time: "08:00" },
    ],
    ["a day beside the time", `date,timestamp,speed\n2026-03-02,${T},1`, {}, { speed: 1, date: "2026-03-02" }],
    ["a spreadsheet's day number and a time", "Date,Time,speed\n46083,08:00:00,1", {}, { speed: 1 }],
    ["a unit given twice", `time,Voltage A (V)\n,V\n${T},230`, { kind: "meter" }, { kind: "meter", va: 230 }],
    ["usual names beside a kind", `kind,device,ts,Voltage\nmeter,T1,${T},230`, {}, { kind: "meter", va: 230 }],
    [
      "coordinates with points among commas",
      `ts;lat;lon;speed\n${T};52.101;5.201;1,5`,
      {},
      { lat: 52.101, lon: 5.201, speed: 1.5 },
    ],
    ["a name typed without its unit", `ts,Tempo (mph)\n${T},10`, { map: ["speed=tempo"] }, { speed: 16.09344 }],
    ["the second of two like names", `ts,speed,speed\n${T},1,2`, { map: ["speed=speed_2"] }, { speed: 2 }],
    ["a path into JSON", `{"ts":"${T}","at":{"v":[9]}}`, { map: ["speed=at.v.0"] }, { speed: 9, at: { v: [9] } }],
    ["a date alone", "day,speed\n2026-03-02,1", { zone: "UTC-8" }, { speed: 1 }],
    [
      "--map and --ignore",
      `Car,D,T,"V, mph",speed,note\nA,02/03/2026,8:00,10,99,x`,
      { map: ["device=car,speed=V, mph", "ts=D+T"], ignore: ["NOTE"], dateOrder: "dmy" },
      { device: "A", speed: 16.09344 },
    ],
    ["--device", `ts,speed\n${T},1`, { device: "007" }, { device: "007", speed: 1 }],
    ["--decimal", `ts;odometer\n${T};12.345`, { decimal: "comma" }, { odometer: 12345 }],
    [
      "names that rules use",
      `ts,gps_speed,Foot Brake\n${T},1,0`,
      { wanted: ["gps_speed", "foot_brake"] },
      { speed: 1, gps_speed: 1, foot_brake: 0 },
    ],
    ["missing values and nobody driving", `ts,speed,fuel,ignition,driver\n${T},n/a,NaN,-,null`, {}, { driver: null }],
    ["names that objects have", `ts,speed,constructor,__proto__\n${T},1,a,b`, {}, { speed: 1, constructor: "a" }],
    [
      "the types of a kind's schema",
      `ts,Status,Latency MS,tags\n${T},200,007,"[""a""]"`,
      {
        kind: "call",
        settings: {
          kinds: {
            call: {
              schema: {
                properties: { status: { type: "string" }, latencyMs: { type: "number" }, tags: { type: "array" } },
              },
            },
          },
        },
      },
      { kind: "call", status: "200", latencyMs: 7, tags: ["a"] },
    ],
  ] as const) {
    it(`takes ${story}`, async () => {
      const { rows, bad, warnings } = await read(text, flags);
      assert.deepEqual(
        { rows, bad, warnings },
        { rows: [{ kind: "truck", device: "T1", ts: TS, ...expected }], bad: [], warnings: [] },
      );
    });
  }

  for (const [story, text, message, flags] of [
    ["day or month first", "ts,speed\n01/02/2026 08:00,1", /"01\/02\/2026 08:00" could be day first.*--date-order dmy/],
    ["both orders at once", "ts,speed\n13/02/2026,1\n02/13/2026,1", /different orders/],
    [
      "a rounded time beside a good one",
      "TIMESTAMP,DATE,TIME\n1.77244E+12,2026-03-02,08:00",
      /rounded.*--map ts=DATE\+TIME/,
    ],
    ["a rounded time even if named", "t,speed\n1.77244E+12,1", /rounded/, { map: ["ts=t"] }],
    ["a rounded id", `imei,ts\n3.56307E+14,${T}`, /rounded by a spreadsheet/],
    ["two times", `gps time,device time\n${T},2026-03-02 08:00:09`, /--map 'ts=gps time' or --map 'ts=device time'/],
    ["two speeds", `ts,gps_speed,vehicle_speed\n${T},1,2`, /--map speed=gps_speed or --map speed=vehicle_speed/],
    ["two devices", `ts,vehicle_id,device_id\n${T},1,2`, /--map device=vehicle_id or/],
    ["an id that repeats", `id,ts\na,${T}\nb,${T}\na,${T}\nb,${T}`, /--map device=id/],
    ["a thousand or a fraction", `ts,odometer\n${T},"1,234"`, /:2: "1,234".*--decimal/],
    ["no time", "device,speed\nA,1", /no column holds a time.*--map ts=/],
    ["times of day alone", "time,speed\n08:00,1", /"08:00", which is not a date/],
    ["a date beside a time that cannot be read", "date,time\n2026-03-02,800", /"800", which is not a date/],
    ["a name that repeats", `Name,ts\na,${T}\nb,${T}\na,${T}\nb,${T}`, /--map device=Name/],
    ["one heading twice", `ts,speed,speed\n${T},1,2`, /--map speed=speed or --map speed=speed_2/],
    ["no header", `A,${T},1\nA,${T},2`, /no header row/],
    ["a misspelt column", `ts,tempo\n${T},1`, /Did you mean "tempo"/, { map: ["speed=temop"] }],
    ["a misspelt kind", "", /Did you mean "meter"/, { kind: "metre" }],
    ["a misspelt zone", "", /--zone "Olso" is not a time zone/, { zone: "Olso" }],
    ["half a pair", "", /FIELD=COLUMN/, { map: ["speed"] }],
  ] as const) {
    it(`refuses ${story}`, () =>
      assert.rejects(
        read(text, flags),
        (error) => error instanceof UsageError && (assert.match(error.message, message) ?? true),
      ));
  }

  it("reads to the end for a date that settles the order", async () => {
    const { rows } = await read(`ts,speed\n${"01/02/2026 08:00,1\n".repeat(9000)}01/13/2026 08:00,1\n`);
    assert.equal(rows[0].ts, "2026-01-02T08:00:00.000Z");
  });

  for (const [text, flags, message] of [
    [`ts,va\n${T},230`, {}, /--kind meter/],
    [`name,ts,speed\na,${T},1\nb,${T},2`, {}, /share their time.*--map device=/],
    [`ts,speed,v\n${T},1,2`, { map: ["sped=v"] }, /Did you mean "speed"/],
    [`device,ts,speed\nA,${T},1`, { device: "B" }, /--device is not used/],
    [`ts,speed,Fuel (%)\n${T},1,80`, {}, /"Fuel \(%\)" is not used as fuel/],
    [`ts,speed,fuel\n,km/h,gal\n${T},1,80`, {}, /"fuel \(gal\)" is not used as fuel/],
    ["ts,speed\n", {}, /no rows/],
    ["", {}, /no rows/],
  ] as const) {
    it(`warns with ${message}`, async () => assert.match((await read(text, flags)).warnings.join(), message));
  }

  it("reads one time in a repeated hour as each device's own pace says", async () => {
    const lines = ["A,02:30", "A,02:45", "B,01:45", "A,02:00", "B,02:00"].map((line) =>
      line.replace(",", ",2026-10-25 "),
    );
    const { rows } = await read(`device,ts\n${lines.join("\n")}\n`, { zone: "Europe/Oslo" });
    assert.deepEqual(
      rows.slice(-2).map(({ ts }) => ts),
      ["2026-10-25T01:00:00.000Z", "2026-10-25T00:00:00.000Z"],
    );
  });

  it("tells the two runs of a repeated hour apart, oldest or newest first", async () => {
    for (const stepMinutes of [15, 60]) {
      const times = Array.from(
        { length: 480 / stepMinutes },
        (_, at) => new Date(Date.parse("2022-10-29T21:00Z") + at * stepMinutes * 60_000),
      );
      for (const order of [times, times.toReversed()]) {
        for (const locale of ["sv", "de"]) {
          const lines = order.flatMap((time) =>
            ["a", "b"].map((device) => `${device};${time.toLocaleString(locale, { timeZone: "Europe/Oslo" })};1`),
          );
          const { rows } = await read(["device;ts;kw", ...lines].join("\n"), { kind: "meter", zone: "Europe/Oslo" });
          assert.deepEqual(
            rows.map(({ ts }) => ts),
            order.flatMap((time) => [time.toISOString(), time.toISOString()]),
          );
        }
      }
    }
  });
});
