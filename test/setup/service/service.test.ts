import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { appendToLog } from "../../../lib/setup/service/running.ts";
import { systemd } from "../../../lib/setup/service/systemd.ts";
import { freePort, needsPostgres, scratchDatabase } from "../../support/postgres.ts";
import { startProcess } from "../../support/product.ts";
import { eventually, test } from "../../support/scratch.ts";
import { AWKWARD, fact, needing, parsedByPython, serviceProject } from "./rig.ts";

const install = (project, platform, ...more) =>
  project.ok("service", "install", "--platform", platform, ...more);
const plistOf = (reply) => parsedByPython(fact(reply, "file"), "plistlib.loads(data)");

function assertSupervises(argv, project, reply, started = "iab") {
  const script = join(project.env.IAB_HOME, "bin", started);
  assert.ok(existsSync(script));
  // systemd starts a program with an awkward path through sh.
  assert.equal(argv[0] === "/bin/sh" ? argv[4] : argv[0], fact(reply, "runtime"));
  assert.deepEqual(argv.slice(-8), [
    ...[script, "service", "run", dirname(fact(reply, "settings"))],
    ...["--", "supervise", "--roster", project.roster],
  ]);
}

/** As a manager would: from another folder, with none of the installer's variables and a misleading one. */
function startAsManager(t, project, reply) {
  const env = { HOME: project.home, IAB_HUB: "https://127.0.0.1:1", IAB_RUN: "stale" };
  return startProcess(t, plistOf(reply).ProgramArguments, { cwd: "/", env });
}

/** What systemd itself makes of ExecStart. Its dump quotes words as sh does, and leaves `$$` for the start. */
function verifiedCommand(t, unit) {
  const folder = t.folder();
  const file = join(folder, "probe.service");
  writeFileSync(file, unit);
  const verify = (level) =>
    spawnSync("systemd-analyze", ["verify", "--user", "--man=no", file], {
      encoding: "utf8",
      env: { PATH: process.env.PATH, HOME: folder, XDG_RUNTIME_DIR: folder, SYSTEMD_LOG_LEVEL: level },
    });
  const { status, stderr } = verify("warning");
  assert.equal(status, 0, stderr);
  assert.doesNotMatch(stderr, /probe\.service/);
  const dump = verify("debug").stdout;
  for (const setting of [/KillMode: process/, /Restart: always/]) assert.match(dump, setting);
  const words = spawnSync("sh", ["-c", `printf '%s\\n' ${/Command Line: (.*)/.exec(dump)[1]}`]).stdout;
  return String(words).trimEnd().split("\n").map((word) => word.replaceAll("$$", "$"));
}

test("systemd accepts the unit, and reads awkward paths back", needing("systemd-analyze"), async (t) => {
  const project = serviceProject(t);
  const reply = await install(project, "linux");
  assertSupervises(verifiedCommand(t, readFileSync(fact(reply, "file"))), project, reply);

  const runtime = join(t.folder(), AWKWARD);
  symlinkSync("/bin/echo", runtime);
  const [shell, ...args] = verifiedCommand(
    t,
    systemd.definition({ description: "x", argv: [runtime, "a b"] }),
  );
  assert.equal(String(spawnSync(shell, args).stdout), "a b\n");
});

test(
  "the task is UTF-16 XML that runs for ever, unelevated, with the right command",
  needing("python3"),
  async (t) => {
    const project = serviceProject(t);
    const reply = await install(project, "windows");
    assert.deepEqual([...readFileSync(fact(reply, "file")).subarray(0, 4)], [0xff, 0xfe, 0x3c, 0]);
    const task = parsedByPython(
      fact(reply, "file"),
      '{e.tag.split("}")[1]: e.text for e in xml.fromstring(data).iter()}',
    );
    const expected = {
      UserId: "a&b",
      RunLevel: "LeastPrivilege",
      ExecutionTimeLimit: "PT0S",
      MultipleInstancesPolicy: "IgnoreNew",
      DisallowStartIfOnBatteries: "false",
      StopIfGoingOnBatteries: "false",
      Interval: "PT1M",
    };
    for (const [key, value] of Object.entries(expected)) assert.equal(task[key], value, key);
    const [flag, ...argv] = task.Arguments.match(/"(?:\\.|[^"\\])*"|\S+/g).map((word) =>
      word.replace(/^"|"$/g, "").replaceAll('\\"', '"')
    );
    assert.equal(flag, "--headless");
    assertSupervises(argv, project, reply, "iab.mjs");
  },
);

