import assert from "node:assert/strict";
import { Random } from "../../../devices-sim/random.ts";
import { Packer, Unpacker } from "../../../gateway/files/batch.ts";

const VALUES = [0, -0, 224.5, -1e300, "text", "", true, false, null, [1, 2], { a: { b: 1 } }];
const NAMES = ["va", "vb", "7", "constructor", "__proto__", "a", "b", "c", "d"];

function unpacked(packer, unpacker) {
  const readings = [];
  unpacker.unpack(structuredClone(packer.take()), (reading) => readings.push(reading));
  return readings;
}

const byTrack = (readings) =>
  readings.toSorted((a, b) => `${a.kind} ${a.device}`.localeCompare(`${b.kind} ${b.device}`));

describe("a batch of readings for another thread", () => {
  it("gives back every reading as it was, each track's together and in their order", () => {
    const random = new Random(1);
    const pick = (list) => list[Math.floor(random.next() * list.length)];
    const [packer, unpacker] = [new Packer(), new Unpacker()];
    for (const [round, count] of [300, 0, 1, 40, 500].entries()) {
      const readings = Array.from({ length: count }, (_, index) => ({
        kind: pick(["truck", "truck", "meter"]),
        device: `D${random.next() < 0.7 ? index % (3 + round) : pick([0, 1, 20 + round])}`,
        ts: 1.7e12 + Math.floor(random.next() * 1000),
        flags: pick([0, 0, 0, 1]),
        fields: Object.fromEntries(
          NAMES.slice(0, pick([0, 2, 2, 2, 9])).flatMap((name) => (random.next() < 0.9 ? [[name, pick(VALUES)]] : [])),
        ),
      }));
      for (const reading of readings) packer.add(reading);
      const found = unpacked(packer, unpacker);
      assert.deepEqual(byTrack(found), byTrack(readings));
      const tracks = found.map(({ kind, device }) => `${kind} ${device}`);
      assert.equal(tracks.filter((track, index) => track !== tracks[index - 1]).length, new Set(tracks).size);
    }
  });

  it("loses nothing that comes after it is full", () => {
    const packer = new Packer();
    const fields = { a: 1, b: 2, c: 3, d: 4, e: 5, f: 6 };
    let count = 0;
    const add = () => packer.add({ kind: "meter", device: "M1", ts: count++, flags: 0, fields });
    while (!packer.isFull) add();
    for (let more = count / 4; more > 0; more--) add();
    let right = 0;
    new Unpacker().unpack(packer.take(), (reading) => {
      if (reading.ts === right && reading.fields.f === 6) right += 1;
    });
    assert.equal(right, count);
  });
});
