import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { run } from "../cli/process.ts";
import { cleanUp, later, tempDir, until } from "../gateway/inputs/mqtt/rig.ts";
import { awaitReady } from "../gateway/served.ts";

const NOT_SOURCE = new Set([".git", ".cache", "node_modules", "dist"]);
const TRACK = `time,lat,lon,speed\n${[70, 120, 120, 120, 60].map((speed, n) => `2026-03-02T08:00:${n}0Z,52.${100 + 2 * n},5.2,${speed}`).join("\n")}\n`;
const PROGRAM = `import { compileSite, type EventRecord, replay } from "wayside";
const site = compileSite(new Map([["rules/a.json", '{"id": "fast", "type": "overspeed", "limit": 80}']]));
const reading = { kind: "truck", device: "T1", ts: Date.UTC(2026, 2, 2), flags: 0, fields: { speed: 95 } };
const events: EventRecord[] = (await replay(site, [reading])).events;
// @ts-expect-error The types are real: a rule's id is text.
const wrong: number = events[0].rule;
console.log(wrong);
`;

async function succeed(cwd: string, program: string, ...args: string[]) {
  const { status, stdout, stderr } = await run(program, args, { cwd });
  assert.equal(status, 0, `${program} ${args.join(" ")}\n${stdout}\n${stderr}`);
  return stdout;
}

/** A copy of the sources, so that building leaves this checkout alone. */
function copyOfSources() {
  const dir = tempDir();
  cpSync(".", dir, { recursive: true, filter: (path) => !NOT_SOURCE.has(basename(path)) });
  return dir;
}

const PACKAGES = {
  async "npm pack"() {
    const dir = copyOfSources();
    symlinkSync(resolve("node_modules"), join(dir, "node_modules"));
    await succeed(dir, "npm", "pack");
    return join(dir, readdirSync(dir).find((name) => name.endsWith(".tgz"))!);
  },
  async "a git URL"() {
    const dir = copyOfSources();
    await succeed(dir, "git", "init");
    await succeed(dir, "git", "add", ".");
    await succeed(dir, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Copy");
    return `git+file://${dir}`;
  },
};

describe("built in a checkout", () => {
  after(cleanUp);

  it("is a command that a link can run without another install", async () => {
    const dir = copyOfSources();
    symlinkSync(resolve("node_modules"), join(dir, "node_modules"));
    await succeed(dir, resolve("node_modules/.bin/rolldown"), "-c");
    const { version } = JSON.parse(readFileSync("package.json", "utf8"));
    assert.equal(await succeed(dir, join(dir, "dist/cli/main.js"), "--version"), `${version}\n`);
  });
});

for (const [origin, makePackage] of Object.entries(PACKAGES)) {
  describe(`installed from ${origin}`, function () {
    this.timeout(900_000);
    let home;
    let bin;

    before(async () => {
      home = tempDir();
      writeFileSync(join(home, "package.json"), '{"type": "module"}');
      await succeed(home, "npm", "install", "--no-audit", "--no-fund", "--prefer-offline", await makePackage());
      bin = join(home, "node_modules/.bin/wayside");
      await succeed(home, bin, "init", "site");
    });
    after(cleanUp);

    it("runs the demo until it raises an alarm, and stops cleanly", async () => {
      const demo = spawn(bin, ["demo"], { cwd: home, stdio: ["ignore", "pipe", "inherit"] });
      later(() => demo.kill("SIGKILL"));
      let printed = "";
      demo.stdout.on("data", (text) => (printed += text));
      await until(() => /speeding/.test(printed) || demo.exitCode !== null);
      assert.match(printed, /speeding/);
      demo.kill("SIGTERM");
      assert.deepEqual(await once(demo, "close"), [0, null]);
    });

    it("serves: takes a reading, and has its pages", async () => {
      const [, secret] = (await succeed(home, bin, "access", "add", "site", "T1", "--cert")).trim().split(" ");
      const { httpUrl } = await awaitReady(
        spawn(bin, ["serve", "site", "--mqtt-port", "0", "--http-port", "0"], { cwd: home }),
      );
      const request = { method: "POST", headers: { authorization: `Bearer ${secret}` }, body: `{"ts": ${Date.now()}}` };
      assert.deepEqual(await (await fetch(`${httpUrl}/api/telemetry/truck/T1`, request)).json(), {
        received: 1,
        accepted: 1,
        duplicates: 0,
        rejected: 0,
        causes: [],
      });
      const [script] = /\/assets\/[^"]+\.js/.exec(await (await fetch(`${httpUrl}/cab`)).text())!;
      assert.equal((await fetch(httpUrl + script)).status, 200);
      assert.ok(existsSync(join(home, "node_modules/wayside/deploy/wayside.service")));
    });

    it("has a program for each thread and child process, and files that each load by themselves", async () => {
      const folder = join(home, "node_modules/wayside/dist/cli");
      const programs = readdirSync("gateway", { recursive: true, encoding: "utf8" })
        .filter((path) => /-(thread|process)\.ts$/.test(path))
        .filter((path) => /\bparentPort\b|\bprocess\.(argv|send)\b/.test(readFileSync(join("gateway", path), "utf8")))
        .map((path) => `${basename(path, ".ts")}.js`);
      assert.ok(programs.includes("bulk-thread.js") && programs.includes("backup-process.js"));
      const files = readdirSync(folder);
      assert.deepEqual(
        programs.filter((name) => !files.includes(name)),
        [],
      );
      for (const name of files.filter((each) => each !== "main.js" && !programs.includes(each)))
        await succeed(home, process.execPath, join(folder, name));
    });

    it("replays a file", async () => {
      writeFileSync(join(home, "T1.csv"), TRACK);
      const { rule, device, data } = JSON.parse(await succeed(home, bin, "replay", "site", "T1.csv"));
      assert.deepEqual([rule, device, data.maxSpeed], ["speeding", "T1", 120]);
    });

    it("is a typed library", async () => {
      writeFileSync(join(home, "program.ts"), PROGRAM);
      const types = ["--types", "node", "--typeRoots", resolve("node_modules/@types")];
      await succeed(home, resolve("node_modules/.bin/tsc"), "--strict", "--module", "nodenext", ...types, "program.ts");
      assert.equal(await succeed(home, process.execPath, "program.js"), "fast\n");
    });
  });
}
