import type { RulePresets } from "../site/preset.ts";
import { FATIGUE_PRESETS } from "./fatigue.ts";

/** The shipped rules. Each lacks only an `id`. */
export const RULE_PRESETS: ReadonlyMap<string, RulePresets[string]> = new Map(Object.entries({ ...FATIGUE_PRESETS }));
