import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { hostname } from "node:os";
import { resolve } from "node:path";
import type { Server, TLSSocket } from "node:tls";
import type { Logger } from "pino";
import { UsageError } from "../../rules/usage-error.ts";
import type { TlsSettings } from "../settings.ts";
import type { Credentials, KeyPair } from "./credentials.ts";
import type { PresentedCertificate } from "./sign-in.ts";

const RENEW_EVERY_MS = 3_600_000;

interface TlsMaterial extends KeyPair {
  /** The authorities of client certificates, the site's own first. */
  ca: string[];
}

export interface Tls {
  material: TlsMaterial;
  /** Gives the server a fresh certificate every hour until it closes, so that a renewal needs no restart. */
  keepFresh(server: Server): void;
  presentedBy(socket: TLSSocket): PresentedCertificate | undefined;
}

async function loadMaterial(settings: TlsSettings, dir: string, credentials: Credentials): Promise<TlsMaterial> {
  // Loaded on demand: a gateway without TLS does not pay for the library.
  const { issueServerCertificate, siteAuthority } = await import("./certificates.ts");
  const authority = await siteAuthority(credentials);
  const read = (file: string): Promise<string> => readFile(resolve(dir, file), "utf8");
  const hosts = [...(settings.hosts ?? [hostname()]), "localhost", "127.0.0.1", "::1"];
  try {
    const pair =
      settings.cert !== undefined && settings.key !== undefined
        ? { cert: await read(settings.cert), key: await read(settings.key) }
        : await issueServerCertificate(authority, hosts);
    const ca = [authority.cert];
    if (settings.clientCa !== undefined) ca.push(await read(settings.clientCa));
    // Both throw on what TLS itself would pass over in silence, or find only at the first handshake.
    for (const pem of ca) new X509Certificate(pem);
    if (!new X509Certificate(pair.cert).checkPrivateKey(createPrivateKey(pair.key))) {
      throw new Error("the key is not the certificate's");
    }
    return { ...pair, ca };
  } catch (error) {
    throw new UsageError(`The files that "tls" names in wayside.json cannot be used: ${(error as Error).message}`);
  }
}

/** `dir` is the site folder, from which the settings' paths start. */
export async function openTls(settings: TlsSettings, dir: string, credentials: Credentials, log: Logger): Promise<Tls> {
  const material = await loadMaterial(settings, dir, credentials);
  const siteIssuer = new X509Certificate(material.ca[0] as string).subject;
  return {
    material,
    keepFresh(server) {
      const timer = setInterval(() => {
        loadMaterial(settings, dir, credentials)
          .then((fresh) => server.setSecureContext(fresh))
          .catch((error: Error) => log.error({ cause: error.message }, "The TLS certificate in use is kept"));
      }, RENEW_EVERY_MS).unref();
      server.once("close", () => clearInterval(timer));
    },
    presentedBy(socket) {
      const cert = socket.getPeerX509Certificate();
      if (!cert) return undefined;
      const name: unknown = cert.toLegacyObject().subject?.CN;
      return {
        name: typeof name === "string" ? name : "",
        fingerprint: cert.fingerprint256,
        issuer: cert.issuer === siteIssuer ? "site" : socket.authorized ? "trusted" : "unknown",
        fault: String(socket.authorizationError),
      };
    },
  };
}
