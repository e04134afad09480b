import { toNumber } from "../expression/functions.ts";
import type { ValueType } from "../expression/tree.ts";
import { LIMITS } from "../limits.ts";
import type { Fields } from "../reading.ts";
import { faultsOf, quoted } from "../site/schema-faults.ts";
import { Fault } from "./causes.ts";
import type { CheckedKind } from "./kinds.ts";

const SWITCH_WORDS = new Map([
  ...["1", "true", "on", "yes"].map((word) => [word, true] as const),
  ...["0", "false", "off", "no"].map((word) => [word, false] as const),
]);

const TOO_DEEP = new Fault(
  "too-deep",
  `The JSON is nested more than ${LIMITS.jsonDepth} levels deep, which is the limit.`,
);

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Whether the fields can be taken just as they are. Nearly every reading ends here, so it allocates nothing. */
export function isClean(kind: CheckedKind, fields: Fields): boolean {
  for (const name in fields) {
    const value = fields[name];
    if (typeof value === "number") {
      if (!Number.isFinite(value)) return false;
    } else if (typeof value === "object") {
      if (value === null ? name !== "driver" : shapeFault(value, 2)) return false;
    }
  }
  return typeof fields.driver !== "number" && kind.validate(fields);
}

/**
 * Mends in place what has only one meaning, and gives the fault that remains. With `fromText`, as in a file or a
 * source, "64" is taken for 64 where the kind wants a number, and the reverse.
 */
export function mend(kind: CheckedKind, fields: Fields, fromText: boolean): Fault | undefined {
  const misshapen = shapeFault(fields);
  if (misshapen) return misshapen;
  for (const [name, value] of Object.entries(fields)) {
    const type = kind.types.get(name);
    if (name === "driver") fields.driver = value === "" ? null : converted(value, "text");
    else if (value === null && !kind.required.includes(name)) delete fields[name];
    else if (type && (fromText || (type === "boolean" && typeof value === "number"))) {
      fields[name] = converted(value, type);
    }
  }
  if (kind.validate(fields)) return undefined;
  const [first] = faultsOf(kind.validate.errors ?? [], fields);
  const spoiltPosition = first?.path[0] === "lat" && swapFault(fields);
  return spoiltPosition || new Fault("invalid", `Not a valid ${kind.name} reading: ${first?.message}`);
}

/** Finds what JSON can say but a reading cannot hold. */
export function shapeFault(value: unknown, depth = 1): Fault | undefined {
  if (typeof value === "number" && !Number.isFinite(value)) return new Fault("invalid", "A number is out of range.");
  if (typeof value !== "object" || value === null) return undefined;
  if (depth > LIMITS.jsonDepth) return TOO_DEEP;
  for (const item of Array.isArray(value) ? value : Object.values(value)) {
    const fault = shapeFault(item, depth + 1);
    if (fault) return fault;
  }
  return undefined;
}

function converted(value: unknown, type: ValueType): unknown {
  if (typeof value !== "string" && typeof value !== "number") return value;
  if (type === "number") return toNumber(value) ?? value;
  if (type === "boolean") return SWITCH_WORDS.get(String(value).trim().toLowerCase()) ?? value;
  return type === "text" ? String(value) : value;
}

function swapFault({ lat, lon }: Fields): Fault | undefined {
  if (typeof lat !== "number" || typeof lon !== "number") return undefined;
  if (Math.abs(lat) <= 90 || Math.abs(lat) > 180 || Math.abs(lon) > 90) return undefined;
  return new Fault("swapped-coordinates", `"lat" is ${lat}, beyond 90, and "lon" is ${lon}: they look swapped.`);
}

export function deviceFault(device: string): Fault | undefined {
  if (device === "") return new Fault("bad-device", "The device id is empty.");
  // A UTF-16 unit is at most three bytes.
  if (device.length * 3 <= LIMITS.deviceIdBytes || Buffer.byteLength(device) <= LIMITS.deviceIdBytes) return undefined;
  return new Fault(
    "bad-device",
    `The device id has ${Buffer.byteLength(device)} bytes; the limit is ${LIMITS.deviceIdBytes}.`,
  );
}

/** Credentials are checked against the topic, so a payload that names another device is not believed. */
export function claimFault(claimed: unknown, device: string): Fault | undefined {
  if (claimed == null || converted(claimed, "text") === device) return undefined;
  return new Fault(
    "wrong-device",
    `The payload names device ${quoted(claimed)}, but its topic names ${quoted(device)}.`,
  );
}
