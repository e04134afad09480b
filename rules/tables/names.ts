/** A column's name without what people vary: letter case, spacing and punctuation. */
export function nameKey(name: string): string {
  return name
    .normalize("NFKC")
    .toLowerCase()
    .replaceAll("%", "percent")
    .replace(/[^\p{L}\p{N}]/gu, "");
}

/** Names of the device column, the surest first. */
const DEVICE_NAMES = [
  /^device$/,
  /^((device|vehicle|truck|meter|asset|unit|tracker|bus|car)id|vehicle(ref)?|truck|meter|mpoint)$/,
  /^((vehicle|licen[cs]e|number)?plate(no|num|number)?|registration|车牌号?)$/,
  /^((device|vehicle|truck|meter|unit)(no|num|number|name)|(device|meter)?serial(no|number)?|imei|vin|设备号)$/,
];

export function isDeviceName(name: string): boolean {
  const key = nameKey(name);
  return DEVICE_NAMES.some((names) => names.test(key));
}

/** The columns with the surest name for the device. More than one is for the user to settle. */
export function deviceColumns(header: readonly string[]): number[] {
  const keys = header.map(nameKey);
  const surest = DEVICE_NAMES.find((names) => keys.some((key) => names.test(key)));
  return keys.flatMap((key, column) => (surest?.test(key) ? [column] : []));
}

/** Why an id cannot be used, if a spreadsheet has taken it for a number and dropped its last digits. */
export function roundedId(id: string): string | undefined {
  // The first test spares nearly every row of a file the second.
  if (id.charAt(id.length - 3) !== "+" || !/^\d[.,]\d+E\+\d\d$/.test(id)) return undefined;
  return `the device id ${id} was rounded by a spreadsheet; export the file again with that column as text`;
}
