// A project in which the release and the present build are both used.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { endTree } from "../../lib/runner/process/process-tree.ts";
import { MIGRATIONS } from "../../lib/store/schema.ts";
import { agent, GATED, QUICK } from "../runner/rig.ts";
import { needsPostgres, query, scratchDatabase } from "../support/postgres.ts";
import { BUILT, scratchProject, startProcess } from "../support/product.ts";
import { needsRelease, releasedScript, releaseIn } from "../support/release.ts";
import { eventually, test as anyTest } from "../support/scratch.ts";

export const NEWEST = MIGRATIONS.length;
export const AGENTS = [agent("kimi", GATED), agent("quick", QUICK), { name: "claude" }];

export function test(name, body, skip = false) {
  const onWindows = process.platform === "win32" && "its agents are sh scripts";
  return anyTest(name, { skip: needsRelease.skip || onWindows || skip }, body);
}

/** Declares a test for each engine. Its body gets the result of `upgradeRig`. */
export function onBothEngines(name, format, body) {
  test(`${name} [sqlite]`, async (t) => await body(await upgradeRig(t, { format }), t));
  const onPostgres = async (t) =>
    await body(await upgradeRig(t, { format, env: { IAB_DB: await scratchDatabase(t) } }), t);
  test(`${name} [postgres]`, onPostgres, needsPostgres.skip);
}

/** The project's own calls use the present build, and those of `old` the last iab for `format`. */
export async function upgradeRig(t, { format = 2, env = {} } = {}) {
  const project = scratchProject(t, { agents: AGENTS, env });
  project.env.RIG = project.root;
  t.defer(() => endTree({ marker: `RIG=${project.root}` }, 0));
  const old = releaseIn(project, format);
  const { bus } = await old.json("whoami");
  const bin = join(project.env.IAB_HOME, "bin");
  const isPostgres = bus.startsWith("postgres");
  const copyIs = (script) => readFileSync(join(bin, "iab.mjs")).equals(readFileSync(script));
  return {
    ...project,
    old,
    bus,
    bin,
    isPostgres,
    format: async () =>
      isPostgres ? Number((await query("SELECT format FROM iab.iab_format", bus))[0].format) : formatOf(bus),
    backups: () =>
      readdirSync(dirname(bus)).filter((name) => name.endsWith(".bak")).map((name) =>
        join(dirname(bus), name)
      ),
    assertCopyIsOld: () => assert.ok(copyIs(releasedScript(format)), "the shim's copy is the release"),
    assertCopyIsNew: () => assert.ok(copyIs(BUILT), "the shim's copy is the present build"),
    /** Runs a command through the shim, as a client's registration does. */
    shim: (...words) =>
      startProcess(t, [join(bin, "iab"), ...words], { cwd: project.dir, env: project.env }).done,
    finishRun: () => writeFileSync(join(project.root, "go"), ""),
    /** Has the release launch kimi, and returns when kimi holds the task `held`. */
    async beginOldRun() {
      await old.ok("push", "kimi", "held", "x");
      const wake = old.start("wake", "kimi");
      await eventually("kimi works", () => existsSync(join(project.root, "working")));
      return { wake, run: (await old.json("runs", "kimi")).at(-1) };
    },
  };
}

export function formatOf(path) {
  const database = new DatabaseSync(path);
  try {
    database.exec("PRAGMA busy_timeout = 60000");
    return database.prepare("PRAGMA user_version").get().user_version;
  } finally {
    database.close();
  }
}

export function says(process, pattern) {
  return eventually(`it says ${pattern}`, () => pattern.test(process.stdout() + process.stderr()));
}
