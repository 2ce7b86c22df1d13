// The manual's worked examples, typed into a shell as they stand, and its links.
import assert from "node:assert/strict";
import { copyFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { shellWord } from "../../lib/base/shell.ts";
import { readRoster } from "../../lib/project/roster-file.ts";
import { BUILT, onRuntime, ROOT, scratchProject, startProcess } from "../support/product.ts";
import { test } from "../support/scratch.ts";

const needsSh = { skip: process.platform === "win32" && "the examples are for sh" };
const read = (page) => readFileSync(join(ROOT, page), "utf8");
const blocks = (text, language) =>
  [...text.matchAll(RegExp(`^\`\`\`${language}\\n([^]*?)^\`\`\``, "gm"))].map(([, body]) => body);

/** Each line of the page's shell blocks, with its exit code and what it printed. */
async function typeIn(t, page, roster) {
  const { root, dir, env } = scratchProject(t);
  if (roster) writeFileSync(join(dir, "roster.json"), roster);
  // Beside its launcher, iab spells the commands that it suggests as the manual does.
  copyFileSync(BUILT, join(root, "iab.mjs"));
  const start = onRuntime(join(root, "iab.mjs")).map(shellWord).join(" ");
  writeFileSync(join(root, "iab"), `#!/bin/sh\nexec ${start} "$@"\n`, { mode: 0o700 });
  const lines = blocks(read(page), "sh").flatMap((block) => block.trim().split("\n"));
  const script = lines.map((line) => `${line}\necho "<<$?>>"`).join("\n");
  const options = { cwd: dir, env: { ...env, PATH: `${root}:${env.PATH}` } };
  const parts = (await startProcess(t, ["sh", "-c", script], options).done).stdout.split(/<<(\d+)>>\n/);
  return lines.map((line, at) => ({ line, output: parts[2 * at], code: Number(parts[2 * at + 1]) }));
}

for (const [page, hasRoster] of [["docs/bus.md", false], ["docs/orchestration.md", true]]) {
  test(`the examples in ${page} do what their comments say`, needsSh, async (t) => {
    const typed = await typeIn(t, page, hasRoster && blocks(read(page), "json")[0]);
    assert.ok(typed.length > 10);
    const plain = (text) => text.replace(/["\s]/g, "").toLowerCase();
    for (const { line, output, code } of typed) {
      const comment = / +# (.*)/.exec(line)?.[1] ?? "";
      assert.equal(code, comment.startsWith("ERROR") ? 1 : 0, `${line}\n${output}`);
      for (const part of comment.split(/…|, |(?<=^ERROR):/)) {
        assert.ok(plain(output).includes(plain(part)), `${line}\n${output}`);
      }
    }
  });
}

test("every roster in the manual is read without a problem", async (t) => {
  const pages = readdirSync(join(ROOT, "docs")).filter((name) => name.endsWith(".md"));
  const rosters = pages.flatMap((name) => blocks(read(`docs/${name}`), "json"))
    .filter((text) => text.includes('"agents":'));
  assert.ok(rosters.length >= 5);
  const path = join(t.folder(), "roster.json");
  for (const text of rosters) {
    writeFileSync(path, text);
    assert.deepEqual((await readRoster(path)).problems, [], text);
  }
});

test("the README lists every page, and every link leads to a file and a heading in it", () => {
  const pages = readdirSync(join(ROOT, "docs")).filter((name) => name.endsWith(".md"));
  const links = ["README.md", ...pages.map((name) => `docs/${name}`)].flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)]
      .map(([, file, heading]) => ({ page, target: file ? join(dirname(page), file) : page, heading }))
  );
  assert.deepEqual(pages.filter((name) => !read("README.md").includes(`(docs/${name})`)), []);
  const anchorOf = (title) => title.toLowerCase().replace(/[^\w -]/g, "").replaceAll(" ", "-");
  for (const { page, target, heading } of links) {
    assert.ok(existsSync(join(ROOT, target)), `${page}: ${target}`);
    if (!heading) continue;
    const anchors = [...read(target).matchAll(/^#+ (.*)/gm)].map(([, title]) => anchorOf(title));
    assert.ok(anchors.includes(heading), `${page}: ${target}#${heading}`);
  }
});
