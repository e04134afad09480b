import type { RulePresets } from "../site/preset.ts";
import { DRIVING_PRESETS } from "./driving.ts";
import { FATIGUE_PRESETS } from "./fatigue.ts";
import { GRID_PRESETS } from "./grid.ts";
import { REPORT_PRESETS } from "./reports.ts";
import { VEHICLE_PRESETS } from "./vehicle.ts";

/** The shipped rules. Each lacks only an `id`. */
export const RULE_PRESETS: ReadonlyMap<string, RulePresets[string]> = new Map(
  Object.entries({ ...FATIGUE_PRESETS, ...DRIVING_PRESETS, ...VEHICLE_PRESETS, ...REPORT_PRESETS, ...GRID_PRESETS }),
);
