import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { hunksOf, isInHunk } from "../../../lib/compat/inter-agent-bus/review/hunks.ts";
import { checkedVerdict } from "../../../lib/compat/inter-agent-bus/review/verdict.ts";
import { has } from "../../bus/shorthand.ts";
import { scratchProject } from "../../support/product.ts";
import { test } from "../../support/scratch.ts";

const DIFF = `diff --git a/a.sql b/a.sql
--- a/a.sql
+++ b/a.sql
@@ -10,2 +10,2 @@
--- a comment
+++ b/decoy
 same
@@ -40 +40,2 @@
 same
+added
diff --git a/gone b/gone
--- "a/g\\303\\251 ne"
+++ /dev/null
@@ -1,2 +0,0 @@
-one
-two
`;

test("a verdict needs the nonce, the form, and findings inside the diff's hunks", () => {
  const finding = (file, line, severity = "minor") => ({ file, line, severity, title: "t", detail: "d" });
  const answer = (more) => JSON.stringify({ nonce: "n", verdict: "request_changes", findings: [], ...more });
  const check = (output) => checkedVerdict(output, "n", hunksOf(DIFF));
  const sound = answer({ findings: [finding("a.sql", 10), finding("b/a.sql", 41), finding("gé ne", 2)] });
  for (const output of [sound, `Here {it} is:\n\`\`\`json\n${sound}\n\`\`\`\n`]) {
    assert.equal(check(output), sound);
  }
  const refusals = [
    ["Looks good", /no JSON/],
    [answer({ nonce: "other" }), /nonce/],
    [`\`\`\`json\n${answer({ verdict: "approve" })}\n\`\`\`\nWait, a bug: ${sound}`, /disagree/],
    [`${answer({ verdict: "approve" })}\nVERDICT: changes`, /disagree/],
    [sound.replace(/}$/, ',"verdict":"approve"}'), /disagree/],
    [answer({ verdict: "fine" }), /verdict is wrong/],
    [answer({ findings: [finding("a.sql", 10, "nit")] }), /severity is wrong/],
    ...[["a.sql", 12], ["a.sql", 9], ["decoy", 40]].map((
      place,
    ) => [answer({ findings: [finding(...place)] }), /in no hunk/]),
  ];
  for (const [output, cause] of refusals) {
    assert.match(check(output), RegExp(`^ERROR: .*${cause.source}`));
    assert.ok(check(output).endsWith(output));
  }
});

test("a diff may have CRLF, a hunk that was cut short, or come from diff -u", () => {
  const plain =
    "--- old\\name\t2030-01-01\n+++ src\\name\t2030-01-01\n@@ -1 +1 @@\n-a\n\\ Kein Zeilenumbruch\n+b\n";
  const cutShort = "diff --git a/cut b/cut\n--- a/cut\n+++ b/cut\n@@ -1,9 +1,9 @@\n same\n";
  const hunks = hunksOf(
    `${plain}--- ./x\n+++ ./x\n@@ -0,0 +1 @@\n+a\n${cutShort}${DIFF}`.replaceAll("\n", "\r\n"),
  );
  assert.equal(hunks.length, 6);
  for (const [file, line] of [["src\\name", 1], ["x", 1], ["./a.sql", 11], ["gé ne", 1]]) {
    assert.ok(isInHunk(hunks, file, line), file);
  }
});

test("review publishes a command's verdict on what is staged, or its raw output as an error", {
  skip: process.platform === "win32",
}, async (t) => {
  const { dir, env, run, json } = scratchProject(t, {
    agents: [{ name: "big" }, { name: "small", context_window: 10 }],
  });
  const git = (...words) => execFileSync("git", words, { cwd: dir, env });
  git("init", "-q");
  const review = (...words) => run("review", "--agent", ...words);
  assert.match((await review("big", "--staged", "--", "cat")).stdout, /^ERROR: the diff is empty/);
  writeFileSync(join(dir, "new.txt"), "hello\n");
  git("add", "new.txt");
  const reviewer = `request=$(cat); echo "$request" | grep -qx +hello || exit 1
    echo '{"nonce":"'$(echo "$request" | sed -n 's/^NONCE: //p')'","verdict":"request_changes","findings":[{"file":"new.txt","line":1,"severity":"major","title":"t","detail":"d"}]}'`;
  const sound = await review(
    "big",
    "--staged",
    "--task-id",
    "r1",
    "--lease",
    "900",
    "--task-timeout",
    "200",
    "--",
    "sh",
    "-c",
    reviewer,
  );
  assert.equal(sound.code, 0, sound.stdout + sound.stderr);
  has(JSON.parse(sound.stdout), { verdict: "request_changes" });
  has(await json("result", "r1"), { status: "done", author: "big", content: sound.stdout.trim() });

  const echo = await review("big", "--diff", "-", "--task-id", "r2", "--", "cat", { input: DIFF });
  assert.equal(echo.code, 1);
  assert.match((await json("result", "r2")).content, /^ERROR: [^]*\+added/);
  assert.match((await review("small", "--staged", "--", "cat")).stdout, /^ERROR: .*context_window is 10/);
  assert.deepEqual((await json("state")).completed_tasks, ["r1", "r2"]);
});
