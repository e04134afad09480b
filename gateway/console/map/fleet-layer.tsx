import { ActionIcon, Tooltip } from "@mantine/core";
import type { Feature } from "geojson";
import { Scan } from "lucide-react";
import type { MapMouseEvent } from "maplibre-gl";
import { type ReactNode, useEffect, useMemo } from "react";
import type { Level } from "../../../rules/records.ts";
import type { Whereabouts } from "../../api/devices.ts";
import { INK, useDark } from "../theme.ts";
import { type Layer, showAll, useFirstSight, useLayers, useMap } from "./map-view.tsx";
import { collection, featureOf, LABEL_FONT, paletteOf } from "./style.ts";

interface Fleet {
  vehicles: Whereabouts[];
  /** By device: the level of its gravest open event. */
  levels: Map<string, Level>;
  chosen: string;
  choose(device: string): void;
}

/** With more vehicles than this, dots are small and names wait until the map is close. */
const CROWD = 300;
const ARROW_PIXELS = 32;

function arrow(): ImageData {
  const context = new OffscreenCanvas(ARROW_PIXELS, ARROW_PIXELS).getContext("2d") as OffscreenCanvasRenderingContext2D;
  context.fillStyle = "#fff";
  context.fill(new Path2D("M16 5 25 25 16 20 7 25Z"));
  return context.getImageData(0, 0, ARROW_PIXELS, ARROW_PIXELS);
}

function layersOf(dark: boolean): Layer[] {
  const { land, text } = paletteOf(dark);
  const isClose = [">=", ["zoom"], ["get", "fromZoom"]] as never;
  const ink = ["get", "ink"] as never;
  return [
    {
      id: "halos",
      type: "circle",
      filter: [">", ["get", "rank"], 0],
      paint: {
        "circle-color": ink,
        "circle-opacity": 0.22,
        "circle-radius": ["case", ["==", ["get", "fromZoom"], 0], 18, 9],
      },
    },
    {
      id: "vehicles",
      type: "circle",
      layout: { "circle-sort-key": ["get", "rank"] },
      paint: {
        "circle-color": ink,
        "circle-radius": [
          "interpolate",
          ["linear"],
          ["zoom"],
          8,
          ["case", ["==", ["get", "fromZoom"], 0], 9, 3],
          11,
          9,
        ],
        "circle-stroke-color": land,
        "circle-stroke-width": ["case", ["==", ["get", "fromZoom"], 0], 2, 0.5],
      },
    },
    {
      id: "headings",
      type: "symbol",
      filter: ["all", isClose, ["has", "heading"]],
      layout: {
        "icon-image": "arrow",
        "icon-rotate": ["get", "heading"],
        "icon-allow-overlap": true,
        "icon-ignore-placement": true,
      },
    },
    {
      id: "names",
      type: "symbol",
      filter: isClose,
      layout: {
        "text-field": ["get", "device"],
        "text-font": LABEL_FONT,
        "text-size": 11.5,
        "text-variable-anchor": ["left", "right", "top", "bottom"],
        "text-radial-offset": 1.2,
        "symbol-sort-key": ["-", ["get", "rank"]],
      },
      paint: { "text-color": text, "text-halo-color": land, "text-halo-width": 1.5 },
    },
  ];
}

function featuresOf({ vehicles, levels, chosen }: Fleet): Feature[] {
  return vehicles.map(([device, lon, lat, state, , heading]) => {
    const level = levels.get(device);
    return featureOf(
      { type: "Point", coordinates: [lon, lat] },
      {
        device,
        ink: INK[level ?? state],
        rank: device === chosen ? 3 : level === "alarm" ? 2 : level ? 1 : 0,
        fromZoom: vehicles.length > CROWD && device !== chosen ? 11 : 0,
        ...(state === "moving" && heading !== null && { heading }),
      },
    );
  });
}

export function FleetLayer(fleet: Fleet): ReactNode {
  const { vehicles, levels, chosen } = fleet;
  const [map, dark] = [useMap(), useDark()];
  const positions = useMemo(() => vehicles.map(([, lon, lat]) => [lon, lat]), [vehicles]);
  // In a crowd, new colours wait for the next positions, because each update costs as much as there are vehicles.
  const data = useMemo(() => collection(featuresOf(fleet)), [vehicles, vehicles.length > CROWD || levels, chosen]);
  useEffect(() => void map.addImage("arrow", arrow(), { pixelRatio: 2 }), [map]);
  useLayers("fleet", () => layersOf(dark), data);
  useFirstSight(positions);

  useEffect(() => {
    const under = ({ point: { x, y } }: MapMouseEvent): string =>
      (map.queryRenderedFeatures(
        [
          [x - 5, y - 5],
          [x + 5, y + 5],
        ],
        { layers: ["vehicles"] },
      )[0]?.properties.device as string | undefined) ?? "";
    const listeners = [
      map.on("click", (event) => fleet.choose(under(event))),
      map.on("mousemove", (event) => void (map.getCanvas().style.cursor = under(event) ? "pointer" : "")),
    ];
    return () => listeners.forEach((listener) => listener.unsubscribe());
  }, [map]);

  const target = positions[vehicles.findIndex(([device]) => device === chosen)] as [number, number] | undefined;
  useEffect(() => {
    if (target) map.easeTo({ center: target, zoom: Math.max(map.getZoom(), 9) });
  }, [map, chosen, target === undefined]);

  return (
    <Tooltip label="Show all vehicles" position="left">
      <ActionIcon
        className="map-fit"
        variant="default"
        size={31}
        aria-label="Show all vehicles"
        onClick={() => showAll(map, positions, true)}
      >
        <Scan size={16} />
      </ActionIcon>
    </Tooltip>
  );
}
