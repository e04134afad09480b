import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Ajv } from "ajv";
import { parse } from "jsonc-parser";

const wayside = (...args) =>
  spawnSync(process.execPath, ["--import=tsx", "cli/main.ts", ...args], { encoding: "utf8" });

describe("init, check, preset and schema", function () {
  this.timeout(120_000);
  let dir;
  const read = (path) => readFileSync(join(dir, path), "utf8");

  before(() => {
    dir = mkdtempSync(join(tmpdir(), "wayside-init-"));
    writeFileSync(join(dir, ".gitignore"), "notes.txt");
    assert.equal(wayside("init", dir, "--zone", "Europe/Oslo").status, 0);
  });
  after(() => rmSync(dir, { recursive: true }));

  it("writes a valid site that keeps its store out of git, and never overwrites one", () => {
    assert.match(
      wayside("check", dir, "--strict").stdout,
      /is valid: 3 rules, 1 fence, 0 listed devices, zone Europe\/Oslo/,
    );
    assert.equal(read(".gitignore"), "notes.txt\ndata/\n*.key\n");
    const again = wayside("init", dir);
    assert.equal(again.status, 2);
    assert.match(again.stderr, /exists already/);
  });

  it("points each file at a standard schema that accepts it and refuses a misspelt key", () => {
    for (const path of ["wayside.json", "rules/speeding.json", "rules/tired.json", "rules/depot.json"]) {
      const value = parse(read(path));
      const validate = new Ajv({ strict: false, validateFormats: false }).compile(
        JSON.parse(read(join(dirname(path), value.$schema))),
      );
      assert.deepEqual([validate(value), validate({ ...value, misspelt: 1 })], [true, false], path);
    }
    assert.equal(wayside("schema", "site").stdout, read(".schemas/site.json"));
  });

  it("prints a preset that is a valid rule file, and names the nearest for a misspelt one", () => {
    writeFileSync(join(dir, "rules/eu.json"), wayside("preset", "fatigue-eu").stdout);
    assert.match(wayside("check", dir).stdout, /4 rules/);
    assert.match(wayside("preset").stdout, /fatigue-eu +EU 561[^]*teltonika/);
    assert.match(wayside("preset", "idlng").stderr, /Did you mean "idling"/);
  });

  it("warns of an unknown field, and fails with status 2 on a wrong key", () => {
    const file = join(dir, "rules/own.json");
    writeFileSync(file, '{ "id": "own", "type": "condition",\n"when": "sped > 1" }');
    const warned = wayside("check", dir);
    assert.deepEqual([warned.status, wayside("check", dir, "--strict").status], [0, 2]);
    assert.match(warned.stderr, /own.json:2: warning: .*Did you mean "speed"/);
    writeFileSync(file, '{ "id": "own", "type": "condition",\n"wen": "speed > 1" }');
    const failed = wayside("check", dir);
    assert.equal(failed.status, 2);
    assert.ok(failed.stderr.includes(`${file}:2: Rule "own": Unknown key "wen". Did you mean "when"?`), failed.stderr);
  });
});
