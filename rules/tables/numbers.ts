const PLAIN = /^-?(0|[1-9]\d{0,14})(\.\d+)?$/;

/** The number in a text of no declared type. A leading zero or over 15 digits marks a code, which stays text. */
export function plainNumber(text: string): number | undefined {
  return PLAIN.test(text) ? Number(text) : undefined;
}
