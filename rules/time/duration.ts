export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;
export const WEEK_MS = 7 * DAY_MS;

const UNIT_MS = { w: WEEK_MS, d: DAY_MS, h: HOUR_MS, m: MINUTE_MS, s: SECOND_MS, ms: 1 };
const TERM = /(\d+(?:\.\d+)?) ?(ms|[smhdw]) ?/gy;
/** Keeps every deadline within the years that a date can name. */
const LONGEST_MS = 36_600 * DAY_MS;

export const DURATION_SCHEMA = { type: "string", format: "duration" } as const;

/** Whole milliseconds for a text such as `90s`, `3h30m` or `1.5d`; undefined for anything else. */
export function parseDuration(text: string): number | undefined {
  let ms = 0;
  let read = 0;
  for (const [term, amount, unit] of text.matchAll(TERM)) {
    ms += Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS];
    read += term.length;
  }
  return read > 0 && read === text.length && ms <= LONGEST_MS ? Math.round(ms) : undefined;
}

/** The text that `parseDuration` reads back, in units from days down: `3h30m`. */
export function formatDuration(ms: number): string {
  let rest = Math.round(Math.abs(ms));
  let text = "";
  for (const unit of ["d", "h", "m", "s", "ms"] as const) {
    const amount = Math.floor(rest / UNIT_MS[unit]);
    if (amount > 0) text += `${amount}${unit}`;
    rest -= amount * UNIT_MS[unit];
  }
  return text === "" ? "0s" : ms < 0 ? `-${text}` : text;
}
