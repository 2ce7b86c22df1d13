// Plans that other tools write: checklists, numbered headings and lists of records.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { readPlanFile, readPlanText } from "../../lib/plans/file/plan-file.ts";
import { planRig, test, WRITE } from "./rig.ts";

const sample = (name) => readFileSync(new URL(`samples/${name}`, import.meta.url), "utf8");
const [CHECKLIST, HEADINGS, RECORDS] = ["checklist.md", "headings.md", "records.json"].map(sample);

function read(text, groups = false) {
  const warnings = [];
  return { ...readPlanText(text, "p.md", "iab", (message) => warnings.push(message), [], groups), warnings };
}

/** Such as `1 ✓, 2<1`, where 1 is done and 2 comes after it. */
const order = ({ tasks }) =>
  tasks.map(({ id, after, isDone }) =>
    `${id}${after.length ? "<" : ""}${after.join("+")}${isDone ? " ✓" : ""}`
  ).join(", ");

test("a checklist's leaves are its tasks, and neighbours with [P] run side by side", () => {
  const plan = read(CHECKLIST);
  assert.equal(order(plan), "T001 ✓, T002<T001, T003<T001, T004<T001+T003, T005<T002+T003+T004, T006<T005");
  assert.equal(plan.tasks[1].title, "Add the order model");
  assert.match(plan.tasks[1].text, /`total` exact[^]*Phase 1: Storage[^]*SQLite[^]*Checkpoint/);
  assert.doesNotMatch(plan.tasks[1].text, /menu|Pages|cents/);
  assert.match(plan.shared, /cents[^]*Every task names its file/);
  assert.match(plan.warnings.join(), /^p\.md:25: this checkbox is in no task/);
  assert.equal(order(read(CHECKLIST, true)), "1, 2<1");

  const parents = "- [ ] 1. Shop\n  Sell tea.\n- [x] 1.1 Cart\n- [ ]* 1.2 Till\n- [-] 2. Ship\n";
  assert.equal(order(read(parents)), "1.1 ✓, 1.2<1.1, 2<1.2");
  assert.match(read(parents).tasks[1].text, /Shop\n +Sell tea/);
  assert.equal(order(read(parents, true)), "1, 2<1");
  const plain =
    "# To do\n## Phase 1\n- [x] Fix it\n## Phase 2\n- [ ] Shop\n  - [ ] 404 page\n  - [ ] Fix it\n";
  assert.equal(order(read(plain)), "fix-it ✓, 404-page<fix-it, fix-it.2<404-page");
});

test("numbered headings are tasks, but a document's chapters and a step's boxes are not", () => {
  const plan = read(HEADINGS);
  assert.equal(order(plan), "1.1 ✓, 1.2<1.1, 2<1.2");
  assert.match(plan.tasks[1].text, /Step 9: only a comment[^]*Use SQLite/);
  assert.match(plan.shared, /Money is exact[^]*Risks/);
  assert.equal(
    order(read("## Tasks\n### 1. A\nIn a.js:\n- [x] a\n### 2. B\nIn b.js:\n- [ ] b\n")),
    "1 ✓, 2<1",
  );
  assert.equal(order(read("## Step 1: A\n**Status:** Done\n## Step 2: Not done\n")), "1 ✓, 2<1");
  const phases = "## Phase 1: A\n### Task 1: a\n### Task 2: b\n## Phase 2: B\n### Task 3: c\n";
  assert.equal(order(read(phases, true)), "1, 2<1");
});

test("records have ids, dependencies and status, in JSON or in front matter", () => {
  const plan = read(RECORDS);
  assert.equal(order(plan), "1 ✓, 2<3, 3<1");
  assert.match(plan.tasks[1].text, /One page\.\nNo logo\./);
  assert.match(plan.tasks[2].text, /\[x\][^]*Orders[^]*\[ \][^]*Menu/);
  const userStories = [{ id: "b", title: "B", priority: 2 }, {
    id: "a",
    title: "A",
    priority: 1,
    passes: true,
  }];
  assert.equal(order(read(JSON.stringify({ userStories }))), "a ✓, b<a");
  const todos = read(
    "---\nname: Café orders\noverview: Sell.\ntodos:\n  - id: a\n    content: A\n    status: cancelled\n" +
      "  - id: b\n    content: B\n---\n## 1. Purpose\n- [ ] A\n",
  );
  assert.deepEqual([order(todos), todos.settings], ["a ✓, b<a", { name: "café-orders" }]);
  assert.match(todos.shared, /Sell\.[^]*Purpose/);
  assert.match(todos.warnings.join(), /:6: task a is cancelled/);
});

