import { hash, randomBytes } from "node:crypto";
import { chmodSync, existsSync, mkdirSync, watch, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Database, open, type RootDatabase } from "lmdb";
import { LIMITS } from "../../rules/limits.ts";
import { UsageError } from "../../rules/usage-error.ts";
import { syncPath } from "../store/journal/journal-files.ts";
import { discardIfUnsound, lmdbFile } from "../store/lmdb/lmdb-file.ts";
import { claimPid } from "../store/lmdb/lock.ts";
import { CHANGE_SIGNAL, hasStore } from "../store/soundness.ts";
import { type Credential, type Role, SCOPED_ROLES } from "./roles.ts";
import { scopeCondition } from "./scope-condition.ts";
import { SharedCredentials } from "./shared-credentials.ts";

export interface CredentialRequest {
  name: string;
  role: Role;
  /** For `device` and `cab`; the default is the name. */
  device?: string;
  position?: boolean;
  where?: string;
  certificate?: string;
}

export interface AuditEntry {
  at: string;
  /** A credential's name, or an account of the machine. */
  by: string;
  action: string;
  subject: string;
  detail?: string;
}

/** A certificate and its private key, both PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

const SECRET_BYTES = 16;
const AUDIT_ENTRIES = 1_000_000;

/** A secret is 128 random bits, so a fast hash is as hard to reverse as a slow one. */
function hashOf(secret: string | Buffer): string {
  return hash("sha256", secret, "base64url");
}

function isName(text: string): boolean {
  return (
    text !== "" && text === text.trim() && !/\p{Cc}/u.test(text) && Buffer.byteLength(text) <= LIMITS.deviceIdBytes
  );
}

function credentialOf(request: CredentialRequest, secret: string): Credential {
  const { name, role, device, position, where, certificate } = request;
  const unfit = [name, device ?? name].find((text) => !isName(text));
  if (unfit !== undefined) {
    throw new UsageError(
      `${JSON.stringify(unfit)} cannot be a name: use 1 to ${LIMITS.deviceIdBytes} bytes, with no control character and no space at either end.`,
    );
  }
  const forOneDevice = role === "device" || role === "cab";
  if (device !== undefined && !forOneDevice) throw new UsageError(`The role ${role} is not tied to a device.`);
  if (position && role !== "cab") throw new UsageError("Only the role cab needs leave to send a position.");
  if (where !== undefined) {
    if (!SCOPED_ROLES.includes(role)) {
      throw new UsageError(`"where" limits a viewer, an operator or a dispatcher, and not the role ${role}.`);
    }
    scopeCondition(where);
  }
  return {
    id: hashOf(secret),
    name,
    role,
    device: forOneDevice ? (device ?? name) : null,
    position: position ?? false,
    ...(where !== undefined && { where }),
    certificate: certificate ?? null,
    created: new Date().toISOString(),
  };
}

/** Who may connect, and the audit log. Several processes may have it open at once. */
export class Credentials {
  readonly shared: SharedCredentials;
  readonly #dir: string;
  readonly #unclaim: () => Promise<void>;
  readonly #root: RootDatabase;
  readonly #byName: Database<Credential, string>;
  readonly #namesByHash: Database<string, string>;
  readonly #audit: Database<AuditEntry, number>;
  /** The authority under `site`, and the gateway's own keys. */
  readonly #keys: Database<KeyPair | string, string>;
  readonly #listeners = new Set<() => void>();

