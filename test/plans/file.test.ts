// Reading a plan's file, in the forms that people and models write.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { readPlanFile } from "../../lib/plans/file/plan-file.ts";
import { resolvePlan } from "../../lib/plans/file/resolve.ts";
import { readRequest, readVerdict } from "../../lib/plans/prompts/final-message.ts";
import { test } from "../support/scratch.ts";

const CLEAN = `---
setup: npm install
verify: npm test
review: off
---
# Orders

Text for everyone.

## Task api: Add GET /orders
Pages of 50.

\`\`\`md
## Task fake: inside a fence
\`\`\`

### Details
Newest first.

## Task page: Build the café page
after: none
agent: codex, claude

A table.

## Task docs: Document both
after: api, page
verify: npm run docs

## Notes
Be brief.
`;

function read(t, content, roster = {}) {
  const path = join(t.folder(), "plan.md");
  writeFileSync(path, content);
  const warnings = [];
  const warn = (message) => warnings.push(message);
  const entries = ["claude", "codex"].map((name) => ({ name, launch: { command: [name], mode: "agent" } }));
  const site = {
    roster: { path: "roster.json", entries, problems: [], ...roster },
    host: "desk",
    program: "iab",
    warn,
  };
  const { written, placeOf: _, ...plan } = resolvePlan(readPlanFile(path, "iab", warn, ["claude", "codex"]), {
    fallback: "plan",
  }, site);
  return {
    ...plan,
    shared: written.shared,
    own: written.tasks.map(({ keys }) => keys.verify?.value),
    done: written.tasks.filter(({ isDone }) => isDone).map(({ id }) => id),
    warnings,
  };
}

const outline = ({ tasks }) => tasks.map(({ id, after }) => `${id} after ${after.join("+") || "none"}`);

test("a plan's tasks, keys and shared text", (t) => {
  const plan = read(t, CLEAN, { plans: { verify: "make", rounds: 5 } });
  assert.deepEqual(outline(plan), ["api after none", "page after none", "docs after api+page"]);
  assert.match(plan.tasks[0].text, /^Add GET \/orders\n\nPages of 50[^]*Task fake[^]*Newest first\.$/);
  assert.deepEqual(plan.tasks[1].agents, ["codex", "claude"]);
  assert.equal(plan.shared, "# Orders\n\nText for everyone.\n\n## Notes\nBe brief.");
  const { verify, rounds, review, parallel } = plan.settings;
  assert.deepEqual([verify, rounds, review, parallel, plan.own[2]], [
    "npm test",
    5,
    "off",
    3,
    "npm run docs",
  ]);
});

