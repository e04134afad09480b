import { kml } from "@tmcw/togeojson";
import { DOMParser, type Document } from "@xmldom/xmldom";
import { type ParseError, parse, printParseErrorCode, visit } from "jsonc-parser";
import { FileFault, lineAt } from "../tables/fault.ts";
import { plainNumber } from "../tables/numbers.ts";

/** The features of a fence file, as yet unchecked. */
export interface FeatureList {
  features: readonly unknown[];
  /** Finding lines takes another pass over the text, so it waits until something is wrong. */
  lineOf(index: number): number | null;
}

/** What a drawing program adds to a placemark's own data. */
const KML_STYLE = /^(stroke|fill|icon|label)(-|$)|^style(Url|Hash|MapHash)$|^visibility$/;

/** Throws a `FileFault` if the text is neither GeoJSON nor KML. */
export function readFeatures(file: string, text: string): FeatureList {
  const body = text.replace(/^\uFEFF/, "");
  return /\.kml$/i.test(file) ? fromKml(body) : fromGeoJson(body);
}

function fromGeoJson(text: string): FeatureList {
  const root = parseJson(text) as { type?: unknown; features?: unknown } | null;
  if (root?.type === "Topology") throw new FileFault("this is TopoJSON; save it as GeoJSON");
  const list = Array.isArray(root) ? root : root?.features;
  if (!Array.isArray(list)) {
    if (typeof root?.type === "string" && root.type !== "FeatureCollection")
      return { features: [root], lineOf: () => 1 };
    throw new FileFault('this is not GeoJSON: expected a FeatureCollection with "features", a Feature or a geometry');
  }
  let lines: number[] | undefined;
  return { features: list, lineOf: (index) => (lines ??= featureLines(text, list === root))[index] ?? null };
}

/** Fence files can be huge, and the built-in parser is many times faster; the other takes comments and names lines. */
function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    const errors: ParseError[] = [];
    const value: unknown = parse(text, errors, { allowTrailingComma: true });
    if (errors[0] === undefined) return value;
    throw new FileFault(
      `this is not valid JSON (${printParseErrorCode(errors[0].error)})`,
      lineAt(text, errors[0].offset),
    );
  }
}

function featureLines(text: string, isBareList: boolean): number[] {
  const lines: number[] = [];
  visit(text, {
    onObjectBegin(_offset, _length, line, _column, pathOf) {
      const path = pathOf();
      const index = isBareList ? path[0] : path[0] === "features" ? path[1] : undefined;
      if (typeof index === "number") lines[index] ??= line + 1;
    },
  });
  return lines;
}

function fromKml(text: string): FeatureList {
  const document = parseKml(text);
  const root = document.documentElement?.localName;
  if (root !== "kml") throw new FileFault(`this is XML, but not KML: its root element is <${root}>`);
  const features = kml(document)
    .features.filter(({ properties }) => properties?.["@geometry-type"] === undefined)
    .map((feature) => {
      const data = Object.entries(feature.properties ?? {}).filter(([key]) => !KML_STYLE.test(key));
      return { ...feature, properties: Object.fromEntries(data.map(([key, value]) => [key, typed(key, value)])) };
    });
  return { features, lineOf: () => null };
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

/** KML has only text, but a rule compares `speedLimit` as a number. */
function typed(key: string, value: unknown): unknown {
  return typeof value === "string" && key !== "name" ? (plainNumber(value) ?? value) : value;
}
