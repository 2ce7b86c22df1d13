import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { scratchProject } from "../../support/product.ts";
import { agent, QUICK, rig, test } from "../rig.ts";

test("wake's replies with exit 0", async (t) => {
  const bus = await rig(t, [
    agent("kimi", QUICK, { max_wakes_per_hour: 1 }),
    agent("broke", QUICK, { cost_per_run_usd: 1 }, { budget_cap_usd: 0 }),
  ]);
  assert.equal(await bus.ok("wake", "kimi"), "NO_SIGNAL");
  for (const id of ["t1", "t2"]) await bus.push("kimi", id);
  await bus.call("pause", {});
  assert.match(await bus.ok("wake", "kimi"), /^HELD: .*paused.*resume$/);
  await bus.call("resume", {});
  assert.match(await bus.ok("wake", "KIMI"), /^OK: [^\n]*\.log$/);
  assert.match(await bus.ok("wake", "kimi"), /^REFUSED: .*loop breaker/);
  await bus.push("broke", "b1");
  assert.match(await bus.ok("wake", "broke"), /^REFUSED: .*budget broke --reset/);
});

test("wake's errors are one line with exit 1, and those known beforehand count as no launch", async (t) => {
  const bus = await rig(t, [
    agent("fails", "exit 3"),
    agent("no-folder", QUICK, { cwd: "gone" }),
    agent("no-prompt", QUICK, { prompt: "prompts/gone.md" }),
    { name: "no-launch" },
  ]);
  const causes = {
    fails: /exit 3/,
    "no-folder": /gone does not exist/,
    "no-prompt": /looks like a file/,
    "no-launch": /no launch block/,
  };
  for (const name of Object.keys(causes)) await bus.push(name, name);
  await Promise.all(
    Object.entries({ ...causes, stranger: /no agent stranger/ }).map(async ([name, cause]) => {
      const { code, stdout } = await bus.run("wake", name);
      assert.equal(code, 1, name);
      assert.match(stdout, /^ERROR: [^\n]*\n$/);
      assert.match(stdout, cause);
    }),
  );
  assert.deepEqual((await bus.runs()).map((run) => run.agent), ["fails"]);
});

test("wake and supervise need a roster, and refuse a bad flag as a usage error", async (t) => {
  const project = scratchProject(t);
  for (const words of [["wake", "kimi"], ["supervise"]]) {
    const { code, stdout } = await project.run(...words);
    assert.equal(code, 1);
    assert.match(stdout, /^ERROR: there is no roster\.json/);
  }
  assert.equal((await project.run("supervise", "--interval", "0")).code, 2);
});

test("a dry run writes nothing, whether or not there is a bus", async (t) => {
  const bus = await rig(t, [
    agent("kimi", QUICK, {}, { budget_cap_usd: 5 }),
    agent("never", QUICK, { max_wakes_per_hour: 0 }),
    agent("unregistered", QUICK),
  ]);
  assert.equal(await bus.ok("wake", "kimi", "--dry-run"), "NO_SIGNAL");
  assert.equal(await bus.ok("supervise", "--once", "--dry-run"), "NO_SIGNAL");
  const left = await bus.supervise("--dry-run");
  process.kill(left.child.pid, "SIGTERM");
  assert.equal((await left.done).code, 0);
  const early = await bus.supervise("--dry-run");
  assert.equal(existsSync(bus.env.IAB_HOME), false);

  for (const name of ["kimi", "never"]) await bus.push(name, name);
  await early.says(/DRY_RUN: kimi/);
  process.kill(early.child.pid, "SIGTERM");
  await early.done;
  // A new cap, a refusal and a roster-only agent would each be written by a real run.
  bus.writeRoster(bus.session.roster.entries.map((entry) => ({ ...entry, budget_cap_usd: 9 })));
  const { path } = bus.session.location;
  const snapshot = () => ({
    files: readdirSync(bus.root, { recursive: true }).sort(),
    // Another process reads them: closing one of these files here would drop this process's locks on it.
    bytes: execFileSync("cksum", [path, `${path}-wal`], { encoding: "utf8" }),
  });
  const before = snapshot();
  assert.match(
    await bus.ok("wake", "kimi", "--dry-run"),
    /^DRY_RUN: kimi would be launched for 1 queued task/,
  );
  assert.match(await bus.ok("wake", "never", "--dry-run"), /^REFUSED: /);
  assert.equal(await bus.ok("wake", "unregistered", "--dry-run"), "NO_SIGNAL");
  assert.match(await bus.ok("supervise", "--once", "--dry-run"), /^DRY_RUN: kimi/m);
  const supervisor = await bus.supervise("--dry-run");
  await supervisor.says(/DRY_RUN: kimi/);
  process.kill(supervisor.child.pid, "SIGINT");
  assert.equal((await supervisor.done).stdout.match(/DRY_RUN/g).length, 1);
  assert.deepEqual(snapshot(), before);
});
