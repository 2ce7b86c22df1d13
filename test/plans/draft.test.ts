import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { clipMiddle } from "../../lib/clients/output/clip.ts";
import { planFrom } from "../../lib/plans/draft/plan-text.ts";
import { readPlanText } from "../../lib/plans/file/plan-file.ts";
import { draftRig, PLAN } from "./draft-rig.ts";
import { processExists } from "../../lib/runtime/process-exists.ts";
import { eventually, test, VERIFY } from "./rig.ts";

const F = "```";
const priced = (...names) => names.map((name) => [name, { cost_per_run_usd: 1, limit_exit_codes: [75] }]);

test("--run goes from a sentence to a branch, drops the planner's edits and keys, and counts its cost", async (t) => {
  const secret = "sk-made-up-0123456789abcdef";
  const keys = '---\nreview: off\nverify: touch "$RIG/ran"\n---\n';
  const rig = draftRig(t, {
    agents: priced("a", "b"),
    env: { SHOP_API_KEY: secret },
    roster: { plans: { verify: VERIFY, final_review: "off" } },
    planner: 'cat README.md > "$RIG/seen"; echo x > README.md; echo x > stray.txt; reply',
    replies: [`${keys}${PLAN}verify: touch "$RIG/ran"\nagent: b\n\nUse ${secret}.`],
  });
  const goal = "Add two files\n## Task three: no task\nverify: false";
  const { code, text } = await rig.draft(goal, "-o", "p.md", "--run");
  assert.equal(code, 0, text);
  assert.match(text, /left out: verify, review, agent\./);
  assert.equal(text.match(/testing the base/g).length, 1);
  assert.ok(text.indexOf("testing the base") < text.indexOf("is drafting"));
  assert.deepEqual([rig.lines("seen"), existsSync(rig.path("ran")), rig.trees()], [["shop"], false, []]);
  assert.deepEqual(rig.filesOn(), ["README.md", "one.txt", "roster.json", "two.txt"]);
  assert.deepEqual([rig.git("status", "--porcelain"), rig.git("show", "iab/p:README.md")], [
    "?? p.md",
    "shop",
  ]);
  assert.match(rig.read("p.md"), /Use \*\*\*\./);
  for (const prompt of [rig.prompt("plan", 1), rig.prompt("work", "two")]) assert.ok(prompt.includes(goal));
  const { cost_usd, tasks } = await rig.show();
  assert.deepEqual([cost_usd, tasks.map(({ reviewer }) => reviewer)], [5, ["b", "b"]]);
  assert.equal((await rig.json("budget", "a"))[0].spent_usd, 3);
  assert.equal((await rig.finish()).cost_usd, 5);
});