test("a file as people save it gives the clean one's result", (t) => {
  const utf16 = Buffer.from(`\ufeff${CLEAN.replaceAll("\n", "\r\n")}`, "utf16le");
  for (
    const saved of [
      `\ufeff${CLEAN}`,
      CLEAN.replaceAll("\n", "\r\n"),
      CLEAN.replaceAll("\n", "\r"),
      utf16,
      CLEAN.replace(/^## .*/gm, "\x1b[1m$&\x1b[0m"),
      `\n\n${CLEAN}`,
      CLEAN.trim(),
    ]
  ) {
    assert.deepEqual(read(t, saved), read(t, CLEAN));
  }
  const prints = (content) => read(t, content).tasks.map(({ fingerprint }) => fingerprint);
  for (
    const typed of [
      CLEAN.replaceAll("\n", "  \n"),
      CLEAN.normalize("NFD"),
      CLEAN.replaceAll("## ", "##\u00a0"),
    ]
  ) {
    assert.deepEqual(prints(typed), prints(CLEAN));
  }
});

test("plans that models write run as they are", (t) => {
  const plan = read(
    t,
    `---
title: Orders
---
# Task list: orders
## Context
Old code.
## Task list - phase 1
### Task 1: Schema
**Files:** db.sql
- [ ] write it
---
### **Task 2: API**
- **Depends on:** Task 1 (the schema)
- **Agent**: \`Codex\`
- **Verify:** check that it works; rm -rf nothing
### Task 3 — Page
**Depends on:** None.
**Verify:** \`npm run e2e\`
### Task 4. Docs
Depends on: Tasks 1-2 and 3
### Task #5: Release
after:
  - 4
  - 1
#### Task 5a: a part of it
<!--
## Task 6: left out
-->
`,
  );
  assert.deepEqual(outline(plan), [
    "1 after none",
    "2 after 1",
    "3 after none",
    "4 after 1+2+3",
    "5 after 4+1",
  ]);
  assert.deepEqual(plan.own, [undefined, undefined, "npm run e2e", undefined, undefined]);
  assert.deepEqual(plan.tasks.map(({ title }) => title), ["Schema", "API", "Page", "Docs", "Release"]);
  assert.match(plan.tasks[1].text, /check that it works/);
  assert.deepEqual(plan.tasks[1].agents, ["codex"]);
  assert.match(plan.warnings.join(), /plan\.md:2: iab does not read the key "title"/);
});

test("each mistake is one error with the file, the line and the fix", (t) => {
  const task = "## Task a: A\n";
  for (
    const [content, message] of [
      ["# Just prose\n", /:1: it has no task.*## Task api: .*iab do/],
      [`${task}afer: none\n`, /:2: "afer" is not a task's key; write "after"/],
      [`${task}**Verfiy:** \`x\`\n`, /:2: .*write "verify"/],
      [`${task}after: b\n`, /:2: there is no task "b"/],
      [`${task}\nagent: codx\n`, /:3: the roster has no agent "codx"; write "codex"/],
      [`${task}agent: codex\nreviewer: codex\n`, /:1: task a has no possible reviewer/],
      [`${task}## Task A: Again\n`, /:2: the id "A" is already used on line 1/],
      [`${task}after: b\n## Task b: B\n`, /:2: .*cycle: a after b after a/],
      [`${task}after: a\n`, /:2: .*cycle/],
      ["## Task a*b: A\n", /:1: "a\*b" cannot be a task's id/],
      ["# Task 1: A\n", /:1: .*level 2 or 3/],
      [`${task}\`\`\`js\ncode\n## Task b: B\n`, /:2: this code fence is never closed/],
      [`---\nverfy: x\n---\n${task}`, /:2: "verfy" is not a plan's key; write "verify"/],
      [`---\nsetup: x\nbudget: 5\n---\n${task}`, /:3: .*write "budget_usd"/],
      [`---\nsetup: x\nrounds: many\n---\n${task}`, /:3: rounds must be a whole number/],
      [`---\nname: a..b\n---\n${task}`, /:2: "a..b" cannot name a plan/],
      [`---\nsetup: x\nverify: echo a: b\n---\n${task}`, /:3: .*not valid YAML.*quotes/],
      [`---\nverify: x\n${task}`, /:1: the front matter does not end/],
      [Array.from({ length: 1001 }, (_, at) => `## Task ${at}: T\n`).join(""), /:1001: .*at most 1000 tasks/],
      [task + "x".repeat(2 ** 20), /over the limit of 1 MiB/],
    ]
  ) assert.throws(() => read(t, content), { message }, content.slice(0, 60));
  assert.throws(() => read(t, task, { plans: { paralel: 2 } }), /roster\.json: plans: .*write "parallel"/);
});

test("markers count only on the first or last line, and only a plain approval approves", () => {
  const verdicts = {
    approved: [
      "VERDICT: approve",
      "Fine.\n\n**VERDICT: approve**\n",
      "## Verdict: Approved.\nFine.",
      "**VERDICT:** `approve`",
    ],
    changes: ["VERDICT: changes\nFix x.", "Fix x.\nVERDICT: changes requested"],
    no_verdict: [
      "",
      "I approve.",
      "a\nVERDICT: approve\nb",
      "VERDICT: approve if x is fixed",
      "VERDICT: approve\nVERDICT: changes",
      "> VERDICT: approve",
    ],
  };
  for (const [outcome, messages] of Object.entries(verdicts)) {
    for (const message of messages) assert.equal(readVerdict(message).outcome, outcome, message);
  }
  assert.equal(readVerdict("VERDICT: changes\nFix x.").text, "Fix x.");
  assert.deepEqual(readRequest("Tried.\n  **QUESTION:** which?"), {
    outcome: "question",
    text: "which?\n\nTried.",
  });
  assert.equal(readRequest("Done.\nERROR: was the log's word\nAll well."), undefined);
});

test("text that is costly to parse as inline Markdown is only passed on", (t) => {
  const text = "_a*".repeat(300_000);
  assert.ok(read(t, `## Task a: A\n${text}\n`).tasks[0].text.endsWith(text));
});
