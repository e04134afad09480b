import { kml } from "@tmcw/togeojson";
import { DOMParser, type Document, type Element, type Node } from "@xmldom/xmldom";
import { booleanOf } from "../tables/column-type.ts";
import { FileFault } from "../tables/fault.ts";
import { plainNumber } from "../tables/numbers.ts";
import type { FeatureList, UnreadPart } from "./features.ts";

/** What a drawing program adds to a placemark's own data. */
const STYLE = /^(stroke|fill|icon|label)(-|$)|^style(Url|Hash|MapHash)$|^visibility$/;
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

type Note = (element: Element, message: string) => void;

/** The library passes over in silence what it does not understand, so the document is put in order and checked first. */
export function readKml(text: string): Pick<FeatureList, "features" | "unread"> {
  const document = parseKml(withoutPrefix(text));
  const root = document.documentElement?.localName;
  if (root !== "kml") throw new FileFault(`this is XML, but not KML: its root element is <${root}>`);
  const unread: UnreadPart[] = [];
  const note: Note = (element, message) =>
    void unread.push({ line: element.lineNumber ?? null, message: `${ownerOf(element)}${message}` });
  for (const link of all(document, "NetworkLink")) {
    note(link, "a link to another file is not followed; save that file in fences/ as KML");
  }
  for (const model of all(document, "Model")) note(model, "a 3D model is left out");
  for (const coordinates of all(document, "coordinates")) tidyPositions(coordinates, note);
  for (const polygon of all(document, "Polygon")) tidyRings(polygon, note);
  const features = kml(document)
    .features.filter(({ properties }) => properties?.["@geometry-type"] === undefined)
    .map((feature) => {
      const data = Object.entries(feature.properties ?? {}).filter(([key]) => !STYLE.test(key));
      return { ...feature, properties: Object.fromEntries(data.map(([key, value]) => [key, typed(key, value)])) };
    });
  return { features, unread };
}

/** Some programs write `<kml:Placemark>`. */
function withoutPrefix(text: string): string {
  const prefix = /<(\w+):(?:Placemark|NetworkLink)\b/.exec(text)?.[1];
  return prefix === undefined ? text : text.replaceAll(`<${prefix}:`, "<").replaceAll(`</${prefix}:`, "</");
}

function parseKml(text: string): Document {
  let fault: FileFault | undefined;
  const parser = new DOMParser({
    onError(level, message, context: { locator?: { lineNumber?: number } }) {
      if (level === "warning") return;
      fault ??= new FileFault(`this is not valid XML: ${message}`, context.locator?.lineNumber || null);
      throw fault;
    },
  });
  try {
    return parser.parseFromString(text.trimStart(), "text/xml");
  } catch (error) {
    throw fault ?? error;
  }
}

function all(within: Document | Element, tag: string): Element[] {
  return Array.from(within.getElementsByTagName(tag));
}

function ownerOf(element: Element): string {
  let node: Node | null = element;
  while (node && node.nodeName !== "Placemark" && node.nodeName !== "NetworkLink") node = node.parentNode;
  const name = node && all(node as Element, "name")[0]?.textContent?.trim();
  return name ? `"${name}": ` : "";
}

/** A space separates positions. People also put one beside a comma, which map programs forgive. */
function positionsIn(text: string): string[] {
  const positions: string[] = [];
  for (const word of text.split(/\s+/).filter(Boolean)) {
    const last = positions.at(-1) ?? "";
    const goesOn = last !== "" && (last.endsWith(",") || word.startsWith(",")) && valuesIn(last + word).length <= 3;
    if (goesOn) positions[positions.length - 1] = last + word;
    else positions.push(word);
  }
  return positions.filter((position) => position !== ",");
}

function valuesIn(position: string): string[] {
  return position.split(",").filter(Boolean);
}

function tidyPositions(coordinates: Element, note: Note): void {
  const positions = positionsIn(coordinates.textContent ?? "");
  const odd = positions.find((position) => {
    const values = valuesIn(position);
    return values.length < 2 || values.length > 3 || !values.every((value) => NUMBER.test(value));
  });
  if (odd === undefined) coordinates.textContent = positions.join(" ");
  else note(coordinates, `"${odd.slice(0, 60)}" is not longitude,latitude, so the outline may be wrong`);
}

/** The library takes the first usable ring for the outline and all others for holes, whatever the file calls them. */
function tidyRings(polygon: Element, note: Note): void {
  const rings = all(polygon, "LinearRing");
  const hasCorners = (ring: Element): boolean => new Set(positionsIn(ring.textContent ?? "")).size >= 3;
  const [outline, ...others] = rings.filter(({ parentNode }) => parentNode?.nodeName === "outerBoundaryIs");
  if (rings.length === 0 || !rings.every(hasCorners)) note(polygon, "a ring with fewer than three corners is left out");
  if (others.length > 0) note(polygon, "a polygon has one outer boundary, and the others are taken for holes");
  if (outline === undefined) return;
  if (!hasCorners(outline)) polygon.parentNode!.removeChild(polygon);
  else if (outline !== rings[0]) polygon.insertBefore(outline.parentNode!, polygon.firstChild);
}

/** KML has only text, but a rule compares `speedLimit` as a number, and tests `noHazmat` as a switch. */
function typed(key: string, value: unknown): unknown {
  return typeof value === "string" && key !== "name" ? (plainNumber(value) ?? booleanOf(value) ?? value) : value;
}