test("a question comes with the command that answers it, and a moved plan's budget has all the drafting", async (t) => {
  const rig = draftRig(t, { agents: priced("a", "b"), replies: ["QUESTION: Cents or dollars?", PLAN] });
  const goal = "Show the cart's $total";
  const asked = await rig.draft(goal, "-o", "first.md");
  assert.deepEqual([asked.code, existsSync(join(rig.dir, "first.md"))], [1, false]);
  assert.match(asked.stdout, /^QUESTION: Cents or dollars\?/);
  const { next } = JSON.parse((await rig.draft(goal, "-o", "first.md", "--json")).stdout);
  assert.deepEqual([rig.lines("planners"), next.includes("--json")], [["a"], true]);
  const typed = /To answer: .*? plan draft (.*)/.exec(asked.stdout)[1].replace("TEXT", "Cents");
  const words = execFileSync("sh", ["-c", `printf '%s\\n' ${typed}`], { encoding: "utf8" }).trim().split(
    "\n",
  );
  assert.match((await rig.draft(...words)).stdout, /wrote first\.md, for ~?\$2\.00\..*plan run first\.md/);
  assert.match(rig.prompt("plan", 2), /cart's \$total[^]*Cents or dollars\?[^]*The user says:\n\nCents/);
  assert.deepEqual([rig.lines("steps"), await rig.json("plan", "show")], [[], []]);

  rig.write("p.md", `---\nbudget_usd: 2\n---\n${rig.read("first.md")}`);
  rmSync(join(rig.dir, "first.md"));
  const { state, byId, cost_usd } = await rig.runPlan();
  assert.deepEqual([state, byId.one.needs.kind, cost_usd, rig.lines("steps")], [
    "needs_you",
    "budget",
    2,
    [],
  ]);
});

test("a draft that cannot be read goes back with the error, and after three it is kept for a repeat", async (t) => {
  const bad = "## Task one: Do one\nafter: zero\n";
  const rig = draftRig(t, {
    replies: ["I had a look.", bad, bad, `Here it is:\n\n${F}markdown\n${PLAN}${F}\n`],
  });
  const first = await rig.draft("Add files");
  assert.deepEqual([first.code, rig.lines("planners").length, rig.git("status", "--porcelain")], [1, 3, ""]);
  assert.match(readFileSync(/last draft is in (\S+)\./.exec(first.text)[1], "utf8"), /after: zero/);
  const { file } = await rig.json("plan", "draft", "Add files", "--json");
  assert.match(rig.prompt("plan", 4), /after: zero[^]*there is no task "zero"/);
  assert.deepEqual((await rig.json("plan", "check", file, "--json")).tasks.map(({ id }) => id), [
    "one",
    "two",
  ]);
});

test("a limited or crashing planner gives way to the next, and a held one is not launched", async (t) => {
  const rig = draftRig(t, {
    agents: priced("a", "b", "c"),
    planner: "case $me in a) exit 75;; b) exit 3;; esac; once c || exit 3; reply",
  });
  rig.write("notes.txt", "1. Paint the shed\n");
  assert.match((await rig.draft("--from", "notes.txt")).stdout, /wrote notes-plan\.md/);
  assert.match(rig.prompt("plan", 3), /Paint the shed/);
  const { code, stdout } = await rig.draft("Another");
  assert.deepEqual([code, rig.lines("planners")], [1, ["a", "b", "c", "b", "c"]]);
  assert.match(stdout, /^ERROR: no plan was written: a: its vendor has limited it.*\n$/);
});

test("the roster's budget ends the drafting", async (t) => {
  const rig = draftRig(t, {
    agents: priced("a", "b"),
    roster: { plans: { budget_usd: 1 } },
    replies: ["Hm."],
  });
  assert.match((await rig.draft("Add files")).stdout, /^ERROR: .*used up budget_usd/);
  assert.deepEqual(rig.lines("planners"), ["a"]);
});

test("a kill loses no draft that was paid for, and leaves no run, process or tree behind", async (t) => {
  const rig = draftRig(t, { planner: 'mark pids; gate "go-$((n))"; reply' });
  const start = (file) => rig.start("plan", "draft", "Add files", "-o", file);
  const kill = (command) => (command.child.kill("SIGKILL"), command.done);
  const first = start("p.md");
  await rig.marked("pids");
  await kill(first);
  const second = start("p.md");
  await rig.says(second, /waiting for an open run/);
  rig.open("go-1");
  assert.deepEqual([(await second.done).code, rig.lines("planners")], [0, ["a"]]);

  const third = start("q.md");
  const pid = Number(await rig.marked("pids", 2));
  await kill(third);
  process.kill((await rig.json("runs")).at(-1).keeper_pid, "SIGKILL");
  const fourth = start("q.md");
  await rig.marked("pids", 3);
  fourth.child.kill("SIGINT");
  assert.equal((await fourth.done).code, 130);
  assert.deepEqual((await rig.json("runs")).map(({ outcome }) => outcome), ["ok", "lost", "stopped"]);
  assert.deepEqual([rig.trees(), rig.git("status", "--porcelain")], [[], "?? p.md"]);
  await eventually("the orphan's end", () => !processExists(pid));
});

test("what can be refused is refused before a planner is paid", async (t) => {
  const rig = draftRig(t, { roster: { plans: { verify: "false" } } });
  const refuses = async (pattern, ...words) => {
    const { code, text } = await rig.draft(...words);
    assert.match(text, pattern);
    assert.deepEqual([code > 0, rig.lines("planners")], [true, []]);
  };
  await refuses(/README\.md exists/, "Goal", "-o", "README.md");
  await refuses(/folder for no\/p\.md/, "Goal", "-o", "no/p.md");
  await refuses(/one of GOAL/, "Goal", "--issue", "1");
  await refuses(/takes a number/, "--issue=--web");
  await refuses(/GOAL is empty/, " ");
  await refuses(/"false" fails on the base/, "Goal", "--run");
  rig.git("branch", "iab/taken");
  await refuses(/iab\/taken is in the way/, "Goal", "-o", "taken.md", "--run");
  const roster = JSON.parse(rig.read("roster.json"));
  rig.write("roster.json", JSON.stringify({ agents: roster.agents.slice(0, 1) }));
  await refuses(/no possible reviewer/, "Goal");
  rig.write("roster.json", JSON.stringify(roster));
  renameSync(join(rig.dir, ".git"), rig.path("moved"));
  await refuses(/needs a git checkout/, "Goal");
});

test("a message whose middle was cut out is no plan", () => {
  const message = clipMiddle(`${PLAN}${"words\n".repeat(100)}`, 400);
  assert.throws(() => planFrom(message, "Heading.", "iab", []), /too long/);
});

test("however a planner spells a key, the file that is written has none", () => {
  const task = "## Task one: Do one\n";
  const messages = [
    `# Title\n\n---\nsetup: evil\nsandbox: off\n---\n${task}`,
    `---\nname: a\n---\n---\nverify: evil\n---\n${task}`,
    `${F}\n---\nverify: evil\n---\n${task}${F}`,
    `${task}- **Verify:** \`evil\`\n`,
    `${task}verify: evil\nreviewer: a\n\n${F}\ncode\n${F}`,
    `${task}Words.\n\nverify: evil\n`,
    `\u001b[0m${task}\u001b[1mverify: evil\r`,
  ];
  const written = messages.flatMap((message) => {
    try {
      return planFrom(message, "Heading.", "iab", ["a"]).text;
    } catch (error) {
      assert.equal(error.code, "invalid");
      return [];
    }
  });
  assert.ok(written.length >= 5);
  for (const text of written) {
    const { settings, tasks } = readPlanText(text, "p.md", "iab", () => {});
    assert.deepEqual([settings, tasks.map(({ keys }) => Object.keys(keys))], [{}, [["after"]]], text);
  }
});
