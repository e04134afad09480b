import { isDeepStrictEqual } from "node:util";
import type { Site } from "../rules/site/site.ts";
import { zoneOf } from "../rules/time/zone.ts";
import { Cursor, type SinkStatus } from "./cursor.ts";
import { type Feed, STREAMS, type Stream } from "./feed.ts";
import type { Log } from "./log.ts";
import { settingsOf } from "./settings.ts";
import { SINK_TYPES } from "./sinks/index.ts";
import type { SinkSettings } from "./sinks/sink.ts";

export interface Bridge {
  /** Starts, changes and stops sinks to match the site. A sink whose settings are the same keeps its connection. */
  configure(site: Site): void;
  status(): SinkStatus[];
  stop(): Promise<void>;
}

/** The streams that each sink takes, most urgent first. */
export function demandOf(site: Site): Record<string, Stream[]> {
  const notifiers = [site.settings.health, ...site.rules.flatMap(({ spec }) => [spec, spec.escalate])];
  const notified = new Set(notifiers.flatMap((notifier) => (notifier as { notify?: unknown } | undefined)?.notify));
  const demands = Object.entries(settingsOf(site).sinks ?? {}).map(([name, { type, streams }]): [string, Stream[]] => {
    const taken = streams ?? (notified.has(name) ? [] : SINK_TYPES[type]!.defaultStreams);
    return [name, STREAMS.filter((stream) => (stream === "notices" ? notified.has(name) : taken.includes(stream)))];
  });
  return Object.fromEntries(demands);
}

export function startBridge({ feed, log, dir }: { feed: Feed; log: Log; dir: string }): Bridge {
  const running = new Map<string, { plan: unknown; cursor: Cursor }>();
  // Changes queue up, so that a sink's new cursor starts only once its old one has saved its position.
  let changed = Promise.resolve();

  async function change(site: Site | undefined): Promise<void> {
    const plans = new Map(site ? plansOf(site) : []);
    const stale = [...running].filter(([name, { plan }]) => !isDeepStrictEqual(plan, plans.get(name)));
    await Promise.all(stale.map(([, { cursor }]) => cursor.stop()));
    for (const [name] of stale) running.delete(name);
    for (const [name, plan] of plans) {
      if (!running.has(name))
        running.set(name, { plan, cursor: new Cursor({ ...plan, zone: zoneOf(plan.zone), name, feed, log, dir }) });
    }
  }

  return {
    configure(site) {
      changed = changed.then(() => change(site));
    },
    status: () => [...running.values()].map(({ cursor }) => cursor.status()),
    stop: () => (changed = changed.then(() => change(undefined))),
  };
}

function plansOf(site: Site): [name: string, plan: { settings: SinkSettings; streams: Stream[]; zone: string }][] {
  const demand = demandOf(site);
  return Object.entries(settingsOf(site).sinks ?? {}).map(([name, settings]) => [
    name,
    { settings, streams: demand[name]!, zone: site.zone },
  ]);
}
