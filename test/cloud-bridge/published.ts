import { readFileSync } from "node:fs";
import { Ajv } from "ajv";

const FILES = {
  readings: "reading",
  events: "event",
  notices: "event",
  results: "result",
  totals: "result",
  parts: "part",
};
const ajv = new Ajv({ allowUnionTypes: true, formats: { "date-time": /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/ } });
const validators = new Map(
  Object.entries(FILES).map(([stream, file]) => [
    stream,
    ajv.compile(JSON.parse(readFileSync(`docs/schemas/${file}.json`, "utf8"))),
  ]),
);

/** What is wrong with a record by docs/schemas/. Only a reading may have members that its schema does not name. */
export function schemaFaults(stream: string, record: object): string[] {
  const validate = validators.get(stream)!;
  const unnamed =
    stream === "readings" ? [] : Object.keys(record).filter((name) => !(name in (validate.schema as any).properties));
  return validate(record) ? unnamed : [ajv.errorsText(validate.errors)];
}
