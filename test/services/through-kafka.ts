import assert from "node:assert/strict";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runWayside, serveSite } from "../../scripts/services/wayside.ts";
import { eventually, scratch } from "../cloud-bridge/fixtures.ts";
import { latestOf, readTopic, sharedKafka } from "./servers.ts";

/** A running gateway whose kafka sink writes the topics `<prefix>.*`. `files` are copied in, by their path in the site. */
export async function bridgedGateway(prefix: string, rules: object[], files: Record<string, string> = {}) {
  const { broker } = await sharedKafka();
  const site = scratch();
  const settings = { zone: "Asia/Shanghai", sinks: { cloud: { type: "kafka", brokers: [broker], prefix } } };
  mkdirSync(join(site, "rules"));
  writeFileSync(join(site, "rules", "all.json"), JSON.stringify(rules));
  writeFileSync(join(site, "wayside.json"), JSON.stringify(settings));
  for (const [path, from] of Object.entries(files)) cpSync(from, join(site, path));
  return { site, settings, broker, ...(await serveSite(site)) };
}

/**
 * Plays a file to a gateway, and asserts that kcat reads from Kafka the events that `replay` gives. Those that are
 * still open when the file ends are compared by id alone, because the gateway's timers go on.
 */
export async function assertEventsReachKafka(prefix: string, rules: object[], fences: string, file: string[]) {
  const { site, broker, relay, daemon } = await bridgedGateway(prefix, rules, { "fences/places.geojson": fences });
  try {
    await runWayside("sim", relay.url.replace("//", `//${relay.name}:${relay.secret}@`), ...file, "--site", site);
    const replayed = (await runWayside("replay", site, ...file, "--format", "jsonl"))
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    await eventually(async () => {
      const messages = await readTopic(broker, `${prefix}.events`);
      assert.ok(messages.every(({ key, record }) => key === record.id && record.gateway));
      const events = latestOf(messages.map(({ record }) => record));
      assert.deepEqual(new Set(events.keys()), new Set(replayed.map(({ id }) => id)));
      const bare = ({ rev: _rev, gateway: _gateway, replaces: _replaces, ...event }: any) => event;
      for (const event of replayed)
        if (event.status === "closed") assert.deepEqual(bare(events.get(event.id)), bare(event));
    }, 60_000);
    return replayed;
  } finally {
    await daemon.stop();
  }
}

export const DRIVING_RULES = [
  { id: "speeding", type: "overspeed", limit: 80, for: "10s", say: "Slow down." },
  { id: "visit", type: "geofence", fences: "places" },
  { id: "tired", type: "fatigue", driving: { warn: "2h" }, rest: "20m" },
];
