// Each line of a plan that looks like a task or a key is obeyed or refused, and prose is neither.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { readPlanFile } from "../../lib/plans/file/plan-file.ts";
import { test } from "../support/scratch.ts";

const F = "```";
const TWO = "## Task api: API\nWords.\n\n## Task 1: One\nWords.\n";

function reader(t) {
  const path = join(t.folder(), "plan.md");
  return (content) => {
    writeFileSync(path, content);
    const warnings = [];
    const plan = readPlanFile(path, "iab", (message) => warnings.push(message), ["claude", "codex"]);
    return { ...plan, warnings, ids: plan.tasks.map(({ id }) => id) };
  };
}

test("front matter below a title is obeyed, and a rule below a title is none", (t) => {
  const read = reader(t);
  const plan = read(`# Orders\n\n---\nreview: human\nprotect: |\n  a\n  b\nbudget_usd: 5\n---\n${TWO}`);
  assert.deepEqual(plan.settings, { review: "human", protect: ["a", "b"], budget_usd: 5 });
  assert.deepEqual([plan.shared, plan.locate("review").split(":").at(-1)], ["# Orders", "4"]);
  assert.deepEqual(read(`# Orders\n\n---\nGoal: sell more\n---\n${TWO}`).settings, {});
});

test("a value that YAML would alter is refused, and as quoted it is the text as typed", (t) => {
  const read = reader(t);
  const verify = (value) => read(`---\nrounds: 2\nverify: ${value}\n---\n${TWO}`).settings.verify;
  for (const value of ["! grep BAD f", "!grep BAD f", "&a make", 'grep "a # b" f', "echo #1", "[ -f x ]"]) {
    assert.throws(() => verify(value), /plan\.md:3: .*single quotes/, value);
    assert.equal(verify(`'${value}'`), value);
    assert.equal(verify(`|\n  ${value}`), value);
  }
  for (const value of ["\n  - make\n  - ! grep BAD f", "\n  make\n  false", '"grep \\bx f"']) {
    assert.throws(() => verify(value), /plan\.md:3: in verify, YAML would/, value);
  }
  assert.equal(verify("make test # it's quick"), "make test");
  assert.equal(verify("[make, make test]"), "make\nmake test");
  assert.throws(() => verify("a\nVerify: b"), /:4: verify is given twice/);
  assert.throws(() => read(`---\nverify: a\n## Task 0: Lost\n---\n${TWO}`), /:1: .*does not end/);
});

const TASKS = [
  "## Task ID: x",
  "### 🚀 Task ID: x",
  "## **Task ID:** x",
  "<details>\n## Task ID: x",
  "Task ID: x\n---",
];
const NEAR_TASKS = [
  ...[
    "## Task ID (optional): x",
    "## Task ID x",
    "##Task ID: x",
    "# Task ID: x",
    "#### Task ID: x",
    "**Task ID: x**",
  ],
  ...[
    "- [ ] Task ID: x",
    "Task ID: x",
    "## Taks ID: x",
    "## 3. Task ID: x",
    "## ~~Task ID: x~~",
    "## ✅ Task ID: x",
  ],
  ...[
    "    ## Task ID: x",
    "<h2>Task ID: x</h2>",
    "## Step ID: x",
    "## Phase 2, Task ID: x",
    "## Task page - Build it",
  ],
  ...["## Task: ID", "## Task page", "## Task ID: x (after: api)"],
];
const NEAR_KEYS = [
  ...[
    "agent: codex",
    "- **Reviewer:** claude",
    "verify: ./check",
    "**Verify:** `make`",
    "review: human",
    "afer: apx",
  ],
  ...[
    "**Review:** human",
    "budget_usd = 5",
    "protect: tests/",
    "setup: npm ci",
    "after: apx",
    "after:",
    "reveiw: off",
  ],
];
const PROSE = [
  ...[
    "Review: the team reads it on Monday.",
    "**Verify:** that the page loads",
    "Before: 3\nAfter: 1",
    "- agent: string",
  ],
  ...[
    "After: the page loads at once",
    "timeout: 30",
    "Task runner: vitest",
    "- Task 1: comes first",
    "> ## Task 77: quoted",
  ],
  ...[
    "Task 12 of the old plan is void.",
    "**Dependencies:** none",
    "<!--\n## Task 78: left out\n-->",
    "#### Step 1: Test",
  ],
  `${F}yaml\nreview: off\n## Task 79: example\n${F}`,
  `${F}markdown\n# Guide\n${F}sh\n# install\n${F}\n## Use\nRun:\n\n${F}\n# go\n${F}\n## End\n${F}`,
  `${F}md\n${F}sh\nmake\n${F}\n## Task 80: example\n${F}`,
];

