/** Any text as a SQL literal. This and `identifier` are the only ways by which users' text enters SQL. */
export function literal(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

export function identifier(name: string): string {
  return `\`${name.replaceAll("`", "``")}\``;
}

/** A subquery, indented. Line breaks inside literals are data, and stay as they are. */
export function nested(query: string): string {
  return `(\n  ${query.replace(/'[^']*'|\n/g, (match) => (match === "\n" ? "\n  " : match))}\n)`;
}

export function select(columns: readonly string[], from: string): string {
  return `SELECT\n  ${columns.join(",\n  ")}\nFROM ${from}`;
}

/** Separates fields that are packed into one string. JSON text never holds it. */
export const NEWLINE = "CHR(10)";
