import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ticksOf } from "../../lib/ui/page/parts/time-scale.ts";
import { fileOfDiff, outlineDiff } from "../../lib/ui/reads/diff.ts";
import { prose } from "../../lib/ui/reads/prose.ts";
import { test } from "../support/scratch.ts";

test("a patch from git is split by file, and comes in parts", (t) => {
  const cwd = t.folder();
  const env = { PATH: process.env.PATH, HOME: cwd, GIT_CONFIG_NOSYSTEM: "1" };
  const git = (...words) => execFileSync("git", words, { cwd, env });
  const lines = (count) => Array.from({ length: count }, (_, n) => `${n}\n`).join("");
  const tree = (files) => {
    for (const [name, text] of Object.entries(files)) {
      if (text === null) rmSync(join(cwd, name));
      else writeFileSync(join(cwd, name), text);
    }
    git("add", "-A");
    return `${git("write-tree")}`.trim();
  };
  git("init", "-q");
  const before = tree({ "a b": "-- old\n", gone: "x\n", "old é": lines(20) });
  const after = tree({
    "a b": "++ new\ndiff --git a/x b/x\n",
    gone: null,
    "old é": null,
    "new é": lines(20),
    image: "\0\x01",
    long: lines(500),
  });
  const patch = git("diff-tree", "-r", "-p", "-M", "--binary", before, after);
  const { files, total } = outlineDiff(patch);
  assert.deepEqual(
    files.map(({ path, remark, added, removed, lines }) => [path, remark, added, removed, lines.length]),
    [
      ["a b", "", 2, 1, 4],
      ["gone", "deleted", 0, 1, 2],
      ["image", "new, binary", 0, 0, 0],
      ["long", "new", 500, 0, 200],
      ["new é", "renamed from old é", 0, 0, 0],
    ],
  );
  assert.deepEqual([total, outlineDiff(patch, 2).files.length], [5, 2]);
  assert.equal(fileOfDiff(patch, 3, 1000).lines.at(-1), "+499");
});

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