test("no command in such a file becomes a verify, and prose is not taken for a key", () => {
  for (const { settings, tasks } of [CHECKLIST, HEADINGS, RECORDS].map((text) => read(text))) {
    assert.deepEqual([settings, tasks.flatMap(({ keys }) => Object.keys(keys))], [{}, []]);
  }
  const prose = "tests: unit\nallow: guests\nwritable: true\nevidence: logs\n- Verify: `src/a.sh`";
  assert.equal(read(`${prose}\n## Task a: A\n${prose}\n`).tasks[0].text, prose);
  assert.throws(() => read("sandbox: off\n## Task a: A\n"), /:1: .*looks like a key/);
});

test("an ambiguous file is refused with its line and the command that converts it", () => {
  const tasks = [{ title: "A" }];
  for (
    const [text, start] of [
      ["Only words.\n", "1: it has no task"],
      ['{"name": "shop"}', "1: it has no task"],
      ["# Plan\n## 1. Background\nOld.\n## 2. Design\nNew.\n", "1: it has no task"],
      ["# Notes\n## 1. Caches\nOld.\n## 2. Queues\nNew.\n", "1: it has no task"],
      ["<task>\n<name>A</name>\n</task>\n- [ ] It builds\n- [ ] It runs\n", "1: it has no task"],
      ["# Notes\nOne.\nTwo.\nThree.\n## Ideas\n- [ ] Tea\n", "6: it is not clear"],
      ["## Build\n### Phase 1: A\n## Deploy\n### Step 1: B\n", "4: the tasks could begin"],
      ["- [ ] T001 A (depends on T002)\n- [ ] T002 B\n", "1: this task depends on T002"],
      ["## Step 1: A\nverify: make\n## Step 2: B\n", "2: this looks like a key"],
      [JSON.stringify({ main: { tasks }, next: { tasks } }), "1: it has several lists"],
    ]
  ) assert.throws(() => read(text), new RegExp(`p\\.md:${start}.*: iab plan draft --from p\\.md$`), text);
  assert.throws(() => read("- [ ] 1. A\n- [ ] 1. B\n"), /:2: the id "1" is already used on line 1/);
  assert.throws(() => read("- [ ] A\n```js\n- [ ] B\n"), /:2: this code fence is never closed/);
  assert.throws(() => read("## Task a: A\nafter: none\n", true), /:1: --groups would lose/);
});

test("each shape gives the same tasks however an editor has saved it", (t) => {
  const path = join(t.folder(), "p.md");
  const tasksIn = (content) => {
    writeFileSync(path, content);
    const plan = readPlanFile(path, "iab", () => {});
    return [
      order(plan),
      plan.tasks.map(({ title, text }) => `${title} ${text}`.normalize().split(/\s+/).join(" ").trim()),
    ];
  };
  for (const text of [CHECKLIST, HEADINGS, RECORDS]) {
    for (
      const saved of [
        `\ufeff${text.replaceAll("\n", "\r\n")}`,
        Buffer.from(`\ufeff${text}`, "utf16le"),
        text.replaceAll("\n", "\r"),
        `\n\n${text.replaceAll("\n", "  \n")}`,
        text.replace(/^ {2}/gm, "\t").trim(),
        text.normalize("NFD"),
        text.replaceAll('"done"', '" Done. "'),
      ]
    ) assert.deepEqual(tasksIn(saved), tasksIn(text));
  }
});

