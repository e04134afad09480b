import assert from "node:assert/strict";
import { readFenceSet } from "../../../rules/geo/fence-file.ts";
import { LIMITS } from "../../../rules/limits.ts";
import { box, feature, namesOf, polygon, readFeatures, setOf } from "./drawing.ts";

const square = box(0, 0, 1, 1);
const readText = (text, file = "a.geojson") => readFenceSet("a", `fences/${file}`, text, {});

describe("fence files", () => {
  it("names a fence by its name, its id or its position, and keeps repeated names apart", () => {
    const { fences } = setOf(
      feature("Polygon", [square], { NAME: " constructor " }),
      { ...feature("Polygon", [square]), id: 7 },
      feature("Polygon", [square], { id: "x" }),
      feature("Polygon", [square], null),
      polygon("x", square),
      polygon("x#2", square),
    );
    assert.deepEqual(namesOf(fences), ["constructor", "7", "x", "4", "x", "x#2"]);
    assert.deepEqual(
      fences.map(({ key }) => key),
      ["constructor", "7", "x", "4", "x#2", "x#2#2"],
    );
  });

  it("composes accents in names, and warns of text that was not UTF-8", () => {
    assert.deepEqual(namesOf(setOf(polygon("Zoë".normalize("NFD"), square)).fences), ["Zoë"]);
    assert.match(readFeatures([polygon("Zo\uFFFD", square)]).warnings[0].message, /UTF-8/);
  });

  it("takes a feature, a geometry, a list, a byte-order mark and comments", () => {
    const one = polygon("a", square);
    const collection = { type: "GeometryCollection", geometries: [one.geometry] };
    const texts = [one, one.geometry, [one], collection].map((value) => JSON.stringify(value));
    for (const text of [...texts, `\uFEFF${texts[0]}`, `// depots\n[${texts[0]},]`]) {
      assert.equal(readText(text).set.holding(0.5, 0.5).length, 1, text);
    }
  });

  it("reads a radius and a speed limit that were saved as text", () => {
    const set = setOf(feature("Point", [5, 52], { Radius: "100", speed_limit: " 30" }));
    assert.equal(set.holding(52, 5)[0].properties.speedLimit, 30);
  });

  it("applies the settings, and changes its digest with them", () => {
    const gate = [feature("Point", [102.666374, 24.980501], { radius: 5, label: "gate" })];
    const { set } = readFeatures(gate, { datum: "gcj02", nameProperty: "label" });
    assert.deepEqual(namesOf(set.holding(24.983561, 102.665039)), ["gate"]);
    assert.notEqual(set.digest, readFeatures(gate).set.digest);
    assert.match(readFeatures(gate, { nameProperty: "Label" }).problems[0].message, /properties are: radius, label/);
  });

  it("reads KML with its data, and warns of placemarks that have no area", () => {
    const data = (name, value) => `<ExtendedData><Data name="${name}"><value>${value}</value></Data></ExtendedData>`;
    const ring = (corners) =>
      `<LinearRing><coordinates>${corners.map((xy) => `${xy.join()},0`).join("\n")}</coordinates></LinearRing>`;
    const { set, warnings } = readText(
      `\n<?xml version="1.0"?><kml xmlns="http://www.opengis.net/kml/2.2"><Folder>
        <Placemark><name>Yard &amp; dock</name>${data("bays", 12)}<Polygon><outerBoundaryIs>${ring(square)}</outerBoundaryIs>
          <innerBoundaryIs>${ring(box(0.4, 0.4, 0.6, 0.6))}</innerBoundaryIs></Polygon></Placemark>
        <Placemark><name>007</name>${data("radius", 80)}<Point><coordinates>5,52</coordinates></Point></Placemark>
        <Placemark><name>Pin</name><Point><coordinates>6,52</coordinates></Point></Placemark></Folder></kml>`,
      "a.KML",
    );
    assert.deepEqual(set.holding(0.2, 0.2)[0].properties, { name: "Yard & dock", bays: 12 });
    assert.deepEqual([set.holding(0.5, 0.5), set.holding(52, 5)].map(namesOf), [[], ["007"]]);
    assert.match(warnings[0].message, /"Pin" has no area/);
  });

  for (const [fault, written, message] of [
    ["swapped coordinates", polygon("b", box(0.4, 101, 0.5, 102)), /"b": latitude 101 .* look swapped/],
    ["projected coordinates", polygon("b", box(335000, 390000, 336000, 391000)), /not in degrees.*WGS 84/],
    ["a ring one level too shallow", feature("Polygon", square), /nested/],
    [
      "coordinates as text",
      polygon(
        "b",
        square.map((xy) => xy.map(String)),
      ),
      /two numbers/,
    ],
    [
      "two corners",
      polygon("b", [
        [0, 0],
        [1, 1],
        [0, 0],
      ]),
      /three different corners/,
    ],
    [
      "a spiral",
      polygon(
        "b",
        Array.from({ length: 10 }, (_, at) => [((at * 120) % 360) - 120, at]),
      ),
      /more than once/,
    ],
    ["an unknown type", feature("Circle", [0, 0]), /"Circle" is not a geometry type/],
    ["a radius with a unit", feature("Point", [0, 0], { radius: "2 km" }), /number of metres/],
    ["a speed limit with a unit", feature("Polygon", [square], { speedLimit: "30 mph" }), /number of km\/h/],
  ] as const) {
    it(`names the line and cause of ${fault}`, () => {
      const { set, problems } = readText(
        `{"features": [\n${JSON.stringify(polygon("a", square))},\n${JSON.stringify(written)}]}`,
      );
      assert.match(problems[0].message, message);
      assert.deepEqual([problems.length, problems[0].line, set.fences], [1, 3, []]);
    });
  }

  for (const [text, file, message] of [
    ['{\n"type": "Feature"\n"id": 1}', "a.json", /not valid JSON/],
    ["", "a.json", /not valid JSON/],
    ["null", "a.json", /not GeoJSON/],
    ['{"type": "Topology"}', "a.json", /TopoJSON/],
    ['{"type": "Point", "coordinates": [0, 0]}', "a.json", /"radius" property/],
    ["[".repeat(100_000), "a.json", /nested too deeply/],
    ["<kml><Placemark></kml>", "a.kml", /not valid XML/],
    ["<html></html>", "a.kml", /not KML/],
  ] as const) {
    it(`refuses ${JSON.stringify(text.slice(0, 30))}`, () =>
      assert.match(readText(text, file).problems[0].message, message));
  }

  it("names the limits", () => {
    const circles = Array.from({ length: LIMITS.fences + 1 }, () => feature("Point", [0, 0], { radius: 1 }));
    assert.match(readFeatures(circles).problems[0].message, /limit of 100,000/);
    const long = `{"type": "Polygon", "coordinates": [[${"0,".repeat(LIMITS.vertices)}0]]}`;
    assert.match(readText(long).problems[0].message, /limit of 5,000,000 vertices/);
  });
});
