import type { Decoded, Route } from "../../rules/decode/route.ts";
import { DAY_MS } from "../../rules/time/duration.ts";
import { UsageError } from "../../rules/usage-error.ts";
import type { Input } from "./input.ts";
import { documentOf, isJsonDocument, linesOf } from "./lines.ts";
import type { FileReader } from "./options.ts";

/** An arrival time that no device sends, which gives away a source that has no other. */
const NO_ARRIVAL_MS = Date.UTC(9000, 0);

/** Opens a file of messages as a source's devices send them, one a line. */
export function openMessages(input: Input, head: Buffer, route: Route): FileReader {
  const isDocument = isJsonDocument(head);
  return async (pass) => {
    let isClockless = false;
    const out: Decoded = {
      reading({ kind, device, ts, fields }) {
        // A source may date a reading back to the start of its interval.
        isClockless ||= Math.abs(ts - NO_ARRIVAL_MS) <= 31 * DAY_MS;
        if (!isClockless) pass.onRow(kind, device, ts, fields);
      },
      reject: ({ cause }) => pass.badRow(cause),
    };
    for await (const lines of isDocument ? [[{ line: 1, value: await documentOf(input) }]] : linesOf(input)) {
      for (const { line, value } of lines) {
        pass.place.line = line;
        route.decode(Buffer.from(value), { nowMs: NO_ARRIVAL_MS, latestMs: Infinity }, out);
      }
      if (isClockless) {
        throw new UsageError(
          `${input.file}: this source times readings by their arrival, which a file does not record; replay an export`,
        );
      }
      await pass.rest();
    }
  };
}
