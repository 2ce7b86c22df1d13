// `plan revise` and `plan update`.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { alone, eventually, planRig, test, VERIFY, WRITE } from "./rig.ts";

/** Commits files to a branch, and leaves main checked out. */
function commit(rig, branch, files, subject = "By the user") {
  rig.git("switch", "-q", branch);
  for (const [path, text] of Object.entries(files)) rig.write(path, text);
  rig.git("add", ...Object.keys(files));
  rig.git("commit", "-q", "-m", subject);
  rig.git("switch", "-q", "main");
  return rig.git("rev-parse", branch);
}

async function finished(t, options = {}, settings = {}) {
  const rig = planRig(t, { verify: 'mark trees "$(git rev-parse HEAD^{tree})"', ...options });
  rig.plan({ verify: VERIFY, ...settings }, "one", "two", "three");
  const report = await rig.finish();
  const before = { steps: rig.lines("steps").length, finals: rig.lines("finals").length };
  const paidSince = () => rig.lines("steps").slice(before.steps);
  const finalsSince = () => rig.lines("finals").length - before.finals;
  return { rig, tip: report.tip, paidSince, finalsSince };
}

function assertAllTested(rig) {
  for (const tree of rig.git("log", "--format=%T", "main..iab/p").split("\n")) {
    assert.ok(rig.lines("trees").includes(tree), `${tree} was never tested`);
  }
}

const TASKS = ["p/one", "p/two", "p/three"];

test("a revision is a further task, with a new final review, and repeating it pays nothing", async (t) => {
  const { rig, tip, paidSince, finalsSince } = await finished(t);
  const text = "Say it louder\n\n$(touch pwned) `x`";
  assert.match(await rig.ok("plan", "revise", "p", text), /4 of 4 tasks merged/);
  assert.deepEqual(rig.mergedTasks(), [...TASKS, "p/revision-1"]);
  assert.equal(rig.git("rev-parse", "iab/p^"), tip);
  assert.ok(rig.prompt("work", "revision-1").includes(text));
  assert.match(await rig.ok("plan", "revise", "p", text), /has done this already/);
  assert.match((await rig.finish()).text, /already done/);
  assert.deepEqual([paidSince().length, finalsSince()], [2, 1]);
});

