import { once } from "node:events";
import { type Command, InvalidArgumentError, Option } from "commander";
import { haveV8GiveWay } from "../gateway/pipeline/priority.ts";
import type { Engine } from "../rules/engine/index.ts";
import { LIMITS } from "../rules/limits.ts";
import { collectSeldom } from "./heap.ts";
import { type RunOptions, runGateway } from "./run-gateway.ts";
import { stopSignal } from "./stop-signal.ts";

function port(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError("A port is a number from 0 to 65535.");
  return Number(text);
}

export function register(program: Command): void {
  program
    .command("serve")
    .description("Run the gateway")
    .argument("<site>", "the site's folder")
    .option("--host <host>", "the address to listen on (default: 127.0.0.1)")
    .option("--mqtt-port <port>", "0 picks a free one (default: 1883, or 8883 with TLS)", port)
    .option("--http-port <port>", "0 picks a free one (default: 8080, or 8443 with TLS)", port)
    .addOption(
      new Option("--log-level <level>", "of the JSON log on stderr")
        .choices(["debug", "info", "warn", "error"])
        .default("info"),
    )
    .addHelpText("after", "\nExample:\n  wayside serve my-site --mqtt-port 1884")
    .action(serve);
}

async function serve(dir: string, options: RunOptions): Promise<void> {
  const signal = stopSignal();
  haveV8GiveWay();
  let engine: Engine | undefined;
  collectSeldom(() => (engine?.heardTracks ?? 0) > LIMITS.cachedTracks);
  const running = await runGateway(dir, options);
  engine = running.core.engine;
  const { teltonika, jt808 } = running.inputs.byName;
  const urls = [running.broker, running.http, teltonika, jt808].flatMap((listener) => listener?.url ?? []);
  console.log(`Wayside is ready: ${urls.join(" ")}`);
  if (!signal.aborted) await once(signal, "abort");
  await running.stop();
}
