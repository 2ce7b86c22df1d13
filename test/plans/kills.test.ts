// Whatever is killed and when, the same command finishes the plan, with each task merged once and no edit lost.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isAlive } from "../runner/rig.ts";
import { APPROVE, eventually, planRig, test, VERIFY } from "./rig.ts";

/** Stops for good the first time that it gets to the place in `$RIG/place`, and notes its pid. */
const TRAP = `trap_at() { if [ "$1" = "$(cat "$RIG/place")" ] && mkdir "$RIG/once-$IAB_PLAN" 2>/dev/null; then
  eval "$2"; echo $$ >> "$RIG/trapped"; exec sleep 600; fi; }`;

/** Has each git that iab starts run `script` first. `die NAME` kills it, the first time. */
function wrapGit(rig, script) {
  const git = execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim();
  const die = 'die() { if mkdir "$RIG/died-$1" 2>/dev/null; then kill -s KILL $$; fi; }';
  mkdirSync(rig.path("bin"));
  writeFileSync(rig.path("bin/git"), `#!/bin/sh\ngit=${git}\n${die}\n${script}\nexec "$git" "$@"`, {
    mode: 0o755,
  });
  rig.env.PATH = `${rig.path("bin")}:${rig.env.PATH}`;
}

function killRig(t) {
  const rig = planRig(t, {
    work: `${TRAP}\necho "$IAB_RUN" >> edits.txt; mark edits-$IAB_PLAN "$IAB_RUN"; trap_at work`,
    review: `${TRAP}\ntrap_at review; ${APPROVE}`,
    verify: `${TRAP}\n[ -z "$task" ] || trap_at verify`,
  });
  wrapGit(
    rig,
    `${TRAP.replaceAll("$IAB_PLAN", '$(cat "$RIG/plan")')}
    case "$*" in
      *read-tree*agent-*|*agent-*read-tree*) trap_at checkout 'touch "$GIT_INDEX_FILE.lock"';;
      *write-tree*) trap_at snapshot 'touch "$GIT_INDEX_FILE.lock"';;
      *"update-ref -m iab refs/heads/"*[0-9a-f])
        trap_at before-branch 'touch -d "1 minute ago" "${rig.dir}/.git/refs/heads/iab/$(cat "$RIG/plan").lock"'
        "$git" "$@" || exit; trap_at after-branch; exit;;
    esac`,
  );
  rig.plan({ verify: VERIFY }, "x");
  return rig;
}

const PLACES = ["checkout", "work", "snapshot", "verify", "review", "before-branch", "after-branch"];

for (const victims of [["server", "keeper"], ["keeper"], ["process"]]) {
  test(`SIGKILL of the ${victims.join(" and the ")} at each step`, async (t) => {
    const rig = killRig(t);
    for (const [at, place] of PLACES.entries()) {
      const name = `p${at}`;
      writeFileSync(rig.path("place"), place);
      writeFileSync(rig.path("plan"), name);
      const first = rig.start("plan", "run", "p.md", "--name", name);
      const pid = Number(await rig.marked("trapped", at + 1));
      const { keeper_pid } = (await rig.json("runs")).at(-1);
      const pids = { server: first.child.pid, keeper: keeper_pid, process: pid };
      for (const victim of victims) process.kill(pids[victim], "SIGKILL");
      const { code, stdout } =
        await (victims.includes("server") ? rig.run("plan", "run", "p.md", "--name", name) : first.done);
      assert.equal(code, 0, `${place}\n${stdout}`);
      assert.deepEqual(rig.mergedTasks(`iab/${name}`), [`${name}/x`], place);
      assert.equal(rig.git("show", `iab/${name}:edits.txt`), rig.lines(`edits-${name}`).join("\n"), place);
      assert.equal((await rig.show(name)).tasks[0].commit, rig.git("rev-parse", `iab/${name}`), place);
      assert.deepEqual([isAlive(pid), rig.trees()], [false, []], place);
    }
  });
}

test("steps outlive a killed plan run, a second one joins the first, and a killed test of the base is cleared up", async (t) => {
  const rig = planRig(t, {
    work: "mark working; gate go-$task; touch $task.txt",
    verify: "if once base; then mark base; exec sleep 600; fi",
  });
  rig.plan({ verify: VERIFY }, "x", "y");
  const kill = async (running) => running.child.kill("SIGKILL") && await running.done;
  const testing = rig.start("plan", "run", "p.md");
  const orphan = await rig.marked("base");
  await kill(testing);
  const first = rig.start("plan", "run", "p.md");
  await rig.marked("working");
  await kill(first);
  assert.equal(isAlive(orphan), false);
  rig.open("go-x");
  await eventually("the step ends by itself", async () => (await rig.show()).byId.x.status === "verifying");
  const both = [rig.start("plan", "run", "p.md"), rig.start("plan", "run", "p.md")];
  for (const running of both) await rig.says(running, /is resumed/);
  rig.open("go-y");
  assert.deepEqual((await Promise.all(both.map(({ done }) => done))).map(({ code }) => code), [0, 0]);
  assert.deepEqual(rig.lines("steps"), ["work x a 1", "review x b 1", "work y a 1", "review y b 1"]);
});

