/** Every limit that input can meet. Past one, the refusal names it. */
export const LIMITS = {
  packetBytes: 1024 * 1024,
  jsonDepth: 32,
  deviceIdBytes: 128,
  expressionChars: 2000,
  rules: 10_000,
  fences: 100_000,
  vertices: 5_000_000,
  devices: 200_000,
  /** How far a reading may be ahead of the gateway's clock. */
  aheadMs: 10 * 60_000,
  /** How many rows of a sliding window one reading may fall into. */
  panesPerWindow: 1440,
} as const;
