import type { RulePresets } from "../site/preset.ts";

const SAY = {
  warn: { en: "Plan a rest.", zh: "请准备休息。" },
  alarm: { en: "Stop and rest now.", zh: "请立即停车休息。" },
};

/** A short break does not answer the daily limit, so the driver is told which one it is. */
const SAY_WITH_DAILY = {
  warn: {
    en: "{daily ? 'Your driving day is nearly over.' : 'Plan a break.'}",
    zh: "{daily ? '今日驾驶时间即将用完。' : '请准备休息。'}",
  },
  alarm: {
    en: "{daily ? 'Your driving day is over. Stop for your daily rest.' : 'Stop and take a break now.'}",
    zh: "{daily ? '今日驾驶时间已用完，请停车休息。' : '请立即停车休息。'}",
  },
};

export const FATIGUE_PRESETS: RulePresets = {
  "fatigue-cn": {
    description: "China: 4 h of driving, then 20 min of rest.",
    spec: { type: "fatigue", driving: { warn: "3h30m", alarm: "4h" }, rest: "20m", say: SAY },
  },
  "fatigue-cn-night": {
    description: "China, passenger drivers: 2 h of driving between 22:00 and 06:00.",
    spec: {
      type: "fatigue",
      schedule: { from: "22:00", to: "06:00" },
      driving: { warn: "1h45m", alarm: "2h" },
      rest: "20m",
      say: SAY,
    },
  },
  "fatigue-cn-daily": {
    description: "China, passenger drivers: over 8 h of driving in any 24 h. For the office; it does not speak.",
    spec: {
      type: "window",
      where: "has(driver)",
      window: { size: "24h", every: "30m" },
      groupBy: ["driver"],
      aggregate: { drivingHours: { sum: "elapsed / 3600", where: "prev(speed) > 5" } },
      when: "drivingHours > 8",
    },
  },
  "fatigue-eu": {
    description: "EU 561/2006: 4.5 h, then 45 min or 15 + 30 min of break; 9 h a day, then 11 h of rest.",
    spec: {
      type: "fatigue",
      driving: { warn: "4h", alarm: "4h30m" },
      rest: "45m",
      split: ["15m", "30m"],
      daily: { driving: { warn: "8h30m", alarm: "9h" }, rest: "11h" },
      say: SAY_WITH_DAILY,
    },
  },
  "fatigue-us": {
    description: "US 49 CFR 395: 8 h, then 30 min of break; 11 h within 14 h, then 10 h off.",
    spec: {
      type: "fatigue",
      // 5 mph.
      moving: 8.05,
      driving: { warn: "7h30m", alarm: "8h" },
      rest: "30m",
      daily: { driving: { warn: "10h30m", alarm: "11h" }, within: { warn: "13h30m", alarm: "14h" }, rest: "10h" },
      say: SAY_WITH_DAILY,
    },
  },
};
