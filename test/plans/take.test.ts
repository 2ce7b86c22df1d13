// Taking a task over.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { planRig, test, VERIFY, WRITE } from "./rig.ts";

async function stuck(t, options = {}) {
  const rig = planRig(t, { verify: "! grep bad one.txt", work: "echo bad > one.txt", ...options });
  rig.plan({ verify: VERIFY, rounds: 1 }, "one");
  const { text } = await rig.runPlan();
  assert.match(text, /\$ .* take p\/one/);
  return { rig, ...await folderOf(rig) };
}

async function folderOf(rig) {
  const { path } = await rig.json("take", "p/one", "--json");
  const edit = (name, text) => writeFileSync(join(path, name), text);
  return { path, edit, read: (name) => readFileSync(join(path, name), "utf8") };
}

test("approving a taken task tests and merges what is in its folder, committed there or not", async (t) => {
  const { rig, path, edit, read } = await stuck(t);
  assert.equal((await rig.run("take", "p/one")).stdout, `${path}\n`);
  assert.equal(read("one.txt"), "bad\n");
  edit("one.txt", "good\n");
  const identity = ["-c", "user.name=T", "-c", "user.email=t@example.org"];
  execFileSync("git", [...identity, "commit", "-qam", "Mine"], { cwd: path });
  edit("new.txt", "new\n");
  assert.equal((await folderOf(rig)).read("new.txt"), "new\n");
  const { commit } = (await rig.show()).byId.one.work;
  assert.match((await rig.run("approve", "p/one", "--commit", commit)).stdout, /^ERROR: .*taken over/);
  await rig.ok("approve", "p/one", "--message", "Mend it\n\nCloses #3\nSigned-off-by: T\nIab-Task: p/x");
  const { byId: { one }, unsaved_folders } = await rig.finish();
  assert.match(
    rig.git("log", "-1", "--format=%B", "iab/p"),
    /Closes #3\nSigned-off-by: T\n\nIab-Task: p\/one/,
  );
  assert.deepEqual([rig.git("show", "iab/p:one.txt"), rig.git("show", "iab/p:new.txt")], ["good", "new"]);
  assert.deepEqual([one.authors, one.reviewer, unsaved_folders], [["operator", "a"], "operator", []]);
  assert.deepEqual(rig.lines("steps"), ["work one a 1"]);
  assert.match((await rig.run("take", "p/one")).stderr, /is on the branch. To change it: .* plan revise p/);
});

test("edits that fail the tests go back to the person, and to no agent", async (t) => {
  const { rig, path, edit } = await stuck(t);
  edit("one.txt", "still bad\n");
  await rig.ok("approve", "p/one");
  const { byId: { one } } = await rig.runPlan();
  assert.match(`${one.needs.kind} ${one.needs.next}`, /^taken .* approve p\/one$/);
  assert.match(one.needs.text, /still bad/);
  assert.equal((await folderOf(rig)).path, path);
  edit("one.txt", "good\n");
  await rig.ok("approve", "p/one");
  await rig.finish();
  assert.deepEqual([rig.git("show", "iab/p:one.txt"), rig.lines("steps").length], ["good", 1]);
});

test("an answer gives the edits to an agent, whose work is reviewed, and later edits are reported and kept", async (t) => {
  const { rig, path, edit } = await stuck(t);
  edit("one.txt", "good\n");
  rig.script({ work: "cp one.txt copy.txt" });
  await rig.ok("answer", "p/one", "Copy it");
  const { byId: { one } } = await rig.finish();
  assert.deepEqual([rig.git("show", "iab/p:copy.txt"), one.reviewer], ["good", "b"]);

  edit("late.txt", "late\n");
  assert.ok((await rig.finish()).text.includes(path));
  assert.match((await rig.run("plan", "clean", "p")).stdout, /no commit has your edits in/);
  assert.ok(existsSync(join(path, "late.txt")));
  await rig.ok("plan", "clean", "p", "--force");
  assert.ok(!existsSync(path));
});

for (const keeper of ["lives", "has died"]) {
  test(`taking a task stops its agent and keeps its edits, if its keeper ${keeper}`, async (t) => {
    const rig = planRig(t, { work: 'echo half > one.txt; mark working "$PPID"; gate never' });
    rig.plan({ verify: VERIFY }, "one", "two");
    const running = rig.start("plan", "run", "p.md");
    const keeperPid = Number(await rig.marked("working"));
    assert.match((await rig.run("take", "p/two")).stderr, /comes after tasks that are not merged/);
    if (keeper === "has died") {
      running.child.kill("SIGKILL");
      process.kill(keeperPid, "SIGKILL");
    }
    const { edit, read } = await folderOf(rig);
    await running.done;
    assert.equal(read("one.txt"), "half\n");
    edit("one.txt", "whole\n");
    rig.script({ work: WRITE });
    await rig.ok("approve", "p/one");
    await rig.finish();
    assert.deepEqual([rig.git("show", "iab/p:one.txt"), rig.mergedTasks()], ["whole", ["p/one", "p/two"]]);
  });
}

test("if the folder is gone, nothing is merged without it, and taking the task brings it back", async (t) => {
  const { rig, path } = await stuck(t);
  rig.script({});
  rmSync(path, { recursive: true });
  await rig.ok("approve", "p/one");
  assert.match((await rig.runPlan()).byId.one.needs.text, /is gone/);
  assert.equal((await folderOf(rig)).read("one.txt"), "bad\n");
});

test("a plan from which one task was dropped is done, and its exit code says that not all was merged", async (t) => {
  const rig = planRig(t, { work: `[ $task = one ] && echo 'QUESTION: why?' && exit; ${WRITE}` });
  rig.plan({ verify: VERIFY }, "one", ["two", "after: none"]);
  await rig.runPlan();
  await rig.ok("cancel", "p/one");
  const { code, state, text, final } = await rig.runPlan();
  assert.deepEqual([code, state, final.verdict], [1, "done", "approve"]);
  assert.match(text, /1 of 2 tasks merged in \S+, 1 dropped/);
  assert.match(rig.prompt("review", "final"), /dropped this task, so do not ask for it: Do one/);
});