test("a revision of one task is folded into its commit, and later commits are replayed and tested", async (t) => {
  const { rig, tip, paidSince } = await finished(t);
  const first = rig.git("rev-parse", "iab/p~2");
  const own = commit(rig, "iab/p", { "mine.txt": "mine\n", "roster.json": "{}" }, "My own\n\nIts body.");
  rig.script({
    work: "echo better >> two.txt; echo Done.",
    verify: 'mark trees "$(git rev-parse HEAD^{tree})"',
  });
  await rig.ok("plan", "revise", "p", "Make it better", "--task", "two");

  assert.deepEqual(rig.mergedTasks(), TASKS);
  assert.equal(rig.git("rev-parse", "iab/p~3"), first);
  assert.equal(rig.git("show", "iab/p~2:two.txt"), "two by a\nbetter");
  assert.equal(rig.git("diff", "--name-only", own, "iab/p"), "two.txt");
  const identity = (id) => rig.git("show", "-s", "--format=%an %ae %at %B", id);
  assert.equal(identity("iab/p"), identity(own));
  assert.deepEqual(paidSince(), ["work two.replay-1 a 2", "review two.replay-1 b 2"]);
  assert.match(rig.prompt("review", "two.replay-1"), /since the last review\n[^#]*\+better/);
  assert.match(rig.prompt("review", "final"), /Make it better/);
  assertAllTested(rig);

  const { tasks, merged, total, previous_tip } = await rig.show();
  assert.deepEqual([merged, total, previous_tip], [3, 3, own]);
  assert.deepEqual(
    tasks.map(({ commit }) => commit),
    rig.git("rev-parse", "iab/p~3", "iab/p~2", "iab/p~1").split("\n"),
  );
  assert.ok(rig.git("for-each-ref", "--contains", tip, "refs/iab"), "the old tip is kept");
  assert.match(await rig.ok("plan", "revise", "p", "Make it better", "--task", "p/two"), /already/);
  assert.equal(paidSince().length, 2);
});

test("the report says that main has moved, and a clean update tests each commit and pays nobody", async (t) => {
  const { rig, paidSince, finalsSince } = await finished(t);
  assert.match((await rig.finish()).text, /\$ .* plan diff p\n +\$ git merge iab\/p\n$/);
  const main = commit(rig, "main", { "news.txt": "news\n" });
  assert.match(
    (await rig.finish()).text,
    /main has 1 commit that iab\/p lacks\n.*\n +\$ .* plan update p\n$/,
  );

  await rig.ok("plan", "update", "p");
  assert.equal(rig.git("rev-parse", "iab/p~3"), main);
  assert.deepEqual([rig.mergedTasks(), paidSince(), finalsSince()], [TASKS, [], 0]);
  assertAllTested(rig);
  const { state, base, behind, final, tip } = await rig.show();
  assert.deepEqual([state, base, behind, final.verdict], ["done", main, 0, "approve"]);
  assert.doesNotMatch(await rig.ok("plan", "diff", "p"), /news/);
  assert.match(await rig.ok("plan", "update", "p"), /iab\/p has all of main/);
  assert.equal(rig.git("rev-parse", "iab/p"), tip);

  rig.git("merge", "-q", "iab/p");
  assert.match((await rig.finish()).text, /main has the work on iab\/p\n +\$ .* plan clean p\n$/);
  await rig.ok("plan", "update", "p");
  assert.deepEqual((await rig.show()).tasks.map(({ status }) => status), ["merged", "merged", "merged"]);
});

test("in an update, a conflict and a failure go to an author, and only those commits are reviewed again", async (t) => {
  const { rig, paidSince } = await finished(t);
  commit(rig, "main", { "one.txt": "main's\n", "strict": "" });
  rig.script({
    work: "if grep -q '<<<<' one.txt; then echo both > one.txt; else echo ok > three.txt; fi; echo Mended.",
    verify: "if [ -e strict ] && [ -e three.txt ]; then grep -q ok three.txt || exit 1; fi\n" +
      'mark trees "$(git rev-parse HEAD^{tree})"',
  });
  await rig.ok("plan", "update", "p");
  assert.deepEqual(paidSince().map((line) => line.split(" ", 2).join(" ")), [
    "work one.replay-1",
    "review one.replay-1",
    "work three.replay-1",
    "review three.replay-1",
  ]);
  assert.match(rig.prompt("review", "one.replay-1"), /since the last review\n[^#]*-<<<<<<<[^#]*\+both/);
  assert.deepEqual([rig.git("show", "iab/p~2:one.txt"), rig.mergedTasks()], ["both", TASKS]);
  assertAllTested(rig);
});

test("a commit that main has already is dropped, and its task stays merged", async (t) => {
  const { rig, paidSince } = await finished(t);
  commit(rig, "main", { "three.txt": "three by a\n" });
  assert.match(await rig.ok("plan", "update", "p"), /no commit of its own is left/);
  const { state, byId } = await rig.show();
  assert.deepEqual([state, byId.three.absorbed, byId.two.absorbed, paidSince()], ["done", true, false, []]);
  assert.deepEqual(rig.mergedTasks(), TASKS.slice(0, 2));
});

test("a commit that the user adds during an update is replayed too", async (t) => {
  const { rig, tip } = await finished(t);
  commit(rig, "main", { "news.txt": "news\n" });
  rig.script({ verify: "mark testing; gate go" });
  const updating = rig.start("plan", "update", "p");
  await rig.marked("testing");
  assert.deepEqual((await rig.show()).replay, { kind: "update", onto: "main", done: 0, total: 3 });
  assert.equal(rig.git("rev-parse", "iab/p"), tip);
  assert.match(
    (await rig.run("plan", "revise", "p", "No", "--task", "one")).stdout,
    /another update of p is under way/,
  );
  commit(rig, "iab/p", { "mine.txt": "mine\n" });
  rig.open("go");
  assert.equal((await updating.done).code, 0);
  assert.equal(rig.git("log", "-1", "--format=%s", "iab/p"), "By the user");
  assert.deepEqual(rig.filesOn().filter((path) => /mine|news/.test(path)), ["mine.txt", "news.txt"]);
});

test("a killed update leaves the old branch, and a repeat finishes it without paying twice", async (t) => {
  const { rig, tip, paidSince } = await finished(t);
  commit(rig, "main", { "one.txt": "main's\n" });
  rig.script({ work: "echo both > one.txt", verify: "if [ -e two.txt ]; then mark testing; gate go; fi" });
  const updating = rig.start("plan", "update", "p");
  await rig.marked("testing");
  updating.child.kill("SIGKILL");
  await updating.done;
  assert.equal(rig.git("rev-parse", "iab/p"), tip);
  rig.open("go");
  await rig.ok("plan", "update", "p");
  assert.deepEqual([rig.mergedTasks(), paidSince().length, (await rig.show()).behind], [TASKS, 2, 0]);
});

test("a failing main holds the update without paying anyone, and a repeat takes the mended one", async (t) => {
  const { rig, tip, paidSince } = await finished(t);
  const red = commit(rig, "main", { health: "bad\n" });
  rig.script({ verify: "! grep bad health" });
  const { code, stdout } = await rig.run("plan", "update", "p");
  assert.equal(code, 1);
  assert.match(stdout, new RegExp(`fails on ${red.slice(0, 7)}[^]*\\$ .* plan update p`));
  assert.equal(rig.git("rev-parse", "iab/p"), tip);
  const green = commit(rig, "main", { health: "good\n" });
  await rig.ok("plan", "update", "p");
  assert.deepEqual([rig.git("rev-parse", "iab/p~3"), paidSince()], [green, []]);
});

test("a replay's question can be answered, and cancelling its task leaves the plan as it was", async (t) => {
  const { rig, tip } = await finished(t);
  rig.script({ work: "echo 'QUESTION: how?'" });
  assert.equal((await rig.run("plan", "revise", "p", "Better", "--task", "one")).code, 1);
  await rig.ok("cancel", "p/one.replay-1");
  const { state, replay, tasks } = await rig.show();
  assert.deepEqual([state, replay, tasks.length, rig.git("rev-parse", "iab/p")], ["done", null, 3, tip]);

  assert.equal((await rig.run("plan", "revise", "p", "Better", "--task", "one")).code, 1);
  rig.script({ work: "echo so > one.txt" });
  await rig.ok("answer", "p/one.replay-2", "Like so");
  await rig.finish();
  assert.equal(rig.git("show", "iab/p~2:one.txt"), "so");
});

test("a running plan's other tasks wait for its update, and then merge on the new base", async (t) => {
  const rig = planRig(t, { work: `[ $task = two ] && mark waiting && gate go; ${WRITE}` });
  rig.plan({ verify: VERIFY }, "one", "two");
  const running = rig.start("plan", "run", "p.md");
  await rig.marked("waiting");
  const main = commit(rig, "main", { "news.txt": "news\n" });
  await rig.ok("plan", "update", "p", "--detach");
  rig.open("go");
  assert.equal((await running.done).code, 0);
  assert.deepEqual([rig.git("rev-parse", "iab/p~2"), rig.mergedTasks()], [main, TASKS.slice(0, 2)]);
});

test("a plan with nothing merged just moves to the new base", async (t) => {
  const rig = planRig(t, {
    work: `[ -e news.txt ] || [ $round = 2 ] || { echo 'QUESTION: well?'; exit; }; ${WRITE}`,
  });
  rig.plan({ verify: VERIFY }, alone("one"));
  await rig.runPlan();
  const main = commit(rig, "main", { "news.txt": "news\n" });
  await rig.run("plan", "update", "p");
  assert.equal(rig.git("rev-parse", "iab/p"), main);
  await rig.ok("answer", "p/one", "Yes");
  assert.equal((await rig.finish()).base, main);
});

test("the branch is not moved under its checkout", async (t) => {
  const { rig, tip } = await finished(t);
  commit(rig, "main", { "news.txt": "news\n" });
  rig.git("switch", "-q", "iab/p");
  const updating = rig.start("plan", "update", "p");
  await rig.says(updating, /merging waits while iab\/p is checked out/);
  assert.equal(rig.git("rev-parse", "iab/p"), tip);
  rig.git("switch", "-q", "main");
  await eventually("the update", () => rig.git("rev-parse", "iab/p") !== tip);
  assert.equal((await updating.done).code, 0);
});

test("what cannot be replayed is refused in one line, and changes nothing", async (t) => {
  const { rig } = await finished(t);
  const refused = async (pattern, ...words) => {
    const before = rig.git("rev-parse", "iab/p");
    const { code, stdout, stderr } = await rig.run("plan", ...words);
    assert.notEqual(code, 0);
    assert.match(stdout + stderr, pattern);
    assert.equal((stdout + stderr).trim().split("\n").length, 1);
    assert.equal(rig.git("rev-parse", "iab/p"), before);
  };
  await refused(/no task "four". Name one of: one, two, three/, "revise", "p", "x", "--task", "four");
  await refused(/"--x" names no commit/, "update", "p", "--onto=--x");
  await refused(/cannot be replayed on itself/, "update", "p", "--onto", "iab/p");
  await refused(/text/i, "revise", "p", " ");
  commit(rig, "main", { "news.txt": "news\n" });
  rig.git("switch", "-q", "iab/p");
  rig.git("merge", "-q", "--no-commit", "main");
  rig.write("slipped-in.txt", "only in the merge\n");
  rig.git("add", "slipped-in.txt");
  rig.git("commit", "-q", "-m", "Merge main");
  commit(rig, "main", { "more.txt": "more\n" });
  await refused(/has a merge commit after p\/one. Leave --task out/, "revise", "p", "x", "--task", "one");
  await refused(/has edits of its own, which a replay would lose/, "update", "p");
});

test("the revision of a job keeps its own test command", async (t) => {
  const rig = planRig(t);
  await rig.ok("do", "Write it", "--name", "p", "--verify", VERIFY);
  await rig.ok("plan", "revise", "p", "Once more");
  assert.ok(rig.lines("verified").includes("revision-1"));
  assert.equal((await rig.show()).byId["revision-1"].tested, true);
});

test("a key that cannot sign stops a revision before anyone is paid, and the way out works", async (t) => {
  const { rig, paidSince } = await finished(t);
  const settings = { "commit.gpgsign": "true", "gpg.format": "ssh", "user.signingkey": rig.path("none") };
  for (const setting of Object.entries(settings)) rig.git("config", ...setting);
  assert.match((await rig.run("plan", "revise", "p", "More")).stdout, /cannot sign unattended.*sign: off/);
  assert.deepEqual(paidSince(), []);
  rig.plan({ verify: VERIFY, sign: "off" }, "one", "two", "three");
  await rig.finish();
  await rig.ok("plan", "revise", "p", "More");
});

test("commits that main has squashed are dropped for nothing, and a later one is replayed", async (t) => {
  const { rig, paidSince } = await finished(t, { work: "echo $task > notes; echo Done." });
  rig.git("merge", "-q", "--squash", "iab/p^");
  rig.git("commit", "-q", "-m", "The first two");
  await rig.ok("plan", "update", "p");
  assert.deepEqual([rig.mergedTasks(), rig.git("show", "iab/p:notes")], [["p/three"], "three"]);
  assert.deepEqual((await rig.show()).tasks.map(({ absorbed }) => absorbed), [true, true, false]);

  commit(rig, "iab/p", { notes: "mine\n" });
  rig.git("merge", "-q", "--squash", "iab/p");
  rig.git("commit", "-q", "-m", "The rest");
  assert.match(await rig.ok("plan", "update", "p"), /main has the work on iab\/p/);
  assert.deepEqual([rig.git("rev-parse", "iab/p"), paidSince()], [rig.git("rev-parse", "main"), []]);
});

test("a commit that the user has rewritten is shown as that, and is missed once it is dropped", async (t) => {
  const { rig } = await finished(t);
  commit(rig, "main", { "news.txt": "news\n" });
  rig.git("rebase", "-q", "main", "iab/p");
  rig.git("switch", "-q", "main");
  assert.match(await rig.ok("plan", "update", "p"), /has all of main[^]*then rewritten by you/);
  assert.match(await rig.ok("plan", "pr", "p", "--print"), /then rewritten by a person/);
  rig.git("branch", "-f", "iab/p", "iab/p^");
  assert.equal((await rig.show()).byId.three.need?.cause, "off_branch");
});

test("a revision that the user has undone is made again when it is asked for again", async (t) => {
  const { rig, tip } = await finished(t);
  rig.script({ work: "echo better > three.txt" });
  await rig.ok("plan", "revise", "p", "Better", "--task", "three");
  rig.git("branch", "-f", "iab/p", tip);
  await rig.ok("plan", "revise", "p", "Better", "--task", "three");
  assert.equal(rig.git("show", "iab/p:three.txt"), "better");
});

test("without a reviewer, a revision that changes nothing needs a person", async (t) => {
  const { rig, tip } = await finished(t, {}, { review: "off" });
  rig.script({ work: "echo Done." });
  const { code, stdout } = await rig.run("plan", "revise", "p", "Better", "--task", "two");
  assert.deepEqual([code, rig.git("rev-parse", "iab/p")], [1, tip]);
  assert.match(stdout, /It changed nothing/);
});

test("a failing revision of the task that mended a red base goes back to its author", async (t) => {
  const rig = planRig(t, { verify: "grep good health", work: "echo good > health" });
  rig.plan({ verify: VERIFY }, "mend");
  await rig.finish("--red-base");
  rig.script({ verify: "grep good health", work: "once x && echo bad > health || echo very good > health" });
  await rig.ok("plan", "revise", "p", "Better", "--task", "mend");
  assert.equal(rig.git("show", "iab/p:health"), "very good");
});

test("an update with nothing to replay leaves a cancelled plan cancelled, and pays nobody", async (t) => {
  const rig = planRig(t, { work: `[ $task = two ] && echo 'QUESTION: well?' && exit; ${WRITE}` });
  rig.plan({ verify: VERIFY }, "one", "two");
  await rig.runPlan();
  await rig.ok("plan", "cancel", "p");
  assert.match((await rig.run("plan", "update", "p")).stdout, /has all of main/);
  assert.deepEqual([(await rig.show()).state, rig.lines("finals")], ["cancelled", []]);
});

test("another base branch counts once its update is over, and a plain repeat goes on with it", async (t) => {
  const { rig } = await finished(t);
  rig.git("branch", "next");
  commit(rig, "next", { health: "bad\n" });
  rig.script({ verify: "! grep bad health" });
  await rig.run("plan", "update", "p", "--onto", "next");
  await rig.ok("cancel", "p/one.replay-1");
  assert.equal((await rig.show()).base_branch, "main");

  await rig.run("plan", "update", "p", "--onto", "next");
  const green = commit(rig, "next", { health: "good\n" });
  const { base, base_branch } = await rig.json("plan", "update", "p", "--json");
  assert.deepEqual([base, base_branch], [green, "next"]);
});

test("the report says that an agent had to change the user's commit, also without a final review", async (t) => {
  const rig = planRig(t, { verify: "! test -e broken" });
  rig.plan({ verify: VERIFY }, "one");
  await rig.finish();
  const own = commit(rig, "iab/p", { broken: "", mine: "mine\n" });
  commit(rig, "main", { "news.txt": "news\n" });
  rig.script({ verify: "! test -e broken", work: "rm broken" });
  assert.match(await rig.ok("plan", "update", "p"), RegExp(`a had to change your commit\\s+${own}`));
});

test("a detached revision says so if the budget stops it at once", async (t) => {
  const rig = planRig(t, { agents: [["a", { cost_per_run_usd: 1 }]] });
  rig.plan({ review: "off", budget_usd: 1 }, "one");
  await rig.finish();
  assert.match(await rig.ok("plan", "revise", "p", "More", "--detach"), /It needs you/);
});

test("a repeat that read the branch just before its update ended does not replay the old one", async (t) => {
  const { rig } = await finished(t);
  commit(rig, "main", { "news.txt": "news\n" });
  // This git holds the slow command up once it has read the old tip.
  const realGit = execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim();
  const hold = `touch "$RIG/held"; while [ ! -e "$RIG/go" ]; do sleep 0.05; done`;
  mkdirSync(rig.path("bin"));
  const script = `#!/bin/sh\ncase "$*" in *--topo-order*) ${hold} ;; esac\nexec ${realGit} "$@"\n`;
  writeFileSync(rig.path("bin/git"), script, { mode: 0o755 });
  const slow = rig.start("plan", "update", "p", { env: { PATH: `${rig.path("bin")}:${rig.env.PATH}` } });
  await eventually("the slow command", () => existsSync(rig.path("held")));
  await rig.ok("plan", "update", "p");
  const tip = rig.git("rev-parse", "iab/p");
  rig.open("go");
  const { code, stdout } = await slow.done;
  assert.deepEqual([code, rig.git("rev-parse", "iab/p")], [0, tip], stdout);
  assert.match(stdout, /iab\/p has all of main/);
});
