import assert from "node:assert/strict";
import { meterSamples } from "../../devices-sim/meter.ts";

const MIDNIGHT = Date.parse("2026-03-02T00:00:00+08:00");
const days = (index, count): any[] => [
  ...meterSamples(1, index, { fromMs: MIDNIGHT, toMs: MIDNIGHT + count * 86_400_000, everyMs: 60_000 }),
];
const phases = ({ va, vb, vc }) => [va, vb, vc];

describe("a simulated meter", () => {
  it("draws little at night and most in the evening", () => {
    const day = days(1, 1);
    assert.ok(day[19 * 60].kw > 3 * day[3 * 60].kw);
    assert.ok(day[19 * 60].kw > 1.4 * day[14 * 60].kw);
  });

  it("has a register, currents and powers that agree", () => {
    const day = days(2, 1);
    const kwh = day.slice(0, -1).reduce((sum, { kw }) => sum + kw / 60, 0);
    assert.ok(Math.abs(day.at(-1).kwh - day[0].kwh - kwh) < 0.01);
    for (const { va, vb, vc, ia, ib, ic, kva } of day)
      assert.ok(Math.abs((va * ia + vb * ib + vc * ic) / 1000 - kva) < 0.02);
  });

  it("sags on one phase, seldom, on a sound line", () => {
    const month = days(1, 30);
    const low = month.map((sample) => phases(sample).filter((volts) => volts < 198).length).filter(Boolean);
    assert.ok(low.length > 5 && low.length < month.length / 50);
    assert.deepEqual([...new Set(low)], [1]);
  });

  it("is low on every phase in the evening peak on a weak line", () => {
    assert.ok(phases(days(0, 1)[19 * 60]).every((volts) => volts < 198));
  });
});
