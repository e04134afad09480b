import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { Random } from "../../../devices-sim/random.ts";
import { scan } from "../../../gateway/store/lmdb/table.ts";
import { RowBuffer } from "../../../gateway/store/state/row-buffer.ts";
import { packRow, unpackHead, unpackRow } from "../../../gateway/store/state/row-packing.ts";
import { SHAPES } from "../../../gateway/store/state/row-shapes.ts";
import { World } from "../../simulation/world.ts";

const NUMBERS = [
  0,
  -0,
  63,
  64,
  -1,
  0.1,
  0.1 + 0.2,
  1e-7,
  -33.868819,
  2 ** 36,
  1798232480468.5,
  2 ** 50,
  2 ** 53,
  1e308,
];
const ODD = [
  Number.MIN_SAFE_INTEGER,
  Number.MAX_SAFE_INTEGER,
  Number.NaN,
  -Infinity,
  5e-324,
  null,
  undefined,
  true,
  false,
];
const TEXTS = ["", "T1", "__proto__", "7", "a\n\0b", "é", "司机", "🚚", "\ud83d", "x".repeat(64), "x".repeat(65)];
const keysOf = (shape) => Object.keys(shape(() => null));

function anyValue(random: Random, depth: number) {
  const pick = (items) => items[Math.floor(random.between(0, items.length))];
  const some = (most: number) => Array.from({ length: random.between(0, most) });
  const object = (keys: string[]) => Object.fromEntries(keys.map((key) => [key, anyValue(random, depth - 1)]));
  const leaves = [
    () => pick([...NUMBERS, ...ODD]),
    () => pick(TEXTS),
    () => `t${Math.floor(random.between(0, 30))}`,
    () => Number(random.between(-1000, 1000).toFixed(pick([0, 1, 2, 6, 9]))),
    () => Math.round(random.between(0, 2 ** 51)),
  ];
  const branches = [
    () => some(20).map(() => anyValue(random, depth - 1)),
    () => object([...keysOf(pick(SHAPES)).slice(0, pick([2, 99, 99])), ...some(3).map(() => pick(TEXTS))]),
  ];
  return pick(depth > 0 ? branches.concat(pick(leaves)) : leaves)();
}

describe("a packed row", () => {
  it("comes back as from JSON, with its members in the same order", () => {
    const random = new Random(1);
    const rows = Array.from({ length: 1000 }, () => [anyValue(random, 3)]);
    for (const row of [...rows, ["é".repeat(100_000), rows]]) {
      const back = unpackRow(packRow(row));
      if (row.length > 0) assert.deepEqual(unpackHead(packRow(row)), back[0]);
      assert.equal(JSON.stringify(back), JSON.stringify(row));
      assert.deepEqual(back, JSON.parse(JSON.stringify(row)));
    }
  });

  it("is refused if it is cut short or goes on", () => {
    const whole = Buffer.from(packRow([{ lat: 28.5, name: "T1" }, 1798232480468, 1 / 3]));
    for (let length = 1; length < whole.length; length++) assert.throws(() => unpackRow(whole.subarray(0, length)));
    assert.throws(() => unpackRow(Buffer.concat([whole, Buffer.of(0)])), /The store is damaged/);
  });

  it("keeps the shapes that stores have been written with, and has a tag for each", () => {
    const known = JSON.stringify(SHAPES.slice(0, 54).map(keysOf));
    assert.equal(createHash("sha1").update(known).digest("hex"), "741fd27cdbbefb2d467e5dfb778865e996b725c3");
    assert.ok(SHAPES.length <= 160);
  });

  it("takes under a third of its JSON for a truck on the move", async () => {
    const world = await World.running({
      "rules/a.json": [
        { id: "speeding", type: "overspeed", limit: 80 },
        { id: "tired", type: "fatigue", driving: { alarm: "4h" }, rest: "20m" },
      ],
    });
    for (let second = 0; second < 5; second++) {
      const fix = { lat: 28.123456 + second / 5000, lon: 115.654321 };
      await world.send("T1", { ts: world.wallMs + 1000 * second, ...fix, speed: 79.5, odometer: 1234.5, fuel: 300.1 });
    }
    await world.checkpoint();
    const rows = [...scan(world.disk.state, { prefix: ["k"] })];
    assert.equal(rows.length, 2);
    for (const { value } of rows) {
      const json = JSON.stringify(unpackRow(value));
      assert.ok(value.length < json.length / 3, `${value.length} bytes: SHAPES may lack an object of ${json}`);
    }
  });
});

describe("rows that wait for a checkpoint", () => {
  it("are the latest of each name, whatever their sizes, in memory that does not grow with the changes", () => {
    const random = new Random(2);
    const [rows, expected] = [new RowBuffer(), new Map<string, Buffer | null>()];
    let mostBytes = 0;
    for (let turn = 0; turn < 60_000; turn++) {
      const name = `T${Math.floor(random.between(0, random.chance(0.9) ? 50 : 5000))}`;
      const length = Math.floor(random.between(0, random.chance(0.0005) ? 600_000 : 1000));
      const row = random.chance(0.05) ? undefined : Buffer.alloc(length, `${turn} `);
      assert.deepEqual(rows.get(name), expected.get(name));
      rows.set(name, row);
      expected.set(name, row ?? null);
      mostBytes = Math.max(mostBytes, rows.bytes);
    }
    assert.deepEqual(new Map([...rows.names()].map((name) => [name, rows.get(name)])), expected);
    assert.equal(
      rows.bytes,
      [...expected.values()].reduce((sum, row) => sum + 4 + (row?.length ?? 0), 0),
    );
    assert.ok(rows.heldBytes < 2 * mostBytes, `${rows.heldBytes} bytes for at most ${mostBytes}`);
  });
});
