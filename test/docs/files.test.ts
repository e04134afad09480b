import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Command } from "commander";
import { register } from "../../cli/replay.ts";
import { unitNamed } from "../../gateway/files/vocabulary.ts";
import { compileSite } from "../../rules/site/compile.ts";
import { read } from "../gateway/files/reading.ts";

const [files, fences] = ["files", "fences"].map((name) =>
  readFileSync(new URL(`../../docs/${name}.md`, import.meta.url), "utf8"),
);
const block = (page, language) => page.split(`\`\`\`${language}\n`)[1].split("```")[0];
const codeIn = (text) => [...text.matchAll(/`(.+?)`/g)].map(([, code]) => code);

/** The cells of the table under a heading of the page on files. */
function tableUnder(heading) {
  const lines = files.split(`## ${heading}\n`)[1].split("\n## ")[0].split("\n");
  return lines
    .filter((line) => line.startsWith("| "))
    .slice(2)
    .map((line) => line.split("|").slice(1));
}

describe("the page on files", () => {
  it("has every flag of replay", () => {
    const program = new Command();
    register(program);
    assert.deepEqual(
      program.commands[0].options.map(({ long }) => long).filter((flag) => !files.includes(`| \`${flag}`)),
      [],
    );
  });

  it("lists names and units that are found", async () => {
    for (const [[field], names, units] of tableUnder("Columns").map((cells) => cells.map(codeIn))) {
      for (const unit of units) assert.ok(unitNamed(field, unit), unit);
      for (const name of names) {
        const text = field === "ts" ? `${name}\n1772438400` : `ts,${name}\n1772438400,1`;
        const { mapping } = await read(text, { kind: /^(va|ia|k)/.test(field) ? "meter" : "truck" });
        assert.ok(mapping.includes(`${field}=${name}`), mapping);
      }
    }
  });

  it("lists spellings that are read", async () => {
    const [times, numbers, switches, nones] = tableUnder("Values").map((cells) => codeIn(cells[1]));
    const valuesOf = (field, cells) =>
      Promise.all(
        cells.map(
          async (cell) =>
            (await read(field === "ts" ? `ts\n${cell}` : `ts;${field}\n1772438400;${cell}`)).rows[0][field],
        ),
      );
    assert.deepEqual(new Set(await valuesOf("ts", times)), new Set(["2026-03-14T20:05:00.000Z"]));
    assert.deepEqual(new Set(await valuesOf("odometer", numbers)), new Set([1234.5]));
    assert.deepEqual(await valuesOf("ignition", switches), [true, true, true, true, false, false, false, false]);
    assert.deepEqual(new Set(await valuesOf("speed", nones)), new Set([undefined]));
  });

  it("has a devices.csv that means what it says", () => {
    const rows = compileSite(new Map([["devices.csv", block(files, "csv")]])).devices.rows.get("007");
    assert.deepEqual(
      rows.map(({ attrs }) => attrs.route),
      [undefined, "harbour", null],
    );
    assert.deepEqual(rows[1].attrs, { fleet: "north", ratedKva: 400, route: "harbour" });
  });
});

describe("the page on fences", () => {
  it("has a set and settings that load", () => {
    const site = new Map([["fences/depots.geojson", block(fences, "json")]]);
    const held = compileSite(site).fences.get("depots").holding(52.105, 5.1099);
    assert.deepEqual(
      held.map(({ name }) => name),
      ["Gate", "Yard", "Harbour road"],
    );
    assert.equal(compileSite(site.set("wayside.json", block(fences, "jsonc"))).fences.get("depots").fences.length, 3);
  });
});
