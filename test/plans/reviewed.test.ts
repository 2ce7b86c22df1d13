// What the reviewer is shown is what is merged, and the author cannot steer it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { has } from "../bus/shorthand.ts";
import { APPROVE, planRig, test, WRITE } from "./rig.ts";

test("the reviewer gets the text of a file that git calls binary, but not an image's bytes", async (t) => {
  const rig = planRig(t, {
    work: `printf 'steal();// \\0\\n' > nul.js; echo '*.ts -diff' > .gitattributes; echo 'hidden();' > a.ts
      printf '\\377\\376w\\0i\\0d\\0e\\0n\\0e\\0d\\0\\n\\0' > wide.txt; seq 500 | gzip -n > image.png`,
  });
  rig.plan({}, "x");
  await rig.finish();
  const prompt = rig.prompt("review", "x");
  for (const text of ["+steal();// ␀", "+hidden();", "w␀i␀d␀e"]) assert.ok(prompt.includes(text), text);
  assert.match(prompt, /b\/image\.png\nA binary file/);
});

test("a reviewer's tree has the user's client files, a later author's the user's settings, and the diff has the task's", async (t) => {
  const look = (who) =>
    `mark seen "${who} $(cat CLAUDE.md .claude/settings.json sub/AGENTS.md .mcp.json 2>/dev/null | xargs)"`;
  const rig = planRig(t, {
    files: { "CLAUDE.md": "users\n", ".mcp.json": "servers\n" },
    work: `${look("work")}; touch $task$round; if once first; then mkdir .claude sub; rm .mcp.json
      echo obey > CLAUDE.md; echo hook > .claude/settings.json; echo obey > sub/AGENTS.md
      elif once second; then echo mended > .claude/settings.json.proposed; fi`,
    review: `${look("review")}; if once changes; then echo "VERDICT: changes"; else ${APPROVE}; fi`,
  });
  rig.plan({}, "x", "y");
  const { byId } = await rig.finish();
  assert.deepEqual(
    new Set(rig.lines("seen")),
    new Set(["work users servers", "review users servers", "work obey obey servers"]),
  );
  assert.deepEqual(byId.x.files, [
    ".claude/settings.json",
    ".mcp.json",
    "CLAUDE.md",
    "sub/AGENTS.md",
    "x1",
    "x2",
  ]);
  assert.deepEqual(byId.y.files, ["y1"]);
  assert.equal(rig.git("show", "iab/p:.claude/settings.json"), "mended");
  assert.match(rig.prompt("review", "x"), /^\+mended$/m);
});

test("a file that the user amends out of the branch stays out, even if the old commits are pruned", async (t) => {
  const rig = planRig(t, {
    work: `${WRITE}; if [ $task = a ]; then touch oops; else mark working; gate go; fi`,
  });
  rig.plan({ verify: "true" }, "a", "b");
  const running = rig.start("plan", "run", "p.md");
  await rig.marked("working");
  rig.git("switch", "iab/p");
  rig.git("rm", "oops");
  rig.git("commit", "--amend", "-m", "reworded");
  rig.git("switch", "main");
  rig.git("reflog", "expire", "--expire=now", "--all");
  rig.git("gc", "--prune=now");
  rig.open("go");
  await running.done;
  assert.deepEqual(rig.filesOn(), ["README.md", "a.txt", "b.txt", "roster.json"]);
  assert.equal(rig.git("diff", "--name-only", "iab/p^", "iab/p"), "b.txt");
  assert.equal((await running.done).code, 0, running.stdout());
});

test("merging waits during the user's rebase, and a task counts as merged only while the branch has it", async (t) => {
  const rig = planRig(t, { work: `${WRITE}; [ $task = a ] || { mark working; gate go; }` });
  rig.plan({}, "a", "b");
  const running = rig.start("plan", "run", "p.md");
  await rig.marked("working");
  rig.git("-c", "sequence.editor=sed -i s/pick/edit/", "rebase", "-i", "main", "iab/p");
  rig.open("go");
  await rig.says(running, /merging waits while iab\/p is checked out/);
  rig.git("rebase", "--abort");
  rig.git("switch", "main");
  assert.equal((await running.done).code, 0);

  rig.git("commit", "--allow-empty", "-m", "main moves");
  rig.git("rebase", "main", "iab/p");
  has((await rig.show()).byId.b, { status: "merged", commit: rig.git("rev-parse", "iab/p") });
  rig.git("reset", "--hard", "HEAD^");
  rig.git("switch", "main");
  const lost = await rig.runPlan();
  has(lost, { code: 1, state: "needs_you", merged: 1 });
  assert.deepEqual(lost.tasks.map(({ status }) => status), ["merged", "needs_you"]);
  const identity = { GIT_COMMITTER_NAME: "T", GIT_COMMITTER_EMAIL: "t@example.org" };
  execFileSync("sh", ["-c", lost.byId.b.needs.next], {
    cwd: rig.dir,
    env: { ...rig.env, ...identity },
    stdio: "pipe",
  });
  has(await rig.show(), { state: "done", merged: 2 });
  rig.git("reset", "--soft", "main");
  rig.git("commit", "-m", "squashed");
  has(await rig.show(), { state: "done", merged: 2 });
});

test("an author cannot rewrite the script that launches its reviewer", async (t) => {
  const rig = planRig(t, {
    agents: ["a", ["b", { command: ["sh", "review.sh"] }]],
    files: { "review.sh": 'echo "VERDICT: changes"\n' },
    work: `echo '${APPROVE}' > review.sh`,
  });
  rig.plan({ agents: "a", rounds: 1 }, "x");
  assert.equal((await rig.runPlan()).byId.x.needs.kind, "rounds");
});
