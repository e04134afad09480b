import type { Server } from "node:http";
import { createWebSocketStream, WebSocketServer } from "ws";
import { LIMITS } from "../../rules/limits.ts";
import type { Broker } from "../broker/broker.ts";
import { addressOf } from "../broker/listeners.ts";

/** MQTT over WebSocket at /mqtt. Any origin may connect: the client signs in within MQTT, and no cookie counts. */
export function serveMqtt(server: Server, broker: Broker): void {
  const sockets = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    path: "/mqtt",
    // One frame may hold several packets, and a packet just over the limit should get the refusal that names it.
    maxPayload: 2 * LIMITS.packetBytes,
    handleProtocols: (offered) => [...offered].find((name) => name.startsWith("mqtt")) ?? false,
  });
  server.on("upgrade", (request, socket, head) => {
    sockets.handleUpgrade(request, socket, head, (client) => {
      broker.handle(createWebSocketStream(client), { address: addressOf(request.socket) });
    });
  });
}
