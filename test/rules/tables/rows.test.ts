import assert from "node:assert/strict";
import fc from "fast-check";
import Papa from "papaparse";
import { Rows } from "../../../rules/tables/rows.ts";

function cellsOf(bytes, chunkBytes = bytes.length) {
  const rows = new Rows(",");
  const found = [];
  let start = 0;
  for (let end = chunkBytes; end < bytes.length + chunkBytes; end += chunkBytes) {
    rows.feed(bytes.subarray(start, end), end >= bytes.length);
    while (rows.next()) found.push(rows.cells());
    start += rows.offset;
  }
  return found;
}

describe("rows", () => {
  it("reads what a CSV library writes, wherever the chunks end", () => {
    const cell = fc
      .string({ unit: fc.constantFrom("a", "é", "车", ",", '"', "\n", "\r", " ") })
      .map((text) => text.trim());
    const table = fc.array(fc.array(cell, { minLength: 2 }), { minLength: 1 });
    fc.assert(
      fc.property(
        table,
        fc.constantFrom("\n", "\r\n", "\r"),
        fc.integer({ min: 1, max: 40 }),
        (rows, newline, chunkBytes) => {
          const text = rows.map((row) => Papa.unparse([row]) + newline).join("");
          assert.deepEqual(cellsOf(Buffer.from(text), chunkBytes), rows);
        },
      ),
      { seed: 1, numRuns: 300 },
    );
  });

  it("does not let a stray quote swallow the next rows", () => {
    assert.deepEqual(cellsOf(Buffer.from('a,"b\nc,"d"\ne,5" pipe\nf,"g')), [
      ["a", '"b'],
      ["c", "d"],
      ["e", '5" pipe'],
      ["f", '"g'],
    ]);
  });

  it("reads plain numbers exactly as the language does", () => {
    fc.assert(
      fc.property(fc.integer({ min: -1e14, max: 1e14 }), fc.nat(12), (digits, decimals) => {
        const text = (digits / 10 ** decimals).toFixed(decimals);
        const rows = new Rows(",").feed(Buffer.from(text), true);
        return rows.next() && rows.number(0, 46) === Number(text);
      }),
      { seed: 1, numRuns: 1000 },
    );
  });

  it("keeps texts apart past the size of its cache", () => {
    const ids = Array.from({ length: 270_000 }, (_, at) => `m${at}`);
    const written = [...ids, ...ids.slice(0, 1000), ...ids.slice(-1000).reverse()];
    assert.equal(cellsOf(Buffer.from(written.join("\n"))).join(), written.join());
  });
});
