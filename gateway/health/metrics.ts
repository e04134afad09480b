import { Counter, collectDefaultMetrics, Gauge, Registry } from "prom-client";
import type { Broker } from "../broker/broker.ts";
import type { ServedGateway } from "../http/route.ts";

export function createMetrics(gateway: ServedGateway, broker: Broker): Registry {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 });
  new Counter({
    name: "wayside_readings_received_total",
    help: "Readings received",
    registers: [registry],
    collect() {
      this.reset();
      this.inc(gateway.stats().received);
    },
  });
  new Gauge({
    name: "wayside_connections",
    help: "MQTT clients that are signed in",
    registers: [registry],
    collect() {
      this.set(broker.connections);
    },
  });
  return registry;
}
