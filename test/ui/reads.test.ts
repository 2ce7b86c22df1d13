import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { hunksOf, isInHunk } from "../../lib/compat/inter-agent-bus/review/hunks.ts";
import { ticksOf } from "../../lib/ui/page/times.ts";
import { fileOfDiff, outlineDiff } from "../../lib/ui/reads/diff.ts";
import { prose } from "../../lib/ui/reads/prose.ts";
import { test } from "../support/scratch.ts";

/** A scratch repository. `tree` writes files, or removes those given as null, and returns the new tree's id. */
function repository(t) {
  const cwd = t.folder();
  const env = { PATH: process.env.PATH, HOME: cwd, GIT_CONFIG_NOSYSTEM: "1" };
  const git = (...words) => execFileSync("git", words, { cwd, env });
  const tree = (files) => {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(cwd, name)), { recursive: true });
      if (text === null) rmSync(join(cwd, name));
      else writeFileSync(join(cwd, name), text);
    }
    git("add", "-A");
    return `${git("write-tree")}`.trim();
  };
  git("init", "-q");
  return {
    cwd,
    git,
    tree,
    diff: (before, after) => git("diff-tree", "-r", "-p", "-M", "--binary", before, after),
  };
}

test("a patch from git is split by file, and comes in parts", (t) => {
  const { tree, diff } = repository(t);
  const lines = (count) => Array.from({ length: count }, (_, n) => `${n}\n`).join("");
  const before = tree({ "a b": "-- old\n", gone: "x\n", "old é": lines(20) });
  const after = tree({
    "a b": "++ new\ndiff --git a/x b/x\n",
    gone: null,
    "old é": null,
    "new é": lines(20),
    image: "\0\x01",
    long: lines(1500),
  });
  const patch = diff(before, after);
  const { files, total } = outlineDiff(patch);
  assert.deepEqual(
    files.map(({ path, remark, added, removed, lines }) => [path, remark, added, removed, lines.length]),
    [
      ["a b", "", 2, 1, 4],
      ["gone", "deleted", 0, 1, 2],
      ["image", "new, binary", 0, 0, 0],
      ["long", "new", 1500, 0, 1000],
      ["new é", "renamed from old é", 0, 0, 0],
    ],
  );
  assert.deepEqual([total, outlineDiff(patch, 2).files.length], [5, 2]);
  assert.equal(fileOfDiff(patch, 3, 2000).lines.at(-1).text, "+1499");
});

test("a diff's lines have their numbers, even those that look like headers", (t) => {
  const { tree, diff } = repository(t);
  const patch = diff(tree({ f: "same\n-- a/old\nend" }), tree({ f: "same\n++ b/new\n@@ -1 +1 @@\n" }));
  assert.deepEqual(outlineDiff(patch).files[0].lines, [
    { kind: "hunk", text: "@@ -1,3 +1,3 @@" },
    { kind: "same", text: " same", before: 1, after: 1 },
    { kind: "removed", text: "--- a/old", before: 2 },
    { kind: "removed", text: "-end", before: 3 },
    { kind: "same", text: "\\ No newline at end of file" },
    { kind: "added", text: "+++ b/new", after: 2 },
    { kind: "added", text: "+@@ -1 +1 @@", after: 3 },
  ]);
});

test("an empty line that git prints with no space before it has its number too", (t) => {
  const { git, tree, diff } = repository(t);
  git("config", "diff.suppressBlankEmpty", "true");
  const { lines } = outlineDiff(diff(tree({ f: "\na\n\n" }), tree({ f: "\nb\n\n" }))).files[0];
  assert.deepEqual(lines.slice(1).map(({ before, after }) => before ?? after), [1, 2, 2, 3]);
});

test(
  "odd paths are read exactly, for the page and for a review",
  { skip: process.platform === "win32" },
  (t) => {
    const { cwd, tree, diff } = repository(t);
    const paths = [
      "x b/y",
      "notes'",
      'say "é"',
      "space ",
      "a/b/c",
      "tab\there",
      "line\nbreak",
      "back\\slash",
      "-f",
    ];
    const withText = (text) => tree(Object.fromEntries(paths.map((path) => [path, text])));
    const shown = (patch) => outlineDiff(patch).files.map(({ path, remark }) => [path, remark]);
    const expected = (remark) => paths.toSorted().map((path) => [path, remark]);
    const [first, second, binary] = ["one\n", "two\n", "\0"].map(withText);
    assert.deepEqual(shown(diff(first, second)), expected(""));
    assert.deepEqual(shown(diff(second, binary)), expected("binary"));
    for (const path of paths) chmodSync(join(cwd, path), 0o755);
    assert.deepEqual(shown(diff(binary, tree({}))), expected("mode 100644 → 100755"));

    const hunks = hunksOf(`${diff(first, second)}`);
    for (const path of paths) {
      assert.deepEqual(
        [1, 2].map((n) => isInHunk(hunks, path, n)),
        [true, false],
        path,
      );
    }
    for (const other of ["y", "x", "c", "line"]) assert.ok(!isInHunk(hunks, other, 1), other);
  },
);

test("Markdown becomes harmless elements, and links lead only to the web", () => {
  const shown = (text) => prose(text).form[0].children;
  assert.deepEqual(shown("[a](https://example.org/)"), [{
    tag: "a",
    children: ["a"],
    href: "https://example.org/",
  }]);
  for (
    const text of ["[a](javascript:x)", "[a](act)", "![a](https://example.org/a.png)", "a <b onclick=x> & c"]
  ) {
    assert.equal(shown(text).join(""), text);
  }
  assert.equal(prose("_a*".repeat(6000)).form, "plain");
  assert.ok(JSON.stringify(prose(`${"> ".repeat(9000)}deep`)).includes("deep"));
});

test("the timeline's labels never repeat", () => {
  const to = Date.UTC(2030, 0, 15, 7, 3);
  for (let range = 5000; range < 40 * 86400_000; range *= 1.3) {
    for (const width of [280, 1100]) {
      const labels = ticksOf({ from: to - range, to, width }).map(({ label }) => label);
      assert.ok(labels.length > 0 && new Set(labels).size === labels.length, `${range}: ${labels}`);
    }
  }
});
