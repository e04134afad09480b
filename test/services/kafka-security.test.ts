import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { deployJob, stopJob } from "../../cloud-bridge/flink/control.ts";
import { jobScript } from "../../cloud-bridge/flink/job.ts";
import { freePort, runToEnd } from "../../scripts/services/daemon.ts";
import { type LocalKafka, startKafka } from "../../scripts/services/kafka.ts";
import { eventually, scratch, siteOf } from "../cloud-bridge/fixtures.ts";
import { bridgeStarter, event } from "../cloud-bridge/memory-feed.ts";
import { readTopic, sharedFlink } from "./servers.ts";

const PASSWORD = `it's "hunter2"`;

describe("Kafka with TLS, a client certificate and SASL", function () {
  this.timeout(240_000);
  const start = bridgeStarter();
  const dir = scratch();
  let kafka: LocalKafka;
  let sink: any;

  before(async () => {
    const subject = ["-subj", "/CN=wayside", "-addext", "subjectAltName=IP:127.0.0.1"];
    await runToEnd(
      "openssl",
      ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key.pem", "-out", "cert.pem", ...subject],
      { cwd: dir },
    );
    writeFileSync(
      join(dir, "both.pem"),
      readFileSync(join(dir, "key.pem"), "utf8") + readFileSync(join(dir, "cert.pem"), "utf8"),
    );
    const port = await freePort();
    const login = "org.apache.kafka.common.security";
    const settings = {
      "ssl.keystore.type": "PEM",
      "ssl.keystore.location": join(dir, "both.pem"),
      "ssl.truststore.type": "PEM",
      "ssl.truststore.location": join(dir, "cert.pem"),
      "listener.name.secure.ssl.client.auth": "required",
      "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
      "listener.name.secure.plain.sasl.jaas.config": `${login}.plain.PlainLoginModule required user_ann="it's \\\\"hunter2\\\\"";`,
      "listener.name.secure.scram-sha-512.sasl.jaas.config": `${login}.scram.ScramLoginModule required;`,
    };
    kafka = await startKafka(scratch(), {
      secure: { port, protocol: "SASL_SSL", settings, scram: "SCRAM-SHA-512=[name=bob,password=bobs-secret]" },
    });
    const tls = { ca: "cert.pem", cert: "cert.pem", key: "key.pem" };
    sink = {
      type: "kafka",
      brokers: [`127.0.0.1:${port}`],
      tls,
      sasl: { mechanism: "plain", username: "ann", password: PASSWORD },
    };
  });
  after(() => kafka.daemon.stop("SIGKILL"));

  it("delivers with a PLAIN and with a SCRAM login", async () => {
    const scram = { ...sink, sasl: { mechanism: "scram-sha-512", username: "bob", password: "bobs-secret" } };
    start({ sink, scram }, { dir }).feed.add("events", [event("a")]);
    await eventually(async () => assert.equal((await readTopic(kafka.broker, "wayside.events")).length, 2), 60_000);
  });

  it("names a wrong password and an untrusted broker, and keeps the records", async () => {
    const wrong = { ...sink, sasl: { ...sink.sasl, password: "hunter3" } };
    const { feed, status, log } = start({ wrong, untrusting: { ...sink, tls: true } }, { dir });
    feed.add("events", [event("a")]);
    await eventually(() =>
      assert.match(
        `${status("wrong").error}\n${status("untrusting").error}`,
        /authentication failed.*\n.*self-signed/i,
      ),
    );
    assert.doesNotMatch(JSON.stringify([status("wrong"), log.lines]), /hunter/);
    assert.deepEqual([status("wrong").backlog, feed.aside], [1, []]);
  });

  it("lets Flink in the same way, and keeps the secrets out of the printed SQL", async () => {
    const rule = { id: "seen", type: "window", window: { size: "1h" }, aggregate: { n: { count: true } } };
    const site = siteOf({ sinks: { sink }, cloud: { ...(await sharedFlink()).addresses, job: "secure" } }, [rule]);
    assert.doesNotMatch(await jobScript(site, dir), /hunter|PRIVATE KEY/);
    await deployJob(site, dir, {}, () => {});
    try {
      const part = event("p", {
        rule: "seen",
        key: {},
        windows: [{ id: "w", start: "a", end: "b" }],
        values: { n: { n: 3 } },
      });
      start({ sink }, { dir }).feed.add("parts", [part]);
      await eventually(
        async () => assert.deepEqual((await readTopic(kafka.broker, "wayside.totals"))[0]!.record.values, { n: 3 }),
        60_000,
      );
    } finally {
      await stopJob(site, { now: true }, () => {});
    }
  });
});
