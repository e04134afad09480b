import { DOMParser, type Document, onErrorStopParsing, type ParseError } from "@xmldom/xmldom";
import { FileFault } from "./fault.ts";

/** Throws a `FileFault` unless the text is well-formed XML with the given root element. */
export function parseXml(text: string, root: string): Document {
  let cause = "";
  let document: Document;
  try {
    document = new DOMParser({
      onError(level, message) {
        cause ||= level === "warning" ? "" : message;
        onErrorStopParsing(level);
      },
    }).parseFromString(text.trimStart(), "text/xml");
  } catch (error) {
    const line = ((error as ParseError).locator as { lineNumber?: number } | undefined)?.lineNumber;
    throw new FileFault(`this is not valid XML: ${cause}`, line || null);
  }
  const found = document.documentElement?.localName;
  if (found !== root) throw new FileFault(`this is not ${root.toUpperCase()}: its root element is <${found}>`);
  return document;
}