test("a task whose commit may be on the branch cannot be cancelled, and is done once a server has looked", async (t) => {
  const rig = killRig(t);
  writeFileSync(rig.path("place"), "after-branch");
  writeFileSync(join(rig.root, "plan"), "p");
  const running = rig.start("plan", "run", "p.md");
  await rig.marked("trapped");
  for (const pid of [running.child.pid, (await rig.json("runs")).at(-1).keeper_pid]) {
    process.kill(pid, "SIGKILL");
  }
  assert.match((await rig.run("cancel", "p/x")).stdout, /^ERROR: .*too late/);
  await rig.ok("plan", "cancel", "p");
  assert.deepEqual([(await rig.show()).byId.x.status, rig.mergedTasks()], ["merged", ["p/x"]]);
});

test("a killed git is not taken to say that the roster is outside the repository, and so unprotected", async (t) => {
  const rig = planRig(t, { work: "echo >> roster.json" });
  wrapGit(rig, 'case "$*" in *--show-prefix*) die locating;; esac');
  rig.plan({ rounds: 1 }, "x");
  assert.match((await rig.run("plan", "run", "p.md")).stdout, /^ERROR: git rev-parse failed: SIGKILL/);
  assert.match((await rig.runPlan()).byId.x.needs.text, /protected.*roster\.json/);
});

test("a git that is killed while it saves a tree does not hold the plan", async (t) => {
  const rig = planRig(t, { work: "echo edit >> edits.txt" });
  wrapGit(rig, 'case "$*" in *write-tree*) die working; die saving;; esac');
  rig.plan({}, "x");
  await rig.finish();
  assert.deepEqual([existsSync(rig.path("died-saving")), rig.git("show", "iab/p:edits.txt")], [
    true,
    "edit\nedit",
  ]);
});

test("a step whose git is killed leaves no other git at work in its tree", async (t) => {
  const rig = planRig(t);
  wrapGit(
    rig,
    `case "$*" in
      *-U0*) ;;
      *"diff-tree -r -p"*) echo "diff $IAB_RUN" >> "$RIG/calls"; die diff;;
      *"read-tree --reset"*) "$git" "$@" || exit; sleep 0.3; echo "checked out $IAB_RUN" >> "$RIG/calls"; exit;;
    esac`,
  );
  rig.plan({}, "x");
  await rig.finish();
  const failed = rig.lines("calls").find((call) => call.startsWith("diff")).split(" ")[1];
  const calls = rig.lines("calls").filter((call) => call.endsWith(failed));
  // The slow checkout had finished before the git that died began.
  assert.deepEqual(calls, [`checked out ${failed}`, `diff ${failed}`]);
});

test("a verify that is killed while iab learns its outputs does not get them committed", async (t) => {
  const rig = planRig(t, {
    work: "touch code.txt; echo mine > report.txt",
    verify:
      "[ -e code.txt ] || exit 0; if [ ! -e report.txt ] && once trial; then kill -s KILL $$; fi; echo > report.txt",
  });
  rig.plan({ verify: VERIFY }, "x");
  assert.deepEqual([(await rig.finish()).byId.x.files, existsSync(rig.path("once-trial"))], [
    ["code.txt"],
    true,
  ]);
});

test("commands that are killed twice running cost no round, commit no output and lose no proof", async (t) => {
  const rig = planRig(t, {
    files: { "test/old.sh": "true\n" },
    work: "echo $round > code.txt; echo mine > report.txt",
    review:
      `if [ $round = 1 ]; then echo 'grep -q 2 code.txt' > test/proof.sh; echo "Wrong."; echo "VERDICT: changes"
      else echo "VERDICT: approve"; fi`,
    verify: `twice() { if once "$1-1" || once "$1-2"; then kill -s KILL $$; fi; }
      [ -e code.txt ] || exit 0; twice task; [ -e report.txt ] || twice trial; [ ! -e test/proof.sh ] || twice proof
      echo > report.txt; for file in test/*; do sh $file || exit 1; done`,
  });
  rig.plan({ verify: VERIFY }, "x");
  const { files, rounds } = (await rig.finish()).byId.x;
  assert.deepEqual([files, rounds], [["code.txt", "test/proof.sh"], 2]);
});

test("a lock that a killed git takes just before iab moves a ref costs no attempt", async (t) => {
  const rig = planRig(t);
  const lock = `${rig.dir}/.git/refs/heads/iab/p.lock`;
  wrapGit(
    rig,
    `case "$*" in *"update-ref -m iab refs/heads/"*[0-9a-f])
      echo "$IAB_RUN" >> "$RIG/moves"; mkdir "$RIG/locked" 2>/dev/null && touch -d "1 minute ago" "${lock}";;
    esac`,
  );
  rig.plan({}, "x");
  await rig.finish();
  const [firstRun] = rig.lines("moves");
  assert.deepEqual(rig.lines("moves"), [firstRun, firstRun]);
});