test("what only looks like a task or a key is refused with its line", (t) => {
  const read = reader(t);
  for (const line of [...NEAR_TASKS, ...NEAR_KEYS]) {
    assert.throws(() => read(`${TWO}\n${line.replace("ID", "2")}\n`), /plan\.md:7: .*[;.] \w+ /, line);
  }
  for (const line of ["review: human", "verify: make", "agent: codex", "timeout: 1h", "after: api"]) {
    assert.throws(() => read(`Intro.\n${line}\n${TWO}`), /plan\.md:2: .*looks like a key/, line);
  }
  assert.throws(() => read(`${TWO}${F}js\n## Task 2: x\n${F}js\n${F}\n`), /:6: .*task on line 7/);
  assert.throws(() => read(`${TWO}${F}js\n## Task 2: x\n${F}\ny\n${F}\n`), /:6: .*task on line 7/);
  assert.throws(() => read(`${TWO}<!--\n## Task 2: x\n`), /:6: this comment is never closed/);
});

test("prose, examples and nested fences stay whole in their task", (t) => {
  const read = reader(t);
  const text = ["Words.", ...PROSE, "> ".repeat(5000) + "deep"].join("\n\n");
  const plan = read(
    `# Task manager: plan\n## Task Summary\n## Task management\n${TWO}## Task 2: x\n${text}\n## Task 3: y`,
  );
  assert.deepEqual([plan.ids, plan.warnings, plan.tasks[2].after], [["api", "1", "2", "3"], [], ["1"]]);
  assert.equal(plan.tasks[2].text, text);
});

test("the order of tasks is obeyed below a task's first sentence", (t) => {
  const read = reader(t);
  for (
    const line of [
      "after: api",
      "**Depends on:** Task api",
      "- Blocked by: `api`",
      "After: api",
      "- **After:** api",
    ]
  ) {
    assert.deepEqual(read(`${TWO}## Task 2: x\nWords.\n${line}\n`).tasks[2].after, ["api"], line);
  }
});

test("a task is done if its heading's box is ticked, or all its boxes are", (t) => {
  const { tasks } = reader(t)(
    "## [x] Task a: A\n- [ ] x\n## Task b: B [X]\n## Task c: C\n- [x] x\n  1. [X] y\n## Task d: D\n- [x] x\n- [-] y\n" +
      `## Task e: Fix a[x]\n${F}\n- [x] x\n${F}\n- [x](link)\n## [ ] Task f: F\n- [x] x\n`,
  );
  assert.deepEqual(tasks.filter(({ isDone }) => isDone).map(({ id }) => id), ["a", "b", "c"]);
});

test("a task that is only said to be done gets a warning", (t) => {
  const { warnings } = reader(t)(
    "## Task a: A ✅\n## Task b: B\n**Status:** Done\n## Task c: C\nShow ✅ when (done).\n",
  );
  assert.deepEqual(warnings.map((warning) => /task (\w) will run.*\[x\]/.exec(warning)?.[1]), ["a", "b"]);
});

test("in random plans, no task, key or line of text is lost", (t) => {
  const read = reader(t);
  const piece = (kind, weight, texts) => ({
    weight,
    arbitrary: fc.constantFrom(...texts).map((text) => ({ kind, text })),
  });
  const pieces = fc.oneof(
    piece("task", 12, TASKS),
    piece("task", 1, NEAR_TASKS.filter((text) => !text.includes("Step"))),
    piece("prose", 20, [
      ...PROSE.filter((text) => !/^timeout|^After|^- agent/.test(text)),
      "## Notes",
      "---",
    ]),
    piece("after", 3, ["after: api", "**Depends on:** api"]),
    piece("key", 1, ["agent: codex", "verify: make", "review: human"]),
    piece("unclosed", 1, [`${F}js`, "<!--"]),
  );
  let accepted = 0;
  fc.assert(
    fc.property(fc.array(pieces, { maxLength: 12 }), (drawn) => {
      const texts = drawn.map(({ text }, at) => text.replace("ID", `${100 + at}`));
      let plan;
      try {
        plan = read([TWO, ...texts].join("\n\n"));
      } catch (error) {
        assert.match(error.message, /plan\.md:\d+: /);
        return assert.ok(
          drawn.some(({ kind, text }) => kind !== "prose" && !TASKS.includes(text)),
          error.message,
        );
      }
      accepted++;
      const kept = [plan.shared, ...plan.tasks.map(({ text }) => text)].join("\n");
      let [task, isCode] = [plan.tasks[1], false];
      for (const [at, { kind, text }] of drawn.entries()) {
        isCode ||= kind === "unclosed";
        if (kind === "task" && !(isCode && !/^#+ .{0,3}Task \w+:/mu.test(text))) {
          assert.ok(task = plan.tasks.find(({ id }) => id === `${100 + at}`), texts[at]);
        }
        // After a fence that is not closed, an example's heading may end the task, and the rest is shared.
        const parts = isCode ? text.split("\n") : [text];
        if (kind === "prose" && text !== "---") assert.ok(parts.every((part) => kept.includes(part)), text);
        if (kind === "after" && !isCode) assert.deepEqual(task.after, ["api"]);
        if (kind === "key" && !isCode) assert.equal(task.keys[text.split(":")[0]]?.value, text.split(" ")[1]);
      }
    }),
    { seed: 20, numRuns: 2000 },
  );
  assert.ok(accepted > 1000, `only ${accepted} plans were accepted`);
});
