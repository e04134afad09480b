import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, Server } from "node:net";
import { join } from "node:path";
import { mock } from "node:test";
import { runGateway } from "../../cli/run-gateway.ts";
import { openCredentials } from "../../gateway/access/credentials.ts";
import { Core } from "../../gateway/pipeline/core.ts";
import { freePort } from "../../scripts/services/daemon.ts";
import { cleanUp, clientsOf, later, publishing, until } from "./inputs/mqtt/rig.ts";
import { siteWith } from "./served.ts";

async function holdPort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  later(() => server.close());
  return server.address().port;
}

describe("a start that fails at the HTTP port", function () {
  this.timeout(60_000);
  afterEach(() => mock.restoreAll());
  afterEach(cleanUp);

  it("acknowledges what devices have sent since the MQTT port opened", async () => {
    const [httpPort, mqttPort] = [await holdPort(), await freePort()];
    // The HTTP port is tried only once a reading has come.
    const listen = Reflect.get(Server.prototype, "listen");
    let tryHttpPort;
    mock.method(Server.prototype, "listen", function (...args) {
      if (args[0]?.port !== httpPort) return listen.apply(this, args);
      tryHttpPort = () => listen.apply(this, args);
      return this;
    });
    const submit = mock.method(Core.prototype, "submit");
    const dir = siteWith({});
    const starting = runGateway(dir, { mqttPort, httpPort, logLevel: "silent" });
    await until(() => tryHttpPort !== undefined);

    const credentials = openCredentials(join(dir, "data"));
    later(() => credentials.close());
    const truck = await clientsOf(mqttPort, credentials).client("T1");
    truck.send(publishing("telemetry/truck/T1", JSON.stringify({ ts: Date.now(), speed: 50 }), 1));
    await until(() => submit.mock.callCount() === 1);
    tryHttpPort();

    await assert.rejects(starting, /in use by another program/);
    await until(() => truck.closed);
    assert.equal(truck.got("puback").length, 1);
  });
});
