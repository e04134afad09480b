import type { TaskOptions } from "node-cron";
import type { Logger } from "pino";

/** By itself node-cron writes to the console, and warns of each run that a busy moment or a step of the clock missed. */
export function cronOptions(timezone: string, log: Logger): TaskOptions {
  const quiet = (message: string | Error): void => log.debug(String(message));
  const error = (message: string | Error, err?: Error): void => log.error({ err }, String(message));
  return { timezone, suppressMissedWarning: true, logger: { info: quiet, warn: quiet, debug: quiet, error } };
}
