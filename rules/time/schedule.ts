import { DAY_MS, HOUR_MS, MINUTE_MS, WEEK_MS } from "./duration.ts";
import { sinceMonday } from "./steps.ts";
import type { Zone } from "./zone.ts";

const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"] as const;

/** Hours of the week on the site's clock. A period over midnight belongs to the day on which it starts. */
export interface Period {
  days?: readonly (typeof DAYS)[number][];
  from?: string;
  to?: string;
}

const CLOCK_SCHEMA = {
  type: "string",
  pattern: "^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)$",
  patternErrorMessage: 'must be a time of day such as "22:00"',
};

const PERIOD_SCHEMA = {
  type: "object",
  additionalProperties: false,
  properties: {
    days: { description: "Default: every day.", type: "array", minItems: 1, items: { enum: DAYS } },
    from: { description: "A time such as 22:00. Default: 00:00.", ...CLOCK_SCHEMA },
    to: {
      description: "Not included; it may be past midnight. Default: 24:00.",
      ...CLOCK_SCHEMA,
    },
  },
};

export const SCHEDULE_SCHEMA = {
  description: "When the rule applies, on the site's clock: {days, from, to}, or a list of them.",
  anyOf: [PERIOD_SCHEMA, { type: "array", minItems: 1, items: PERIOD_SCHEMA }],
};

/** Whether an instant is in the schedule, which `SCHEDULE_SCHEMA` has accepted. */
export function compileSchedule(spec: Period | readonly Period[], zone: Zone): (ms: number) => boolean {
  const minutes = new Uint8Array(WEEK_MS / MINUTE_MS);
  for (const { days = DAYS, from = "00:00", to = "24:00" } of [spec].flat()) {
    const lengthMs = (clockOf(to) - clockOf(from) + DAY_MS) % DAY_MS || DAY_MS;
    for (const day of days) {
      const start = (DAYS.indexOf(day) * DAY_MS + clockOf(from)) / MINUTE_MS;
      const end = start + lengthMs / MINUTE_MS;
      minutes.fill(1, start, end).fill(1, 0, Math.max(0, end - minutes.length));
    }
  }
  return (ms) => minutes[Math.floor(sinceMonday(ms + zone.offsetMs(ms)) / MINUTE_MS)] === 1;
}

function clockOf(text: string): number {
  const [hour, minute] = text.split(":");
  return Number(hour) * HOUR_MS + Number(minute) * MINUTE_MS;
}