test("the task names a local account by its computer, and can do without conhost", async (t) => {
  const project = serviceProject(t, "shop two");
  const task = (env) => install(project, "windows", "--print", { env: { COMPUTERNAME: "PC", ...env } });
  assert.match(await task({ USERDOMAIN: "WORKGROUP" }), /<UserId>PC\\a&amp;b</);
  assert.match(await task({ USERDOMAIN: "CORP" }), /<UserId>CORP\\a&amp;b</);
  const visible = await task({ IAB_SERVICE_WINDOW: "1" });
  assert.ok(visible.includes(`<Command>${process.execPath}</Command>`));
  assert.doesNotMatch(visible, /conhost|headless/);
  assert.match(
    (await project.run("service", "install", "--platform", "windows")).stderr,
    /IAB_SERVICE_WINDOW=1/,
  );
});

test("a project in a folder that macOS protects gets a warning", async (t) => {
  const project = serviceProject(t, "home/Documents");
  const warnings = async (platform, env) =>
    (await project.run("service", "install", "--print", "--platform", platform, { env })).stderr;
  assert.match(await warnings("macos"), /may deny .*Documents/);
  assert.doesNotMatch(await warnings("linux") + await warnings("macos", { HOME: project.dir }), /may deny/);
});

test(
  "the plist's command does a task with the pinned bus and PATH, and ends on removal",
  needing("python3"),
  async (t) => {
    const project = serviceProject(t);
    project.env.IAB_DB = join(project.root, "chosen", "bus.db");
    const reply = await install(project, "macos");
    const plist = plistOf(reply);
    assertSupervises(plist.ProgramArguments, project, reply);
    assert.deepEqual(
      [plist.Label, plist.RunAtLoad, plist.KeepAlive, plist.ProcessType, plist.StandardErrorPath],
      [basename(fact(reply, "file"), ".plist"), true, true, "Interactive", fact(reply, "log")],
    );
    const status = () => project.run("service", "status", "--platform", "macos");
    assert.match((await status()).stdout, /^STOPPED/);

    const service = startAsManager(t, project, reply);
    await project.ok("push", "echo", "t1", "hello");
    await eventually("a logged run", () => /OK: echo.* ended/.test(readFileSync(fact(reply, "log"), "utf8")));
    assert.equal(await project.ok("result", "t1", "--raw"), "hello");
    const running = await status();
    assert.equal(running.code, 0);
    assert.match(running.stdout, new RegExp(`^OK: .* runs as pid ${service.child.pid}\\.$`, "m"));
    assert.equal(statSync(fact(reply, "log")).mode & 0o777, 0o600);

    await project.ok("service", "uninstall", "--platform", "macos");
    assert.deepEqual(await service.done, { code: 0, signal: null, stdout: "", stderr: "" });
  },
);

const CALLS = {
  linux: [
    /daemon-reload\n.* enable iab-.*\n.* restart iab-/,
    /disable --now iab-.*\n.*daemon-reload/,
    "restart",
  ],
  macos: [
    /bootout gui.*\n.* enable gui.*\n.* bootstrap gui\/\d+ .*plist/,
    /print .*\n.*bootout gui.*\n$/,
    "enable",
  ],
  windows: [
    /\/Create \/TN iab-.* \/XML .*task.xml \/F\n.*\/Run/,
    /\/End .*\n.*\/Delete \/TN iab-\S+ \/F/,
    "/Run",
  ],
};

for (const [platform, [starting, stopping, refusable]] of Object.entries(CALLS)) {
  test(`${platform}: a refused install changes nothing, and uninstall needs no roster`, async (t) => {
    const project = serviceProject(t);
    const service = (...words) => project.run("service", ...words, "--platform", platform);
    const printed = await service("install", "--print");
    assert.deepEqual([printed.code, project.calls(), existsSync(project.env.IAB_HOME)], [0, "", false]);

    project.refuse(refusable);
    assert.match((await service("install")).stdout, /^ERROR: .* failed: refused by the manager/);
    assert.match((await service("status")).stdout, /^NOT_INSTALLED/);

    project.refuse("nothing");
    const reply = await install(project, platform);
    assert.match(project.calls(), starting);
    const files = [fact(reply, "file"), fact(reply, "settings")];
    const written = readFileSync(files[0], platform === "windows" ? "utf16le" : "utf8");
    assert.equal(written.replace(/\ufeff|\r/g, ""), printed.stdout);

    const before = files.map((file) => readFileSync(file));
    project.refuse(refusable);
    assert.equal((await service("install", "--host", "other")).code, 1);
    assert.deepEqual(files.map((file) => readFileSync(file)), before);

    project.refuse("nothing");
    writeFileSync(join(project.bin, "known"), "yes");
    rmSync(project.roster);
    assert.match((await service("uninstall")).stdout, /^OK: removed/);
    assert.match(project.calls(), stopping);
    assert.deepEqual(files.filter(existsSync), []);
  });
}

test("two projects with one folder name get two services", async (t) => {
  const project = serviceProject(t, "app");
  const other = join(project.root, "elsewhere", "app", "roster.json");
  mkdirSync(dirname(other), { recursive: true });
  writeFileSync(other, readFileSync(project.roster));
  const [first, second] = [
    await install(project, "linux"),
    await install(project, "linux", "--roster", other),
  ];
  assert.notEqual(fact(first, "bus"), fact(second, "bus"));
  await project.ok("service", "uninstall", "--platform", "linux");
  assert.deepEqual([first, second].map((reply) => existsSync(fact(reply, "file"))), [false, true]);
});

