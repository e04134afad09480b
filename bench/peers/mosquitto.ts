import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { freePort } from "../../scripts/services/daemon.ts";
import type { Broker } from "../load/load.ts";
import { scratchFolder } from "../machine.ts";
import { Program } from "../program.ts";

/**
 * Mosquitto at its fastest: nothing on disk, no password check, no bound on a subscriber's queue. `noDelay` is for
 * latency only: under a flood it would cost Mosquitto a TCP segment for each acknowledgement.
 */
export async function startMosquitto({ noDelay = false } = {}): Promise<Broker & AsyncDisposable> {
  const port = await freePort();
  const file = join(scratchFolder(), "mosquitto.conf");
  const settings = [
    `listener ${port} 127.0.0.1`,
    "allow_anonymous true",
    "persistence false",
    "connection_messages false",
    `set_tcp_nodelay ${noDelay}`,
    "max_inflight_messages 1000",
    "max_queued_messages 0",
  ];
  writeFileSync(file, `${settings.join("\n")}\n`);
  // Debian puts it in /usr/sbin, which is not on an ordinary user's path.
  const program = new Program("mosquitto", ["-c", file], { env: { PATH: `${process.env.PATH}:/usr/sbin` } });
  await program.says(/running$/);
  return {
    port,
    cpuSeconds: () => program.cpuSeconds(),
    logins: ({ connections }) =>
      Promise.resolve(
        Array.from({ length: connections }, (_, index) => ({ name: `truck${index}`, secret: "unchecked" })),
      ),
    // It keeps nothing, so its acknowledgements are all of its output, and the load generator has counted those.
    handled: () => Promise.resolve(),
    verify: () => Promise.resolve(),
    [Symbol.asyncDispose]: () => program.stop("SIGKILL"),
  };
}
