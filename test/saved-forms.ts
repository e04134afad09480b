/** A table with typed cells: a Date is a local time, written as if the zone were UTC. */
type Table = { header: string[]; rows: unknown[][] };

const two = (value) => String(value).padStart(2, "0");
const clock = (date) => date.toISOString().slice(11, 19);
const dayMonthYear = (date) => [date.getUTCDate(), date.getUTCMonth() + 1, date.getUTCFullYear()];
const withComma = (value) => String(value).replace(".", ",");

function save({ header, rows }: Table, form = {}) {
  const { separator = ",", lineEnd = "\n", quoteAll = false, pad = "", edit = (lines) => lines } = form;
  const {
    heading = String,
    number = String,
    boolean = String,
    time = (date) => date.toISOString().slice(0, 19),
  } = form;
  const spell = (cell) =>
    cell instanceof Date
      ? time(cell)
      : typeof cell === "number"
        ? number(cell)
        : typeof cell === "boolean"
          ? boolean(cell)
          : (cell ?? "");
  const quote = (text) =>
    quoteAll || /["\n]/.test(text) || text.includes(separator) ? `"${text.replaceAll('"', '""')}"` : text;
  const lines = [header.map((name) => heading(name)), ...rows.map((row) => row.map(spell))];
  return (
    edit(lines.map((cells) => cells.map((cell) => pad + quote(cell) + pad).join(separator))).join(lineEnd) + lineEnd
  );
}

const as = (form) => (table) => save(table, form);
const edited = (edit) => as({ edit });

/** The ways in which people and spreadsheets save one and the same table. */
export const SAVED_FORMS: Record<string, (table: Table) => string> = {
  "a clean file": as({}),
  "a byte-order mark before a quote": (table) => `\uFEFF${save(table, { quoteAll: true })}`,
  "Windows line ends": as({ lineEnd: "\r\n" }),
  "old Mac line ends": as({ lineEnd: "\r" }),
  "mixed line ends": edited((lines) => lines.map((line, at) => (at % 2 ? `${line}\r` : line))),
  "no last line end": (table) => save(table).trimEnd(),
  tabs: as({ separator: "\t" }),
  bars: as({ separator: "|" }),
  semicolons: as({ separator: ";" }),
  "semicolons and decimal commas": as({ separator: ";", number: withComma }),
  "quoted decimal commas": as({ number: withComma }),
  "a sep= line": as({ separator: ";", edit: (lines) => ["sep=;", ...lines] }),
  "thousands commas": as({ number: (value) => value.toLocaleString("en", { maximumFractionDigits: 9 }) }),
  "thousands points": as({
    separator: ";",
    number: (value) => value.toLocaleString("de", { maximumFractionDigits: 9 }),
  }),
  "thousands spaces and a real minus": as({
    separator: ";",
    number: (value) => value.toLocaleString("sv", { maximumFractionDigits: 9 }),
  }),
  "negatives in brackets": as({ number: (value) => (value < 0 ? `(${-value})` : String(value)) }),
  "a minus after the number": as({ number: (value) => (value < 0 ? `${-value}-` : String(value)) }),
  exponents: as({ number: (value) => value.toExponential().toUpperCase() }),
  "TRUE and FALSE": as({ boolean: (value) => String(value).toUpperCase() }),
  "spaces around cells": as({ pad: " " }),
  "spaces around quotes": as({ pad: " ", quoteAll: true }),
  "headings in capitals": as({ heading: (name) => name.replace(/\B(?=[A-Z])/g, " ").toUpperCase() }),
  "headings in title case": as({
    heading: (name) => `${name[0].toUpperCase()}${name.slice(1).replace(/(?=[A-Z])/g, " ")} `,
  }),
  "a title": edited((lines) => ["Monthly report; all devices,,", ",,", "", ...lines]),
  "export details": edited((lines) => ["Exported,2026-04-01", "Vehicle,all", "# made by a portal", ...lines]),
  "group names above the header": edited((lines) => ["Details,,Values,", ...lines]),
  "empty rows": edited(([header, ...rows]) => ["", header, "", ...rows.flatMap((row) => [row, ",,,", "  "])]),
  "an empty last column": edited((lines) => lines.map((line) => `${line},`)),
  "row numbers without a heading": edited((lines) => lines.map((line, at) => `${at || ""},${line}`)),
  "a totals row": edited((lines) => [...lines, "Total,,1234.5"]),
  "the header again": edited((lines) => [...lines.slice(0, 2), lines[0], ...lines.slice(2)]),
  "newest first": ({ header, rows }) => save({ header, rows: rows.toReversed() }),
  "columns in another order": ({ header, rows }) =>
    save({ header: header.toReversed(), rows: rows.map((row) => row.toReversed()) }),
  "accents as separate characters": (table) => save(table).normalize("NFD"),
  "dates with a space": as({ time: (date) => date.toISOString().slice(0, 19).replace("T", " ") }),
  "dates with slashes": as({ time: (date) => `${dayMonthYear(date).reverse().join("/")} ${clock(date)}` }),
  "dates with points": as({ time: (date) => `${dayMonthYear(date).map(two).join(".")} ${clock(date)}` }),
  "the day first": as({ time: (date) => `${dayMonthYear(date).map(two).join("/")} ${clock(date)}` }),
  "the month first, with AM and PM": as({ time: (date) => date.toLocaleString("en-US", { timeZone: "UTC" }) }),
  "month names": as({ time: (date) => date.toUTCString().slice(5, -4) }),
  "dates in digits alone": as({ time: (date) => date.toISOString().replace(/\D/g, "").slice(0, 14) }),
  "a spreadsheet's day numbers": as({ time: (date) => (date.getTime() / 86_400_000 + 25_569).toFixed(6) }),
};

export const localTime = (text: string): Date => new Date(`${text}Z`);