test("secrets reach only the private settings", async (t) => {
  const project = serviceProject(t);
  const url = "postgres://me:hunter2@127.0.0.1:1/bus";
  Object.assign(project.env, { API_KEY: "hunter2-key", PGPASSWORD: "hunter2-pg", OTHER: "hunter2-other" });
  let shown = "";
  for (const platform of Object.keys(CALLS)) {
    const printed = await project.run("service", "install", "--print", "--platform", platform, "--db", url);
    assert.match(printed.stderr, /postgres:\/\/me@127/);
    shown += printed.stdout + printed.stderr;
  }
  shown += (await project.run("service", "install", "--print", "--env", "API_KEY=hunter2")).stderr;
  const reply = await install(project, "linux", "--env", "API_KEY");
  assert.doesNotMatch(shown + reply + project.calls() + readFileSync(fact(reply, "file")), /hunter2/);
  const { env } = JSON.parse(readFileSync(fact(reply, "settings"), "utf8"));
  assert.deepEqual(Object.values(env).filter((value) => /hunter2/.test(value)), ["hunter2-key"]);
  assert.equal(statSync(fact(reply, "settings")).mode & 0o777, 0o600);
});

test("--hub keeps the data folder's hub running", needing("python3"), async (t) => {
  const project = serviceProject(t);
  const address = `127.0.0.1:${await freePort()}`;
  assert.match((await project.run("service", "install", "--hub")).stdout, /^ERROR: no hub is set up/);
  await project.ok("hub", "init", "--name", address);
  assert.equal((await project.run("service", "install", "--hub", "--listen", "no such")).code, 2);
  const reply = await install(project, "macos", "--hub", "--listen", address);
  const hub = startAsManager(t, project, reply);
  await eventually("serving", () => readFileSync(fact(reply, "log"), "utf8").includes(` on ${address}`));
  assert.equal((await project.json("machines")).length, 1);
  await project.ok("service", "uninstall", "--hub", "--platform", "macos");
  assert.equal((await hub.done).code, 0);
});

test("a supervisor and a hub on PostgreSQL never show its password", needsPostgres, async (t) => {
  const project = serviceProject(t);
  const url = new URL(await scratchDatabase(t));
  url.password ||= "hunter2";
  const supervisor = await install(project, "macos", "--db", url.href);
  await project.ok("hub", "init", "--name", `127.0.0.1:${await freePort()}`, "--db", url.href);
  const hub = await install(project, "macos", "--hub");
  for (const reply of [supervisor, hub]) {
    startAsManager(t, project, reply);
    const read = (label) => readFileSync(fact(reply, label), "utf8");
    await eventually("its start", () => /(serving|on the bus) postgres:/.test(read("log")));
    assert.equal((reply + read("file") + read("log") + project.calls()).includes(url.password), false);
  }
});

test("uninstall does not report success when systemd does not answer", async (t) => {
  const project = serviceProject(t);
  await install(project, "linux");
  project.refuse("--user");
  assert.match(
    (await project.run("service", "uninstall", "--platform", "linux")).stdout,
    /^ERROR: .*refused/,
  );
  project.refuse("nothing");
  assert.match(await project.ok("service", "uninstall", "--platform", "linux"), /^OK: removed/);
});

test("what could not work is refused before anything is written", async (t) => {
  const project = serviceProject(t, "%USERNAME%");
  const refused = async (pattern, ...words) => {
    const { code, stdout, stderr } = await project.run("service", "install", ...words);
    assert.notEqual(code, 0);
    assert.match(stdout + stderr, pattern);
  };
  await refused(/would replace %USERNAME%/, "--platform", "windows");
  await refused(/control character/, "--host", "a\nExecStartPre=/bin/false");
  await refused(/UNSET, which is not set/, "--env", "UNSET");
  await refused(/goes with --hub/, "--listen", "7447");
  await refused(/was not found on PATH/, { env: { PATH: project.home } });
  await refused(/there is none/, { env: { IAB_ROSTER: "" } });
  writeFileSync(project.roster, "{");
  await refused(/roster\.json:1/);
  assert.deepEqual([project.calls(), existsSync(project.env.IAB_HOME)], ["", false]);
});

test("a full log makes way for a new one", (t) => {
  const log = join(t.folder(), "logs", "service.log");
  for (const text of ["x".repeat(5 * 1024 * 1024), "one\n", "two\n"]) appendToLog(log, text);
  assert.deepEqual([readFileSync(log, "utf8"), statSync(`${log}.1`).size], ["one\ntwo\n", 5 * 1024 * 1024]);
});
