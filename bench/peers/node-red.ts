import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { freePort } from "../../scripts/services/daemon.ts";
import type { Broker } from "../load/load.ts";
import { OVERSPEED } from "../load/tracker.ts";
import { CACHE, expectCount, scratchFolder } from "../machine.ts";
import { Program } from "../program.ts";
import { startMosquitto } from "./mosquitto.ts";

const VERSION = "4.1.0";
const HOME = join(CACHE, `node-red-${VERSION}`);
const ENTRY = join(HOME, "node_modules", "node-red", "red.js");

/** Dedupe and overspeed in a single function node, which is the quickest way to do them in Node-RED. */
const JUDGE = `
const tally = flow.get("tally");
const { ts, speed } = msg.payload;
let truck = tally.trucks.get(msg.topic);
if (!truck) tally.trucks.set(msg.topic, (truck = { ts: 0, since: 0, raised: false }));
if (ts <= truck.ts) return null;
truck.ts = ts;
tally.readings++;
if (truck.raised ? speed <= ${OVERSPEED.limit - OVERSPEED.tolerance} : speed <= ${OVERSPEED.limit}) {
  truck.since = 0;
  truck.raised = false;
  return null;
}
truck.since ||= ts;
if (truck.raised || ts - truck.since < ${OVERSPEED.forMs}) return null;
truck.raised = true;
tally.overspeeds++;
return { topic: "events/speeding/" + msg.topic.split("/")[2], payload: { start: truck.since, raised: ts, speed } };`;

function flow(brokerPort: number): object[] {
  const nodes = [
    {
      id: "in",
      type: "mqtt in",
      broker: "broker",
      topic: "telemetry/truck/+",
      qos: "1",
      datatype: "json",
      wires: [["judge"]],
    },
    {
      id: "judge",
      type: "function",
      initialize: `flow.set("tally", { trucks: new Map(), readings: 0, overspeeds: 0 });`,
      func: JUDGE,
      outputs: 1,
      wires: [["out"]],
    },
    { id: "out", type: "mqtt out", broker: "broker", qos: "1", wires: [] },
    { id: "ask", type: "http in", url: "/tally", method: "get", wires: [["tell"]] },
    {
      id: "tell",
      type: "function",
      func: `const { readings, overspeeds } = flow.get("tally"); msg.payload = { readings, overspeeds }; return msg;`,
      outputs: 1,
      wires: [["answer"]],
    },
    { id: "answer", type: "http response", wires: [] },
  ];
  return [
    { id: "tab", type: "tab" },
    {
      id: "broker",
      type: "mqtt-broker",
      broker: "127.0.0.1",
      port: brokerPort,
      protocolVersion: "4",
      cleansession: true,
    },
    ...nodes.map((node) => ({ ...node, z: "tab", x: 0, y: 0 })),
  ];
}

/** Mosquitto with Node-RED behind it. A reading is handled once it has passed through the flow. */
export async function startNodeRed(): Promise<Broker & AsyncDisposable> {
  if (!existsSync(ENTRY)) {
    console.error(`  installing Node-RED ${VERSION}`);
    await new Program("npm", ["install", "--ignore-scripts", "--prefix", HOME, `node-red@${VERSION}`]).lines(() => {});
  }
  const mosquitto = await startMosquitto();
  const dir = scratchFolder();
  const port = await freePort();
  const settings = { uiHost: "127.0.0.1", uiPort: port, httpAdminRoot: false, telemetry: { enabled: false } };
  writeFileSync(join(dir, "settings.cjs"), `module.exports = ${JSON.stringify(settings)};`);
  writeFileSync(join(dir, "flows.json"), JSON.stringify(flow(mosquitto.port)));
  const program = new Program(process.execPath, [ENTRY, "-u", dir, "-s", join(dir, "settings.cjs"), "flows.json"]);
  await program.says(/Connected to broker/);
  const tally = async (): Promise<{ readings: number; overspeeds: number }> =>
    (await fetch(`http://127.0.0.1:${port}/tally`)).json() as ReturnType<typeof tally>;
  return {
    ...mosquitto,
    cpuSeconds: () => mosquitto.cpuSeconds() + program.cpuSeconds(),
    handled: (readings) => expectCount("readings through Node-RED", readings, async () => (await tally()).readings),
    verify: ({ overspeeds }) =>
      expectCount("overspeeds in Node-RED", overspeeds, async () => (await tally()).overspeeds),
    async [Symbol.asyncDispose]() {
      await program.stop("SIGKILL");
      await mosquitto[Symbol.asyncDispose]();
    },
  };
}
