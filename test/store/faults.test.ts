import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { shellWord } from "../../lib/base/shell.ts";
import { Doorbell } from "../../lib/store/doorbell.ts";
import { openSqlite } from "../../lib/store/sqlite.ts";
import { openDatabase } from "../../lib/store/sqlite-driver.ts";
import { BUILT, onRuntime, scratchProject, startProcess } from "../support/product.ts";
import { eventually, test } from "../support/scratch.ts";
import { withLaterFormat } from "../support/migrations.ts";

const agents = [{ name: "kimi" }];

function projectWithBus(t) {
  const project = scratchProject(t, { agents });
  mkdirSync(join(project.root, "disk"));
  return { ...project, path: project.env.IAB_DB = join(project.root, "disk", "bus.db") };
}

function edit(path, sql) {
  const database = openDatabase(path);
  database.exec(sql);
  database.close();
}

async function assertRefusedUntouched({ run, path }, message) {
  const before = readFileSync(path);
  const { code, stdout, stderr } = await run("push", "kimi", "new", "x");
  assert.deepEqual([code, stderr, stdout.trim().split("\n").length], [1, "", 1]);
  assert.match(stdout, message);
  assert.ok(readFileSync(path).equals(before));
  assert.deepEqual(readdirSync(dirname(path)).filter((name) => !name.endsWith("-bell")), ["bus.db"]);
}

test("a foreign database, or any other file, is refused and left untouched", async (t) => {
  const project = projectWithBus(t);
  edit(project.path, "CREATE TABLE tasks (title TEXT); INSERT INTO tasks VALUES ('mine')");
  await assertRefusedUntouched(project, /^ERROR: .*not an iab bus/);
  for (const content of ["x", "notes\n".repeat(1000)]) {
    writeFileSync(project.path, content);
    await assertRefusedUntouched(project, /^ERROR: .*not an iab bus/);
  }
});

test("a newer format and a damaged file are refused and left untouched", async (t) => {
  const project = projectWithBus(t);
  await project.ok("push", "kimi", "t", "x");
  const sound = readFileSync(project.path);
  edit(project.path, "PRAGMA user_version = 999");
  await assertRefusedUntouched(project, /^ERROR: .*format 999.*Upgrade iab/);
  for (const damaged of [sound.subarray(0, 20_000), Buffer.from(sound).fill(7, 4096)]) {
    writeFileSync(project.path, damaged);
    await assertRefusedUntouched(project, /^ERROR: .*damaged.*backup/);
  }
});

// Mounts in a namespace of the test's own: permissions alone would not stop root.
const NAMESPACE = ["unshare", "--user", "--map-root-user", "--mount"];
const canMount = spawnSync(NAMESPACE[0], [...NAMESPACE.slice(1), "true"]).status === 0;
const mounting = { skip: !canMount && !process.env.CI && "needs unshare" };

async function inNamespace(t, { root, env }, script) {
  const whole = `iab() { ${onRuntime(BUILT).map(shellWord).join(" ")} "$@"; echo "exit $?"; }\n${script}`;
  const { stdout, stderr } = await startProcess(t, [...NAMESPACE, "sh", "-c", whole], { cwd: root, env })
    .done;
  assert.equal(stderr, "");
  return stdout.trim().split("\n");
}

test("a full disk is one clear error, and loses nothing", mounting, async (t) => {
  const lines = await inNamespace(
    t,
    projectWithBus(t),
    `
    mount -t tmpfs -o size=2m none disk
    iab register kimi >/dev/null; iab push kimi kept precious >/dev/null
    yes | head -c 4000000 | iab push kimi big
    cat /dev/zero >disk/filler 2>/dev/null
    iab push kimi small x
    rm disk/filler
    iab signals kimi`,
  );
  for (const at of [0, 2]) {
    assert.match(lines[at], /^ERROR: .*full.*Nothing was changed/);
    assert.equal(lines[at + 1], "exit 1");
  }
  assert.deepEqual(JSON.parse(lines[4]).tasks, ["kept"]);
});

test("a read-only folder is one clear error, and loses nothing", mounting, async (t) => {
  const project = projectWithBus(t);
  await project.ok("push", "kimi", "kept", "precious");
  const lines = await inNamespace(
    t,
    project,
    `
    mount --bind disk disk && mount -o remount,bind,ro disk
    iab claim kimi
    iab register kimi --db disk/new/bus.db`,
  );
  assert.deepEqual(lines.map((line) => /^ERROR: .*read-only.*sandbox/.test(line) || line), [
    true,
    "exit 1",
    true,
    "exit 1",
  ]);
  assert.equal((await project.json("claim", "kimi")).attempts, 1);
});

test("folders are 0700 and files 0600", { skip: process.platform === "win32" }, async (t) => {
  const project = scratchProject(t, { agents });
  await project.ok("push", "kimi", "t", "x");
  const store = await openSqlite((await project.json("whoami")).bus);
  t.defer(() => store.close());
  const paths = ["", ...readdirSync(project.env.IAB_HOME, { recursive: true })];
  assert.ok(paths.some((path) => path.endsWith("-wal")));
  for (const path of paths) {
    const found = statSync(join(project.env.IAB_HOME, path));
    assert.equal(found.mode & 0o777, found.isDirectory() ? 0o700 : 0o600, path);
  }
});

test("a later migration runs once, and one that fails changes nothing", async (t) => {
  const project = projectWithBus(t);
  await project.ok("push", "kimi", "t", "x");
  const step = "ALTER TABLE tasks ADD COLUMN colour TEXT";
  await assert.rejects(
    openSqlite(project.path, { migrations: withLaterFormat(step, "NOT SQL") }),
    /syntax/,
  );
  assert.equal((await project.json("show", "t")).payload, "x");
  const stores = await Promise.all(
    [1, 2].map(() => openSqlite(project.path, { migrations: withLaterFormat(step) })),
  );
  t.defer(() => Promise.all(stores.map((store) => store.close())));
  assert.deepEqual({ ...await stores[1].read((tx) => tx.get("SELECT id, colour FROM tasks")) }, {
    id: "t",
    colour: null,
  });
});

test("a process that has the bus open stops using it when a newer iab upgrades it", async (t) => {
  const project = projectWithBus(t);
  await project.ok("push", "kimi", "t", "x");
  const older = await openSqlite(project.path);
  const newer = await openSqlite(project.path, {
    migrations: withLaterFormat("CREATE TABLE later (id {ID})"),
  });
  t.defer(() => Promise.all([older.close(), newer.close()]));
  for (const mode of ["read", "write"]) {
    await assert.rejects(older[mode]((tx) => tx.run("DELETE FROM tasks")), /Upgrade iab, and restart/);
  }
  assert.equal((await newer.read((tx) => tx.all("SELECT id FROM tasks"))).length, 1);
});

test("a writer finds the doorbell again after its file was removed", async (t) => {
  const path = join(t.folder(), "bus.db");
  const [writer, listener] = [new Doorbell(path), new Doorbell(path)];
  writer.ring();
  rmSync(writer.path);
  let rings = 0;
  t.defer(listener.listen(() => rings++));
  await eventually("a ring is heard", () => (writer.ring(), rings > 0));
});
