import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { SiteOptions } from "../rules/site/compile.ts";
import { credentialedDevices } from "./access/credentialed-devices.ts";
import { type Credentials, openCredentials } from "./access/credentials.ts";
import { MessageScreen } from "./access/message-screen.ts";
import type { Outlet } from "./inputs/outlet.ts";
import { RemoteCabs } from "./alerts/remote-cabs.ts";
import { Inputs } from "./inputs/inputs.ts";
import type { Broker } from "./inputs/mqtt/broker.ts";
import { SYSTEM_TIME } from "./pipeline/clock/clock.ts";
import { startStopwatch } from "./pipeline/clock/stopwatch.ts";
import { Core, type Host } from "./pipeline/core.ts";
import { certificateFindings } from "./health/certificates.ts";
import { Health } from "./health/health.ts";
import { mqttFindings } from "./health/mqtt.ts";
import { type HttpServer, startHttp } from "./api/server.ts";
import { Scheduler } from "./pipeline/scheduler.ts";
import { SiteKeeper } from "./site/keeper.ts";
import { chooseSite, readFolder } from "./site/opening.ts";
import { finishSave } from "./site/save.ts";
import { forServing } from "./site/usability.ts";
import { damageText } from "./store/journal/damage.ts";
import { closeDisk, dataFolder, hasStore, openDisk } from "./store/disk.ts";
import { lockStore } from "./store/lmdb/lock.ts";
import { upgradeStore } from "./store/migrations/upgrade.ts";
import { SiteVersionStore } from "./store/records/site-versions.ts";
import type { Space } from "./store/space.ts";
import { folderVolume } from "./store/volume.ts";
import type { Site } from "../rules/site/site.ts";
import { BackupSchedule } from "./admin/backup/backup-schedule.ts";
import type { OpenSender } from "./admin/resend.ts";
import { messageTest } from "./admin/erase/subject-messages.ts";
import { Maintenance } from "./admin/maintenance.ts";

const RETRY_MS = 1000;
const HEALTH_MS = 1000;
/** How long a stop waits for the last checkpoint. Without it, the next start only has more of the journal to read. */
const LAST_CHECKPOINT_MS = 20_000;

export interface GatewayOptions {
  /** The site's folder. */
  dir: string;
  siteOptions: SiteOptions;
  demandOf: Host["demandOf"];
  /** How many other brokers devices can be behind. */
  countBrokers?: (site: Site) => number;
  openSender: OpenSender;
  log: Logger;
  /** These override wayside.json. */
  host?: string | undefined;
  mqttPort?: number | undefined;
  httpPort?: number | undefined;
}

export interface Gateway {
  core: Core;
  keeper: SiteKeeper;
  credentials: Credentials;
  inputs: Inputs;
  broker: Broker;
  remoteCabs: RemoteCabs;
  http: HttpServer;
  space: Space;
  health: Health;
  maintenance: Maintenance;
  /** Acknowledges what it has taken, stores everything, and lets go of the store. */
  stop(): Promise<void>;
}

type AtStop = (step: () => Promise<unknown> | void) => void;

/** Runs a site. */
export function startGateway(options: GatewayOptions): Promise<Gateway> {
  return stoppable((atStop) => start(options, atStop));
}

/** Holds a site's store, with no listener, until the requests in its mailbox are answered. */
export async function answerRequests(options: GatewayOptions): Promise<void> {
  const { core, maintenance, stop } = await stoppable((atStop) => hold(options, atStop, () => undefined));
  try {
    await maintenance.attend();
    core.catchUp();
  } finally {
    await stop();
  }
}

