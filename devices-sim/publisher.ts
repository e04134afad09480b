import type { MqttClient } from "mqtt";
import { topics } from "../rules/topics.ts";
import { type Endpoint, openConnection } from "./connection.ts";
import type { Message } from "./sample.ts";

const MOST_IN_FLIGHT = 1000;
/** MQTT 3.1.1 can refuse a publish only by hanging up. So many times in a row, with no acknowledgement, is that. */
const HANG_UPS = 3;
const CONNECTING_AT_ONCE = 50;

/** Publishes readings at QoS 1, in order for each device, and loses none when a connection drops. */
export class Publisher {
  /** Readings that the gateway has acknowledged. */
  acknowledged = 0;
  private readonly clients: MqttClient[] = [];
  private readonly clientOf = new Map<string, MqttClient>();
  private readonly hangUps = new Map<MqttClient, number>();
  /** The topic and client of each unacknowledged message, oldest first. */
  private readonly inFlight = new Set<{ topic: string; client: MqttClient }>();
  private failure: Error | undefined;
  private wake: () => void = () => {};

  /** Rejects if the gateway cannot be reached at first. Later troubles are told, and outlasted. */
  static async open(endpoint: Endpoint, connections: number, tell: (trouble: string) => void): Promise<Publisher> {
    const publisher = new Publisher();
    const { clients, hangUps } = publisher;
    try {
      while (clients.length < connections) {
        publisher.connect(endpoint, tell);
        const mostPending = clients.length < connections ? CONNECTING_AT_ONCE : 0;
        await publisher.until(() => clients.length - hangUps.size <= mostPending);
      }
    } catch (error) {
      await publisher.close();
      throw error;
    }
    return publisher;
  }

  send({ kind, device, body }: Omit<Message, "atMs">): void {
    const client = this.clientOf.get(device) ?? this.clients[this.clientOf.size % this.clients.length]!;
    this.clientOf.set(device, client);
    const message = { topic: topics.telemetry(kind, device), client };
    this.inFlight.add(message);
    client.publish(message.topic, JSON.stringify(body), { qos: 1 }, (error) => {
      if (error) return this.fail(error);
      this.inFlight.delete(message);
      this.hangUps.set(client, 0);
      this.acknowledged += Array.isArray(body) ? body.length : 1;
      this.wake();
    });
  }

  /** Resolves when more may be sent, and rejects once nothing more can be. */
  room(): Promise<void> {
    return this.until(() => this.inFlight.size < MOST_IN_FLIGHT);
  }

  /** Resolves when all that was sent is acknowledged. */
  drained(): Promise<void> {
    return this.until(() => this.inFlight.size === 0);
  }

  async close(): Promise<void> {
    this.fail(new Error("The publisher is closed."));
    await Promise.all(this.clients.map((client) => client.endAsync(this.inFlight.size > 0 || !client.connected)));
  }

  private connect(endpoint: Endpoint, tell: (trouble: string) => void): void {
    const client = openConnection(endpoint, {
      refused: (error) => this.fail(error),
      trouble: (cause) => {
        if (!this.hangUps.has(client)) this.fail(new Error(cause));
        else if (client === this.clients[0]) tell(cause);
      },
    });
    this.clients.push(client);
    client.once("connect", () => {
      this.hangUps.set(client, 0);
      this.wake();
    });
    let accepted = false;
    client.on("packetreceive", (packet) => (accepted ||= packet.cmd === "connack" && packet.returnCode === 0));
    client.on("close", () => {
      if (accepted && !client.disconnecting) this.hungUp(client, endpoint);
      accepted = false;
    });
  }

  private hungUp(client: MqttClient, { url, name }: Endpoint): void {
    const oldest = [...this.inFlight].find((message) => message.client === client);
    if (!oldest) return;
    const count = this.hangUps.get(client)! + 1;
    this.hangUps.set(client, count);
    if (count < HANG_UPS) return;
    const advice =
      'A device may publish only its own readings; "wayside access add SITE NAME --role relay" makes a credential for many.';
    this.fail(
      new Error(`${url} hangs up whenever "${name ?? "the certificate"}" publishes on ${oldest.topic}. ${advice}`),
    );
  }

  private fail(error: Error): void {
    this.failure ??= error;
    this.wake();
  }

  private async until(condition: () => boolean): Promise<void> {
    while (!this.failure && !condition()) await new Promise<void>((resolve) => (this.wake = resolve));
    if (this.failure) throw this.failure;
  }
}
