import assert from "node:assert/strict";
import { recordBinder } from "../../../rules/expression/compile.ts";
import { compileTemplate } from "../../../rules/expression/template.ts";
import { zoneOf } from "../../../rules/time/zone.ts";

const zone = zoneOf("Asia/Shanghai");
const scope = { key: { device: "m/17" }, start: "2026-03-01T16:00:00.000Z", speed: 97.26, none: null, echo: "{speed}" };
const write = (text, escape?) => compileTemplate(text, recordBinder, { zone, escape })(scope);

describe("templates", () => {
  for (const [text, expected] of [
    ["{key.device}_{start:yyyy.MM.dd}", "m/17_2026.03.02"],
    ["at {start:HH:mm}", "at 00:00"],
    ["{speed} {speed:0} {speed:0.0}", "97.26 97 97.3"],
    ["{speed > 90 ? 'fast: }' : 'fine'}!", "fast: }!"],
    ["{speed > 90 ? speed : 0:0}", "97"],
    ["[{missing}{none}{missing:HH}]", "[]"],
    ["{{{speed:0}}} isn't {{x}}", "{97} isn't {x}"],
    ["{key}", '{"device":"m/17"}'],
    ["{echo}", "{speed}"],
    ["", ""],
  ]) {
    it(`writes ${text}`, () => assert.equal(write(text), expected));
  }

  it("escapes values only", () => assert.equal(write("a/{key.device}", encodeURIComponent), "a/m%2F17"));

  for (const [text, message] of [
    ["{speed", /never closed/],
    ["speed}", /has no "{"/],
    ["{}", /empty/],
    ["{speed:.1f}", /no format/],
    ["{start:YYYY-MM-DD}", /year yyyy/],
    ["{rond(speed)}", /Did you mean "round"/],
  ]) {
    it(`refuses ${text}`, () => assert.throws(() => write(text), message));
  }
});