async function stoppable<T>(begin: (atStop: AtStop) => Promise<T>): Promise<T & { stop: () => Promise<void> }> {
  const undo: (() => Promise<unknown> | void)[] = [];
  const stop = async (): Promise<void> => {
    for (let step = undo.pop(); step; step = undo.pop()) await step();
  };
  try {
    return { ...(await begin((step) => void undo.push(step))), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Locks the store, and runs a core on it. */
async function hold(
  options: GatewayOptions,
  atStop: AtStop,
  outlet: () => Outlet | undefined,
): Promise<Pick<Gateway, "core" | "keeper" | "credentials" | "space" | "maintenance">> {
  const { dir, log, demandOf } = options;
  const siteOptions = forServing(options.siteOptions, options);
  let found = await readFolder(dir, siteOptions);
  const data = dataFolder(dir);
  const wasSound = hasStore(data);
  atStop(await lockStore(data));
  const isKnown = hasStore(data, wasSound);
  if (finishSave(dir)) found = await readFolder(dir, siteOptions);
  const credentials = openCredentials(data, isKnown);
  atStop(() => credentials.close());
  const disk = openDisk(data, isKnown);
  atStop(() => closeDisk(disk));
  await upgradeStore(data, disk, (news) => log.info(news));
  const opening = chooseSite(found, new SiteVersionStore(disk.records), siteOptions);

  const scheduler = new Scheduler();
  const stopping = new AbortController();
  const world: Host = {
    disk,
    volume: folderVolume(data, disk),
    demandOf,
    time: SYSTEM_TIME,
    stopwatch: startStopwatch(),
    outlet: { publish: (topic, payload) => outlet()?.publish(topic, payload) },
    wake: () => scheduler.wake(),
    pause: () => sleep(RETRY_MS, undefined, { signal: stopping.signal }),
    onFault(part, cause) {
      if (cause === undefined) log.info(`The ${part} can be written again.`);
      else log.error(`${cause} Readings are not acknowledged until it works again, so devices keep them.`);
      scheduler.wake();
    },
    onFatal(error) {
      if (!stopping.signal.aborted) throw error;
    },
  };
  const core = await Core.open(world, opening.files, opening.site);
  for (const loss of core.store.losses.all()) if (!loss.acknowledged) log.error(damageText(loss));
  atStop(async () => {
    if (core.faults.cause === undefined) {
      // What waits for its turn, such as an open row, would otherwise be stale until the next start.
      core.catchUp();
      const stored = core.checkpoint().then(() => core.store.batchWriter.written());
      await Promise.race([stored, sleep(LAST_CHECKPOINT_MS, undefined, { ref: false })]);
    }
    scheduler.stop();
    stopping.abort();
  });
  const credentialed = credentialedDevices(credentials);
  atStop(() => credentialed.stop());
  core.admission.hasCredential = (device) => credentialed.has(device);
  core.commands.isDirect = (device) => credentialed.hasOwn(device);
  core.commands.ways.relays = () => credentialed.relays();
  scheduler.start(core);
  const { space } = core;
  const keeper = new SiteKeeper(dir, opening, core, siteOptions, log);
  atStop(keeper.stop);
  const maintenance = new Maintenance({
    core,
    openSender: options.openSender,
    state: disk.state,
    keeper,
    credentials,
    log,
  });
  atStop(() => maintenance.stop());
  return { core, keeper, credentials, space, maintenance };
}

async function start(options: GatewayOptions, atStop: AtStop): Promise<Omit<Gateway, "stop">> {
  const { dir, log, host } = options;
  let opened: Inputs | undefined;
  let outlet: Outlet | undefined;
  const { core, keeper, credentials, space, maintenance } = await hold(options, atStop, () => outlet);
  const remoteCabs = new RemoteCabs(core);
  const { settings } = core.site;
  const health = new Health(core, keeper, space, log);
  maintenance.onErased.add((subject) => opened?.forget(messageTest(core, subject)));
  maintenance.start();
  const backups = new BackupSchedule(
    dir,
    core.store.progress.id,
    core.clock,
    log,
    (fault) => (health.backupFault = fault),
  );
  atStop(() => backups.stop());
  backups.configure(core.site);
  keeper.onChange.add((site) => backups.configure(site));

  const countBrokers = (site: Site): void => void (core.commands.ways.brokers = options.countBrokers?.(site) ?? 0);
  countBrokers(core.site);
  keeper.onChange.add(countBrokers);

  const inputs = await Inputs.open({
    intake: core,
    screenFor: (credential) => new MessageScreen(core, credential),
    credentials,
    log,
    dir,
    settings,
    host,
    mqttPort: options.mqttPort,
  });
  opened = inputs;
  outlet = {
    publish(topic, payload) {
      inputs.publish(topic, payload);
      remoteCabs.publish(topic, payload);
    },
  };
  let http: HttpServer | undefined;
  atStop(() => Promise.all([http?.close(), inputs.close()]));
  const gateway = { core, keeper, space, health, maintenance };
  http = await startHttp({ gateway, inputs, credentials, log, settings, host, port: options.httpPort });
  health.sources.add(() => certificateFindings(inputs.tls, keeper));
  health.sources.add(mqttFindings(inputs.refusals, core.clock));
  health.poll();
  const polling = setInterval(() => health.poll(), HEALTH_MS);
  atStop(() => clearInterval(polling));
  return {
    core,
    keeper,
    credentials,
    inputs,
    broker: inputs.byName.mqtt,
    remoteCabs,
    http,
    space,
    health,
    maintenance,
  };
}
