import type { RulePresets } from "../site/preset.ts";

const SAY = {
  warn: { en: "Plan a rest.", zh: "请准备休息。" },
  alarm: { en: "Stop and rest now.", zh: "请立即停车休息。" },
};

export const FATIGUE_PRESETS: RulePresets = {
  "fatigue-cn": {
    description: "China: 4 h of driving, then 20 min of rest.",
    spec: { type: "fatigue", driving: { warn: "3h30m", alarm: "4h" }, rest: "20m", say: SAY },
  },
};