  constructor(dir: string) {
    this.#dir = dir;
    this.#unclaim = claimPid(dirname(dir));
    this.#root = open({ path: dir, noSubdir: false, overlappingSync: false });
    this.#byName = this.#root.openDB({ name: "credentials" });
    this.#namesByHash = this.#root.openDB({ name: "hashes" });
    this.#audit = this.#root.openDB({ name: "audit" });
    this.#keys = this.#root.openDB({ name: "authority" });
    this.shared = new SharedCredentials(this.#root, {
      list: () => this.list(),
      named: (name) => this.named(name),
      withId: (id) => this.#withId(id),
      add: (credential, by) => this.#add(credential, by),
      revoke: (credential, by) => this.#revoke(credential, by),
      announce: () => this.#announce(),
    });
  }

  /** Returns the secret, which is kept nowhere. */
  add(name: string, role: Role, by = "wayside"): string {
    return this.addAll([{ name, role }], by)[0] as string;
  }

  /** Adds all or none, and returns the secrets in the same order. */
  addAll(requests: readonly CredentialRequest[], by: string): string[] {
    return this.#change(() =>
      requests.map((request) => {
        const secret = randomBytes(SECRET_BYTES).toString("hex");
        const credential = credentialOf(request, secret);
        const { name } = credential;
        if (this.#byName.doesExist(name)) {
          throw new UsageError(`A credential named ${name} exists already. Revoke it first to give it a new secret.`);
        }
        this.#add(credential, by);
        return secret;
      }),
    );
  }

  /** Revokes all or none. A running gateway drops their connections. */
  revoke(names: readonly string[], by: string): void {
    this.#change(() => {
      for (const name of new Set(names)) {
        const credential = this.named(name);
        if (!credential) throw new UsageError(`No credential is named ${name}.`);
        this.#revoke(credential, by);
      }
    });
  }

  named(name: string): Credential | undefined {
    return isName(name) ? this.#byName.get(name) : undefined;
  }

  withSecret(secret: string | Buffer): Credential | undefined {
    return this.#withId(hashOf(secret));
  }

  /** Whether the credential of this id has not been revoked. */
  stands(id: string): boolean {
    return this.#namesByHash.doesExist(id);
  }

  /** In order of name, from `start` on. */
  list(start?: string): Iterable<Credential> {
    return this.#byName.getRange({ start }).map(({ value }) => value);
  }

  /** Puts a change that was made elsewhere, such as to a rule, in the audit log. */
  record(entry: Omit<AuditEntry, "at">): void {
    this.#root.transactionSync(() => this.#append(entry));
  }

  /** The same for frequent entries: they share their syncs, which another thread waits for. */
  async recordInBatch(entry: Omit<AuditEntry, "at">): Promise<void> {
    await this.#root.transaction(() => this.#append(entry));
  }

  /** Newest first, from the entry numbered `start` back. */
  audit(start?: number): Iterable<AuditEntry & { number: number }> {
    return this.#audit.getRange({ start, reverse: true }).map(({ key, value }) => ({ number: key, ...value }));
  }

  /**
   * For credentials from a backup: takes over what has been done in `former` that the backup does not know of, and
   * returns those entries of its audit log. If `former` has no past in common with the backup, only its revocations and
   * erasures since `takenMs` count.
   */
  inherit(former: Credentials, sameStore: boolean, takenMs: number): AuditEntry[] {
    const identity = ({ at, by, action, subject }: AuditEntry): string =>
      hashOf(JSON.stringify([at, by, action, subject]));
    const known = new Set(this.#audit.getRange().map(({ value }) => identity(value)));
    const all = Array.from(former.#audit.getRange(), ({ value }) => value);
    const unknown = all.filter((entry) => !known.has(identity(entry)));
    const related = sameStore || unknown.length < all.length;
    const entries = unknown.filter(
      ({ action, at }) => related || ((action === "revoke" || action === "erase") && Date.parse(at) >= takenMs),
    );
    this.#root.transactionSync(() => {
      for (const entry of entries) {
        this.#append(entry);
        if (entry.action !== "add" && entry.action !== "revoke") continue;
        const [old, standing] = [this.named(entry.subject), related ? former.named(entry.subject) : undefined];
        if (old) this.#remove(old);
        if (old && old.id !== standing?.id) this.shared.markRevoked(old);
        if (standing) this.#put(standing);
      }
      this.shared.inherit(former.shared);
      for (const { key, value } of related ? former.#keys.getRange() : []) {
        if (!this.#keys.doesExist(key)) this.#keys.putSync(key, value);
      }
    });
    return entries;
  }

  /** The site's certificate authority; `create` makes it the first time. */
  authority(create: () => Promise<KeyPair>): Promise<KeyPair> {
    return this.#keep("site", create);
  }

  /** The gateway's private key of a type, as PEM; `create` makes it the first time. */
  serverKey(type: string, create: () => Promise<string>): Promise<string> {
    return this.#keep(`server-${type}`, create);
  }

  /** Calls the listener after any process has added or revoked. Returns the function that stops that. */
  onChange(listener: () => void): () => void {
    this.#listeners.add(listener);
    const watcher = watch(this.#dir, { persistent: false }, (_event, file) => {
      if (file !== CHANGE_SIGNAL) return;
      this.#root.resetReadTxn();
      listener();
    });
    return () => {
      this.#listeners.delete(listener);
      watcher.close();
    };
  }

  /** Writes a consistent copy into an empty folder, which can take the place of `data/access`. */
  backup(dir: string): Promise<void> {
    return this.#root.backup(dir, true);
  }

  async close(): Promise<void> {
    await this.#root.close();
    await this.#unclaim();
  }

  async #keep<T extends KeyPair | string>(name: string, create: () => Promise<T>): Promise<T> {
    const candidate = this.#keys.get(name) ?? (await create());
    return this.#root.transactionSync(() => {
      const kept = this.#keys.get(name);
      if (!kept) this.#keys.putSync(name, candidate);
      return (kept ?? candidate) as T;
    });
  }

  #change<T>(change: () => T): T {
    const result = this.#root.transactionSync(change);
    this.#announce();
    return result;
  }

  #announce(): void {
    writeFileSync(join(this.#dir, CHANGE_SIGNAL), "");
    for (const listener of this.#listeners) listener();
  }

  #withId(id: string): Credential | undefined {
    const name = this.#namesByHash.get(id);
    return name === undefined ? undefined : this.#byName.get(name);
  }

  #add(credential: Credential, by: string): void {
    const { name, role, device, where } = credential;
    const detail = device !== null ? `${role} for ${device}` : where === undefined ? role : `${role} where ${where}`;
    this.#put(credential);
    this.#append({ by, action: "add", subject: name, detail });
  }

  #revoke(credential: Credential, by: string): void {
    this.#remove(credential);
    this.#append({ by, action: "revoke", subject: credential.name });
    this.shared.markRevoked(credential);
    this.shared.freeName(credential.name, by);
  }

  #put(credential: Credential): void {
    this.#byName.putSync(credential.name, credential);
    this.#namesByHash.putSync(credential.id, credential.name);
  }

  #remove({ id, name }: Credential): void {
    this.#byName.removeSync(name);
    this.#namesByHash.removeSync(id);
  }

  /** An entry that has its time keeps it. */
  #append(entry: Omit<AuditEntry, "at">): void {
    const [last = 0] = this.#audit.getKeys({ reverse: true, limit: 1 });
    this.#audit.putSync(last + 1, { at: new Date().toISOString(), ...entry });
    if (last >= AUDIT_ENTRIES) this.#audit.removeSync(last + 1 - AUDIT_ENTRIES);
  }
}

/** `dataDir` is the site's `data` folder. */
export function openCredentials(dataDir: string, isKnown = hasStore(dataDir)): Credentials {
  const dir = join(dataDir, "access");
  const signal = join(dir, CHANGE_SIGNAL);
  const isNew = !isKnown && !existsSync(signal);
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  chmodSync(dataDir, 0o700);
  if (isNew) discardIfUnsound(lmdbFile(dir));
  const credentials = new Credentials(dir);
  if (isNew) {
    for (const path of [lmdbFile(dir), dir, dataDir]) syncPath(path);
    writeFileSync(signal, "");
  }
  return credentials;
}
