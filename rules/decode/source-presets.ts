import type { Preset } from "../site/preset.ts";
import type { SourceSpec } from "./source-spec.ts";

/** Sources for devices as their makers ship them. */
export const SOURCE_PRESETS: ReadonlyMap<string, Preset<SourceSpec>> = new Map<string, Preset<SourceSpec>>([
  [
    "teltonika",
    {
      description: "Teltonika FMx trackers with the data protocol Codec JSON.",
      spec: {
        kind: "truck",
        topic: "{device}/data",
        root: "state.reported",
        // Its clock starts in 2004 until the first fix.
        earliest: "2015-01-01T00:00:00Z",
        fields: {
          lat: "number(coalesce(split(latlng, ',')[0], split(lnglat, ',')[1]))",
          lon: "number(coalesce(split(latlng, ',')[1], split(lnglat, ',')[0]))",
          speed: "sp",
          heading: "ang",
          ignition: "this['239']",
          odometer: "number(this['16']) / 1000",
        },
      },
    },
  ],
  [
    "owntracks",
    {
      description: "The OwnTracks app on a phone.",
      spec: {
        kind: "truck",
        topic: "owntracks/{user}/{device}",
        ignore: "owntracks/{user}/{device}/#",
        // An encrypted message is let through to be rejected, so that it does not vanish unseen.
        where: "_type in ['location', 'encrypted']",
        fields: {
          ts: "tst",
          // A phone may say -1 for what it does not know.
          speed: "vel >= 0 ? vel : null",
          heading: "cog >= 0 ? cog : null",
          accuracy: "acc >= 0 ? acc : null",
        },
      },
    },
  ],
  [
    "shelly",
    {
      description: "Shelly energy meters, Gen2 and later, with generic status updates over MQTT switched on.",
      spec: {
        kind: "meter",
        topic: ["em:0", "emdata:0", "em1:0", "em1data:0"].map((component) => `{device}/status/${component}`),
        ignore: [
          "{device}/online",
          "{device}/events/rpc",
          "{device}/status/#",
          "{device}/announce",
          "shellies/announce",
        ],
        fields: {
          ts: "arrival",
          id: null,
          va: "coalesce(a_voltage, voltage)",
          vb: "b_voltage",
          vc: "c_voltage",
          ia: "coalesce(a_current, current)",
          ib: "b_current",
          ic: "c_current",
          kw: "coalesce(total_act_power, act_power) / 1000",
          kva: "coalesce(total_aprt_power, aprt_power) / 1000",
          kwh: "coalesce(total_act, total_act_energy) / 1000",
        },
      },
    },
  ],
  [
    "tasmota",
    {
      description: "Meters and plugs that run Tasmota, with one phase or three.",
      spec: {
        kind: "meter",
        topic: "tele/{device}/SENSOR",
        ignore: ["tele/{device}/#", "stat/{device}/#", "cmnd/{device}/POWER", "tasmota/discovery/#"],
        where: "has(ENERGY)",
        // Its clock starts in 1970 until a time server answers.
        earliest: "2015-01-01T00:00:00Z",
        fields: {
          ts: "Time",
          va: "coalesce(ENERGY.Voltage[0], ENERGY.Voltage)",
          vb: "ENERGY.Voltage[1]",
          vc: "ENERGY.Voltage[2]",
          ia: "coalesce(ENERGY.Current[0], ENERGY.Current)",
          ib: "ENERGY.Current[1]",
          ic: "ENERGY.Current[2]",
          kw: "sum(ENERGY.Power) / 1000",
          kva: "sum(ENERGY.ApparentPower) / 1000",
          kwh: "sum(ENERGY.Total)",
        },
      },
    },
  ],
]);
