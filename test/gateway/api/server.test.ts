import assert from "node:assert/strict";
import { once } from "node:events";
import { Ajv } from "ajv";
import mqtt from "mqtt";
import { WebSocket } from "ws";
import { LIMITS } from "../../../rules/limits.ts";
import { cleanUp, later, until } from "../inputs/mqtt/rig.ts";
import { served } from "../served.ts";

const SITE = {
  "rules/speeding.json": { id: "speeding", type: "overspeed", limit: 80, say: "Slow down" },
  "wayside.json": {
    sources: {
      legacy: { kind: "meter", topic: "meters/raw", text: { separator: ";", columns: ["device", "ts", "va"] } },
    },
  },
};
const OWN = "/api/telemetry/truck/T1";

describe("the HTTP server", () => {
  afterEach(cleanUp);

  it("takes readings whatever their content type, and tells the sender what it rejected", async () => {
    const { call, get } = await served(SITE);
    const ts = Date.now();
    const body = JSON.stringify([
      { ts, speed: 50 },
      { ts, speed: 50 },
      { ts: ts + 1, lat: 101.38, lon: 0.48 },
    ]);
    const receipt: any = await (
      await call("T1", "POST", OWN, body, { "content-type": "application/x-www-form-urlencoded" })
    ).json();
    assert.deepEqual([receipt.received, receipt.rejected], [3, 1]);
    assert.match(receipt.causes[0], /swap/);
    const { received, accepted, duplicates, rejects } = await get("/api/stats");
    assert.deepEqual([received, accepted, duplicates, rejects], [3, 1, 1, { "swapped-coordinates": 1 }]);
  });

  it("takes a source's messages, but from a device only its own readings", async () => {
    const { call, get } = await served(SITE);
    const lines = ["m1", "m2"].map((device) => `${device};${Date.now()};230`).join("\n");
    const receipt: any = await (await call("m1", "POST", "/api/topics/meters/raw", lines)).json();
    assert.deepEqual([receipt.received, receipt.rejected], [2, 1]);
    assert.deepEqual((await get("/api/stats")).rejects, { "wrong-device": 1 });
    assert.equal((await call("a/b", "POST", "/api/telemetry/truck/a%2Fb", { ts: Date.now() })).status, 200);
    assert.equal((await get("/api/stats")).accepted, 2);
  });

  it("answers a POST only once it is stored, and says to keep the message while the disk fails", async () => {
    const { call, core } = await served(SITE);
    core.faults.set("journal", "The journal cannot be written.");
    await until(() => core.congested);
    const refused = await call("T1", "POST", OWN, { ts: Date.now() });
    assert.deepEqual([refused.status, refused.headers.get("retry-after")], [503, "1"]);
    core.faults.set("journal", undefined);
    await until(() => !core.congested);
    const submit = core.submit.bind(core);
    let acknowledge;
    core.submit = (route, payload, only, stored) => submit(route, payload, only, () => (acknowledge = stored));
    let answered = false;
    const posted = call("T1", "POST", OWN, { ts: Date.now() }).finally(() => (answered = true));
    await until(() => acknowledge);
    await call(undefined, "GET", "/healthz");
    assert.ok(!answered);
    acknowledge();
    assert.equal((await posted).status, 200);
  });

  it("takes a body at the limit, refuses a byte more, and holds a credential to its rate", async () => {
    const { call } = await served({ "wayside.json": { limits: { rate: 1 } } });
    const body = (bytes) => JSON.stringify({ ts: Date.now() }).padEnd(bytes);
    const over = await call("T1", "POST", OWN, body(LIMITS.packetBytes + 1));
    assert.deepEqual(
      [over.status, ((await over.json()) as any).message],
      [413, "The body is over the limit of 1048576 bytes."],
    );
    assert.equal((await call("T1", "POST", OWN, body(LIMITS.packetBytes))).status, 200);
    assert.equal((await call("T1", "POST", OWN, body(1))).status, 429);
    assert.equal((await call("T2", "POST", "/api/telemetry/truck/T2", body(1))).status, 200);
  });

  it("lets an admin add and revoke, pages the lists, and logs who did it", async () => {
    const { call, get } = await served();
    const anna = { name: "anna", role: "viewer" };
    assert.equal((await call("admin", "POST", "/api/credentials", { ...anna, certificate: "00:11" })).status, 400);
    const { secret }: any = await (await call("admin", "POST", "/api/credentials", anna)).json();
    const asAnna = async () =>
      (await call(undefined, "GET", "/api/stats", undefined, { authorization: `bearer ${secret}` })).status;
    assert.equal(await asAnna(), 200);
    assert.equal((await call("admin", "POST", "/api/credentials", anna)).status, 400);
    const first = await get("/api/credentials?limit=1");
    const second = await get(`/api/credentials?limit=1&cursor=${first.next}`);
    assert.deepEqual([first.items[0].name, second.items[0].name, second.next], ["admin", "anna", null]);
    assert.deepEqual(Object.keys(second.items[0]), ["name", "role", "device", "position", "created"]);
    assert.equal((await call("admin", "DELETE", "/api/credentials/anna")).status, 204);
    assert.equal(await asAnna(), 401);
    assert.equal((await get("/api/refusals")).items[0].code, "wrong-secret");
    const audit = await get("/api/audit?limit=1");
    const items = [...audit.items, ...(await get(`/api/audit?cursor=${audit.next}`)).items];
    assert.deepEqual(
      items.map(({ by, action, subject }) => `${by} ${action} ${subject}`),
      ["admin revoke anna", "admin add anna", "test add admin"],
    );
  });

  it("sends security headers, and keeps private answers out of caches", async () => {
    const { headers } = await (await served()).call("viewer", "GET", "/api/stats");
    assert.match(headers.get("content-security-policy")!, /default-src 'self'.*frame-ancestors 'none'/);
    assert.deepEqual(
      ["x-content-type-options", "cache-control", "access-control-allow-origin"].map((name) => headers.get(name)),
      ["nosniff", "no-store", null],
    );
  });

  it("sends security headers with the refusal of a malformed address", async () => {
    const { status, headers } = await (await served()).call(undefined, "GET", "/api/devices/%zz");
    assert.deepEqual([status, headers.get("x-content-type-options")], [400, "nosniff"]);
  });

  it("serves nothing from outside the pages' folder", async () => {
    const { call } = await served();
    for (const path of ["..%2F..%2F..%2Fpackage.json", "..%252F..%252F..%252Fpackage.json", "%00"]) {
      assert.ok([400, 403, 404].includes((await call(undefined, "GET", `/assets/${path}`)).status), path);
    }
  });

  it("describes its routes with their roles, and its stats truly", async () => {
    const { get } = await served(SITE);
    const { paths } = await get("/api/openapi.json");
    assert.deepEqual(paths["/api/telemetry/{kind}/{device}"].post["x-roles"], ["device", "relay"]);
    assert.deepEqual(paths["/healthz"].get.security, []);
    const { schema } = paths["/api/stats"].get.responses[200].content["application/json"];
    const required = Object.keys(schema.properties);
    assert.ok(new Ajv({ strict: false }).validate({ ...schema, required }, await get("/api/stats")));
  });

  it("does not wait for the end of a large WebSocket frame from a stranger", async () => {
    const { http, inputs } = await served();
    const stranger = new WebSocket(`${http.url.replace("http", "ws")}/mqtt`, "mqtt").on("error", () => {});
    await once(stranger, "open");
    stranger.send(Buffer.alloc(100_000), { fin: false });
    await until(() => stranger.readyState === WebSocket.CLOSED);
    assert.match(inputs.refusals.list()[0].cause, /65536 bytes before it has signed in/);
  });

  it("speaks MQTT over WebSocket, and counts the alert in its metrics", async () => {
    const { http, secretOf, call, get, credentials } = await served(SITE);
    const url = `${http.url.replace("http", "ws")}/mqtt`;
    await assert.rejects(mqtt.connectAsync(url, { reconnectPeriod: 0 }), /Not authorized/);
    const cab = await mqtt.connectAsync(url, { username: "T1", password: secretOf("T1"), reconnectPeriod: 0 });
    later(() => cab.end(true));
    const heard: string[] = [];
    cab.on("message", (_topic, payload) => heard.push(JSON.parse(payload.toString()).text));
    await cab.subscribeAsync("cab/T1/say", { qos: 1 });
    const history = Array.from({ length: 600 }, (_, n) => ({
      ts: Date.now() - 600_000 + n * 1000,
      speed: n < 599 ? 50 : 95,
    }));
    await cab.publishAsync("telemetry/truck/T1", JSON.stringify(history), { qos: 1 });
    await cab.publishAsync("telemetry/truck/T1", "{", { qos: 1 });
    await until(() => heard.includes("Slow down"));
    const metrics = await (await call("viewer", "GET", "/metrics")).text();
    for (const line of [
      /^# TYPE wayside_readings_accepted_total counter\nwayside_readings_accepted_total 600$/m,
      /^wayside_readings_rejected_total\{code="unreadable"\} 1$/m,
      /^wayside_refusals_total\{code="anonymous"\} 1$/m,
      /^wayside_alert_latency_seconds\{quantile="0.99"\} \d.*\n.*\nwayside_alert_latency_seconds_count 1$/m,
      /^wayside_rule_seconds_total\{rule="speeding"\} (?!0$)/m,
      /^wayside_rule_errors_total\{rule="speeding"\} 0$/m,
      /^wayside_rule_lag_seconds\{rule="speeding"\} 0$/m,
      /^wayside_connections 1$/m,
      /^wayside_disk_free_bytes [1-9]/m,
      /^nodejs_eventloop_lag_p99_seconds /m,
      /^# TYPE nodejs_gc_duration_seconds /m,
    ]) {
      assert.match(metrics, line);
    }
    assert.equal(typeof (await get("/api/stats")).alertLatencyMs.p95, "number");
    credentials.revoke(["T1"], "test");
    await until(() => !cab.connected);
  });
});
