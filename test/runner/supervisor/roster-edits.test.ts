import assert from "node:assert/strict";
import { renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { agent, eventually, QUICK, rig, test } from "../rig.ts";

const saying = (name, word, launch = {}) =>
  agent(name, `claim; publish ${word}`, { max_wakes_per_hour: 99, ...launch });

async function served(bus, agent, task_id) {
  await bus.push(agent, task_id);
  await bus.reaches(task_id, "done");
  // An edit made while a run is open would wait for `accept`.
  await eventually("no run is open", async () => (await bus.call("openRuns", {})).length === 0);
  return (await bus.call("result", { task_id })).content;
}

test("the supervisor follows edits, and keeps the last good roster or entry", async (t) => {
  const bus = await rig(t, [{ name: "kimi" }, saying("other", "one")]);
  const file = join(bus.dir, "roster.json");
  const supervisor = await bus.supervise();
  await bus.push("kimi", "waiting");
  assert.equal(await served(bus, "other", "o1"), "one");
  // Nothing happens on the bus after this edit, which replaces the file as many editors do.
  writeFileSync(`${file}.new`, JSON.stringify([saying("kimi", "first"), saying("other", "one")]));
  renameSync(`${file}.new`, file);
  await bus.reaches("waiting", "done");

  writeFileSync(file, '{"agents": [');
  await supervisor.says(/ERROR: .*roster\.json:1:\d+.*last good roster/);
  assert.equal(await served(bus, "kimi", "t1"), "first");

  bus.writeRoster([saying("kimi", "second", { timeout: "soon" }), saying("other", "two")]);
  await supervisor.says(/ERROR: .*kimi: launch\.timeout.*last good entry/);
  assert.deepEqual([await served(bus, "kimi", "t2"), await served(bus, "other", "o2")], ["first", "two"]);

  rmSync(file);
  await supervisor.says(/ERROR: roster: .*last good roster/);
  bus.writeRoster([saying("kimi", "third")]);
  await bus.push("other", "o3");
  assert.equal(await served(bus, "kimi", "t3"), "third");
  assert.equal(await bus.state("o3"), "queued");
});

test("one bad entry does not stop the others, and its repair takes effect at once", async (t) => {
  const entries = [
    { name: "bad", launch: { command: [] } },
    agent("lost", QUICK, { cwd: "gone" }),
    agent("good", QUICK),
  ];
  const bus = await rig(t, entries);
  for (const { name } of entries) await bus.push(name, name);
  const { code, stdout } = await bus.run("supervise", "--once");
  assert.equal(code, 1);
  assert.deepEqual(stdout.match(/^\w+/gm), ["ERROR", "ERROR", "OK"]);
  const supervisor = await bus.supervise();
  await supervisor.says(/lost cannot be launched/);
  bus.writeRoster(entries.map(({ name }) => agent(name, QUICK)));
  for (const { name } of entries) await bus.reaches(name, "done");
  assert.equal(supervisor.stdout().match(/lost cannot be launched/g).length, 1);
});
