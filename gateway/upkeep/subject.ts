import { recordId } from "../../rules/records.ts";
import { levelText } from "../../rules/topics.ts";

/** What stands for the subject in a list, so that a count of distinct values stays right. */
const ALIAS = JSON.stringify("(erased)");
/** Members whose text is never a device's or a driver's id, though it may be spelt like one. */
const NEVER_IDS = new Set(["level", "mark", "digest", "fence", "key", "name", "group"]);

type Json = Record<string, unknown>;

/** The device or the driver whose data is being erased, and how to tell it from others'. */
export class Subject {
  readonly type: "device" | "driver";
  readonly id: string;
  /** The id as it stands within JSON text. */
  private readonly written: string;
  private readonly word: RegExp;

  constructor(type: Subject["type"], id: string) {
    this.type = type;
    this.id = id;
    this.written = JSON.stringify(id).slice(1, -1);
    const spellings = [id, this.written].map((text) => text.replaceAll(/[$()*+.?[\\\]^{|}]/g, "\\$&"));
    this.word = new RegExp(`(?<![\\p{L}\\p{N}])(?:${spellings.join("|")})(?![\\p{L}\\p{N}])`, "u");
  }

  /** For the audit log, which must not keep the id. */
  get reference(): string {
    return `${this.type} ${recordId(this.type, this.id)}`;
  }

  /** A quick test of JSON, which may have been written with any escapes. False is certain. */
  mayBeIn(json: string | Buffer): boolean {
    return json.includes(this.written) || json.includes("\\");
  }

  /** Whether the id stands as a whole word in a message of any format. */
  isNamedIn(text: string): boolean {
    if (this.word.test(text)) return true;
    return this.word.test(
      text.replaceAll(/\\u([0-9a-f]{4})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16))),
    );
  }

  /** Whether an MQTT message is the subject's. A record has a known shape; what a device sends may have any. */
  isInMessage(topic: string, payload: string): boolean {
    if (/^(events|results)\//.test(topic)) return this.conceal(payload) !== undefined;
    return this.isNamedIn(payload) || this.isNamedIn(topic.split("/").map(levelText).join("/"));
  }

  /** Whether a member such as `driver`, or a group's key such as `attrs.coDriver`, has the id. */
  isIn(members: Json | undefined): boolean {
    return Object.entries(members ?? {}).some(([name, value]) => this.isAt(name, value));
  }

  /** A record's or a reading's JSON without the subject; undefined if it has nothing of them. */
  conceal(json: string): string | undefined {
    if (!this.mayBeIn(json)) return undefined;
    const record = JSON.parse(json) as Json;
    const owned = [record, record.key, record.attrs].some((members) => this.isIn(members as Json));
    if (owned) return JSON.stringify(this.tombstone(record));
    const figures = JSON.stringify([record.values, record.data]);
    const scrubbed = this.scrub(figures);
    if (scrubbed === figures) return undefined;
    const [values, data] = JSON.parse(scrubbed) as unknown[];
    return JSON.stringify({ ...record, values: values ?? undefined, data: data ?? undefined });
  }

  /** Any JSON, such as a rule's state, with the id taken out, and the places that stand beside it. */
  scrub(json: string): string {
    if (!this.mayBeIn(json)) return json;
    return JSON.stringify(this.without(JSON.parse(json), ""));
  }

  private isAt(name: string, value: unknown): boolean {
    const isId = (typeof value === "string" || typeof value === "number") && String(value) === this.id;
    return isId && name.toLowerCase().includes(this.type);
  }

  private without(value: unknown, name: string): unknown {
    if (value === JSON.stringify(this.id) && name === "set") return ALIAS;
    const other = this.type === "device" ? "driver" : "device";
    if (value === this.id) return name === other || name === "set" || NEVER_IDS.has(name) ? value : null;
    if (Array.isArray(value)) return value.map((item) => this.without(item, name));
    if (typeof value !== "object" || value === null) return value;
    const members = Object.entries(value).filter(([key]) => !this.isKeyedBy(key));
    const clean: Json = Object.fromEntries(members.map(([key, item]) => [key, this.without(item, key)]));
    if (name === this.type && clean.name === this.id) clean.name = null;
    if ((value as Json)[this.type] !== this.id) return clean;
    for (const member of ["lat", "lon"]) if (member in clean) clean[member] = null;
    if (Array.isArray(clean.waypoints)) for (const waypoint of clean.waypoints as unknown[][]) waypoint.fill(null, 2);
    return clean;
  }

  /** A window keeps tallies under a group's values as JSON, and under a device's id. */
  private isKeyedBy(key: string): boolean {
    if (this.type === "device") return key.endsWith(`/${this.id}`);
    return key.startsWith("[") && key.includes(JSON.stringify(this.id));
  }

  /** A retraction that says which record is meant, and nothing of who or where. A part keeps what its row is known by. */
  private tombstone(record: Json): Json {
    const { id, rule, type, kind, level, start, end } = record;
    const anonymous = ([name, value]: [string, unknown]): unknown[] => [name, this.isAt(name, value) ? null : value];
    const key = record.key && Object.fromEntries(Object.entries(record.key).map(anonymous) as [string, unknown][]);
    const status = "retracted";
    if (type !== undefined) {
      const nowhere = { lat: null, lon: null, attrs: {}, area: {}, data: {} };
      return {
        id,
        rule,
        type,
        kind,
        device: null,
        driver: null,
        status,
        level,
        start,
        raised: start,
        end: start,
        ...nowhere,
      };
    }
    const windows = (record.windows as Json[] | undefined)?.map((row) => ({ ...row, attrs: undefined }));
    return { id, rule, ...(windows && { device: null }), key, status, start, end, windows, values: {} };
  }
}
