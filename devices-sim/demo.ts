import { once, setMaxListeners } from "node:events";
import type { MqttClient } from "mqtt";
import type { EventRecord } from "../rules/records.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../rules/time/duration.ts";
import type { CabAlert } from "../rules/topics.ts";
import { alertLine, attendCab } from "./cab.ts";
import { type Endpoint, openConnection } from "./connection.ts";
import { type FleetPlan, fleetMessages } from "./fleet.ts";
import { play } from "./play.ts";
import { Publisher } from "./publisher.ts";
import type { Message } from "./sample.ts";
import { truckId } from "./truck.ts";

export interface Stage {
  relay: Endpoint;
  viewer: Endpoint;
  print: (line: string) => void;
}

const TRUCKS = 20;
/** With this seed the second truck starts to speed just as the history ends. */
const SEED = 255;
/** The first truck never stops, so it reaches the four hours of its fatigue alarm a few seconds after that. */
const HISTORY_MS = 4 * HOUR_MS - 4 * SECOND_MS;
/** A gateway speaks of nothing older. */
const RECENT_MS = 2 * MINUTE_MS;

/** What is older than `RECENT_MS` has a reading a minute, so that it is in within moments. */
function plan(nowMs: number): FleetPlan {
  return {
    seed: SEED,
    trucks: TRUCKS,
    meters: 10,
    fromMs: nowMs - HISTORY_MS,
    toMs: Infinity,
    truckEveryMs: SECOND_MS,
    meterEveryMs: MINUTE_MS,
    sparse: { untilMs: nowMs - RECENT_MS, everyMs: MINUTE_MS },
    faults: {},
  };
}

function line(source: string, subject: string, text: string): string {
  return `${new Date().toTimeString().slice(0, 8)}  ${source.padEnd(5)}  ${subject.padEnd(4)}  ${text}`;
}

function eventLine({ level, rule, device, key, area, data }: EventRecord): string {
  const figures = Object.entries(data).flatMap(([name, value]) =>
    typeof value === "number" ? `${name} ${Number(value.toFixed(1))}` : name === "fence" ? String(value) : [],
  );
  const place = area.cities ? ` in ${area.cities}` : "";
  const details = figures.length > 0 ? ` (${figures.join(", ")})` : "";
  return line("event", device ?? Object.values(key ?? {}).join("/"), `${level}: ${rule}${place}${details}`);
}

/** Whether an office would care now: it has just happened, or is a warning or an alarm that goes on. */
function isNews({ status, level, raised, end }: EventRecord): boolean {
  if (status === "open" && level !== "info") return true;
  return status !== "retracted" && Date.parse(end ?? raised) > Date.now() - RECENT_MS;
}

/** Prints each event as it is raised or its level rises. It holds them back until what it returns is called. */
async function watchEvents(office: MqttClient, print: Stage["print"]): Promise<() => void> {
  const openLevels = new Map<string, string>();
  let heldBack: Map<string, EventRecord> | undefined = new Map();
  const show = (event: EventRecord): void => {
    if (isNews(event) && openLevels.get(event.id) !== event.level) print(eventLine(event));
    if (event.status === "open") openLevels.set(event.id, event.level);
    else openLevels.delete(event.id);
  };
  office.on("message", (_topic, payload) => {
    const event = JSON.parse(payload.toString()) as EventRecord;
    if (heldBack) heldBack.set(event.id, event);
    else show(event);
  });
  await office.subscribeAsync("events/#", { qos: 1 });
  return () => {
    heldBack?.forEach(show);
    heldBack = undefined;
  };
}

/** Plays the fleet, its cabs and its office against a gateway that has the example sites, until `stop`. */
export async function playDemo({ relay, viewer, print }: Stage, stop: AbortSignal): Promise<void> {
  const tell = (trouble: string): void => console.error(trouble);
  const publisher = await Publisher.open(relay, 1, tell);
  const office = openConnection(viewer, { trouble: tell, refused: ({ message }) => tell(message) });
  const over = new AbortController();
  setMaxListeners(TRUCKS, over.signal);
  const attend = (device: string): Promise<void> => {
    const speak = async (alert: CabAlert): Promise<void> => print(line("cab", device, alertLine(alert)));
    return attendCab(relay, device, { speak, tell, listening() {} }, over.signal);
  };
  const perform = async (): Promise<void> => {
    const goLive = await watchEvents(office, print);
    const nowMs = Date.now();
    const messages = fleetMessages(plan(nowMs));
    await play(upTo(messages, nowMs), publisher, () => 0);
    await publisher.drained();
    goLive();
    const cabs = Array.from({ length: TRUCKS }, (_, index) => attend(truckId(index)));
    await Promise.all([play(messages, publisher, (atMs) => atMs), ...cabs]);
  };
  try {
    await Promise.race([stop.aborted || once(stop, "abort"), perform()]);
  } finally {
    over.abort();
    await Promise.all([publisher.close(), office.endAsync(true)]);
  }
}

/** Takes messages up to the first that reaches `endMs`, and leaves the rest to be taken later. */
function* upTo(messages: Iterator<Message>, endMs: number): Generator<Message> {
  for (let atMs = -Infinity; atMs < endMs; ) {
    const message = messages.next().value as Message;
    atMs = message.atMs;
    yield message;
  }
}
