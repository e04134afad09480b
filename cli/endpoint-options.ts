import { readFileSync } from "node:fs";
import { type Command, Option } from "commander";
import type { Endpoint } from "../devices-sim/connection.ts";
import { UsageError } from "../rules/usage-error.ts";

export interface EndpointFlags {
  name?: string;
  secret?: string;
  ca?: string;
  cert?: string;
  key?: string;
}

const SCHEMES = ["mqtt:", "mqtts:", "ws:", "wss:"];

/** The argument and flags of a command that connects to a gateway as a device does. */
export function addEndpointOptions(command: Command): Command {
  return command
    .argument("<url>", "the gateway, as mqtt://NAME:SECRET@host:port; also mqtts://, and ws:// or wss:// with /mqtt")
    .addOption(new Option("--name <name>", "the credential's name, if the URL has none").env("WAYSIDE_NAME"))
    .addOption(new Option("--secret <secret>", "its secret, if the URL has none").env("WAYSIDE_SECRET"))
    .option("--ca <file>", "the certificate authority to trust")
    .option("--cert <file>", "a client certificate, in place of a secret")
    .option("--key <file>", "that certificate's key");
}

function readUrl(text: string): Pick<Endpoint, "url" | "name" | "secret"> {
  try {
    const { protocol, host, pathname, username, password } = new URL(text.includes("://") ? text : `mqtt://${text}`);
    if (!SCHEMES.includes(protocol) || !host) throw new Error("Not an MQTT address");
    const path = protocol.startsWith("ws") && pathname === "/" ? "/mqtt" : pathname;
    return {
      url: `${protocol}//${host}${path}`,
      name: decodeURIComponent(username),
      secret: decodeURIComponent(password),
    };
  } catch {
    // The text is not repeated, as it may hold a secret.
    throw new UsageError(
      "The URL must look like mqtt://NAME:SECRET@host:1883, or start with mqtts://, ws:// or wss://. Give a name with / # ? or % in it by --name.",
    );
  }
}

export function endpointOf(text: string, flags: EndpointFlags): Endpoint {
  const written = readUrl(text);
  const name = written.name || flags.name;
  const secret = written.secret || flags.secret;
  if (!(name && secret) && !flags.cert) {
    throw new UsageError(
      `A credential's ${name ? "secret" : "name"} is missing. "wayside access add SITE NAME" makes one. Put it in the URL ` +
        "(mqtt://NAME:SECRET@host:1883), in --name and --secret, or in WAYSIDE_NAME and WAYSIDE_SECRET.",
    );
  }
  const [ca, cert, key] = [flags.ca, flags.cert, flags.key].map((file) => (file ? readFileSync(file) : undefined));
  return { url: written.url, name, secret, ca, cert, key };
}