test("in random plans of each shape, every line reaches its own task and no other", () => {
  const pieces = [
    "w",
    "- w",
    "\nw",
    "  - w",
    "> w",
    "```\n- [ ] w\n## Step 7: w\n```",
    "<!-- w -->",
    "| w |",
  ];
  const task = fc.record({
    done: fc.boolean(),
    body: fc.array(fc.constantFrom(...pieces), { maxLength: 4 }),
  });
  const sections = fc.array(fc.array(task, { minLength: 1, maxLength: 4 }), { minLength: 2, maxLength: 4 });
  const inSections = (write) => (drawn) =>
    drawn.map((tasks, at) => `## Phase ${at + 1}: P\nintro${at}.\n\n${tasks.map(write).join("\n\n")}`).join(
      "\n\n",
    );
  const writers = [
    inSections(({ id, done, text }) => `- [${done ? "x" : " "}] ${id} Do\n${text.replace(/^/gm, "  ")}`),
    inSections(({ id, done, text }) => `### Step ${id}: Do${done ? " (done)" : ""}\n${text}`),
    (drawn) => JSON.stringify(drawn.flat().map((task) => ({ ...task, title: "Do" }))),
  ];
  fc.assert(
    fc.property(sections, fc.constantFrom(...writers), (shape, write) => {
      let words = 0;
      const drawn = shape.map((tasks, section) =>
        tasks.map(({ done, body }, at) => (
          { id: `${section + 1}.${at + 1}`, done, text: body.join("\n").replace(/w/g, () => `w${words++}`) }
        ))
      );
      const wordsIn = ({ text }) => text.match(/\bw\d+/g) ?? [];
      const { tasks, shape: name } = read(write(drawn));
      assert.deepEqual(
        tasks.map((task) => [task.id, task.isDone, wordsIn(task)]),
        drawn.flat().map((task) => [task.id, task.done, wordsIn(task)]),
      );
      if (name === "list of records") return;
      for (const { id, text } of tasks) assert.deepEqual(text.match(/intro\d/g), [`intro${id[0] - 1}`]);
      const groups = read(write(drawn), true).tasks;
      assert.deepEqual(groups.map(wordsIn), drawn.map((tasks) => tasks.flatMap(wordsIn)));
    }),
    { seed: 28, numRuns: 500 },
  );
});

test("plan check lays a checklist out and suggests --groups, which a resumed plan remembers", async (t) => {
  const file = "specs/orders/tasks.md";
  const rig = planRig(t, {
    files: { [file]: CHECKLIST.replace("[x]", "[ ]") },
    roster: { plans: { review: "off" } },
  });
  const { stdout } = await rig.run("plan", "check", file);
  assert.match(stdout, /read as +checklist: 6 to do, 0 done\n +not tasks .*Review checklist/);
  assert.match(
    stdout,
    /\n +10 +to do +T002 +T001 +Add the order model *\n[^]*With --groups, these 6 would be 2/,
  );
  assert.equal((await rig.run("plan", "run", file, "--groups")).code, 0);
  assert.match(rig.prompt("work", "1"), /cents[^]*SQLite[^]*T001[^]*T004/);
  for (const source of [file, "orders"]) {
    assert.match((await rig.run("plan", "run", source)).stdout, /already done/);
  }
  assert.deepEqual(rig.mergedTasks("iab/orders"), ["orders/1", "orders/2"]);
});

test("a plan's file that an agent ticks, moves or copies stays as it was, and there is one of it", async (t) => {
  const text = "# Shop\n\n- [ ] 1. Move it\n- [ ] 2. Copy it\n";
  const rig = planRig(t, {
    files: { "p.md": text },
    roster: { plans: { review: "off" } },
    work: `mkdir -p done; sed 's/\\[ \\]/[x]/' p.md > done/$task-shop.md; echo "# Shop" > notes$task.md
      if [ $task = 1 ]; then git rm -q p.md; git add -A; git commit -qm moved; fi; ${WRITE}`,
  });
  const { byId } = await rig.finish();
  assert.deepEqual(rig.filesOn(), ["1.txt", "2.txt", "notes1.md", "notes2.md", "p.md", "roster.json"]);
  assert.equal(rig.git("show", "iab/p:p.md"), text.trim());
  assert.deepEqual(byId[1].left_out, ["done/1-shop.md"]);
});
