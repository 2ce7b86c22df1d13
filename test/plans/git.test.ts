// The user's repository, and what agents do to theirs.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { alone, planRig, test, VERIFY, WRITE } from "./rig.ts";

/** Every file's bytes, except git's objects and the plan's own refs. */
function contents(folder) {
  const isPlans = (path) => /^\.git\/(objects|(logs\/)?refs\/(heads\/)?iab)\//.test(path);
  const files = readdirSync(folder, { recursive: true }).filter((path) =>
    !isPlans(path) && statSync(join(folder, path)).isFile()
  );
  return Object.fromEntries(files.sort().map((path) => [path, readFileSync(join(folder, path), "hex")]));
}

test("from a dirty linked tree with no identity, and hooks and signing turned off, nothing of the user's changes", async (t) => {
  const rig = planRig(t, {
    folder: "my shöp/main",
    work:
      `git stash pop; git stash clear; git config user.name Agent; git config user.email a@b; git config commit.gpgSign false
      ${WRITE}; git switch -qc mine; git add -A; git commit -qm x; git commit -q --amend -m y; git checkout -q --detach
      git branch -f main; git tag agents; git push; echo after > "$task é.txt"; mark seen "$(cat README.md)"; rm -rf .git`,
  });
  rig.env.IAB_HOME = join(rig.home, "dätä folder");
  const linked = join(rig.root, "my shöp", "linked trée");
  rig.git("worktree", "add", "-q", "-b", "feature", linked);
  rig.git("-C", linked, "commit", "--allow-empty", "-m", "only on feature");
  rig.write("README.md", "stashed\n");
  rig.git("stash");
  for (const [name, text] of [["README.md", "dirty\n"], ["staged.txt", "s\n"], ["untracked.txt", "u\n"]]) {
    writeFileSync(join(linked, name), text);
  }
  rig.git("-C", linked, "add", "staged.txt");
  for (const hook of ["post-checkout", "reference-transaction", "pre-commit", "post-index-change"]) {
    rig.write(`.git/hooks/${hook}`, '#!/bin/sh\necho $0 >> "$RIG/hooks"; exit 1\n');
    chmodSync(join(rig.dir, ".git/hooks", hook), 0o755);
  }
  for (
    const setting of [
      "commit.gpgSign true",
      "gpg.program false",
      "user.useConfigOnly true",
      "core.splitIndex true",
    ]
  ) {
    rig.git("config", ...setting.split(" "));
  }
  rig.plan({ verify: "git status --short", hooks: "off", sign: "off" }, alone("x"), alone("y"));
  const before = [contents(rig.dir), contents(linked)];
  // As inside a git hook.
  const env = {
    GIT_DIR: join(rig.dir, ".git"),
    GIT_INDEX_FILE: join(rig.dir, ".git/index"),
    GIT_WORK_TREE: rig.dir,
  };
  const { code, stdout, stderr } = await rig.run("plan", "run", join(rig.dir, "p.md"), { cwd: linked, env });
  assert.equal(code, 0, stdout + stderr);
  assert.match(stderr, /uncommitted changes are not included.*README\.md/);
  assert.deepEqual([contents(rig.dir), contents(linked)], before);
  assert.deepEqual([rig.lines("hooks"), rig.lines("seen")], [[], ["shop", "shop"]]);
  assert.equal(rig.git("rev-parse", "iab/p~2"), rig.git("rev-parse", "feature"));
  assert.equal(
    rig.git("-c", "core.quotePath=false", "diff", "--name-only", "feature", "iab/p"),
    "x é.txt\nx.txt\ny é.txt\ny.txt",
  );
  rig.git("fsck", "--strict");
});

test("ids that are no refs or folders work, and so do links, modes and a file that becomes a folder", async (t) => {
  const rig = planRig(t, {
    files: { file: "f\n", "folder/inner": "i\n" },
    work: `if once first; then rm -r file folder; mkdir file; echo x > file/now; ln -s file folder
      echo > run.sh; chmod +x run.sh; echo > "$(printf 'caf\\351')"; fi; echo "$task" >> ids.txt`,
  });
  const ids = ["a..b", "x.lock", "a/../../b", "a", "é@1"];
  rig.plan({ review: "off" }, ...ids);
  await rig.finish();
  assert.deepEqual(rig.mergedTasks(), ids.map((id) => `p/${id}`));
  assert.deepEqual(rig.git("ls-tree", "-r", "--format=%(objectmode) %(path)", "iab/p").split("\n"), [
    '100644 "caf\\351"',
    "100644 file/now",
    "120000 folder",
    "100644 ids.txt",
    "100644 roster.json",
    "100755 run.sh",
  ]);
});

test("merging waits while the branch is checked out, and keeps the commit that the user adds", async (t) => {
  const rig = planRig(t, { work: `mark working; gate go; ${WRITE}`, verify: 'mark tested "$(ls | xargs)"' });
  rig.plan({ verify: VERIFY }, "x");
  const running = rig.start("plan", "run", "p.md");
  await rig.marked("working");
  rig.git("switch", "iab/p");
  rig.open("go");
  await rig.says(running, /merging waits while iab\/p is checked out/);
  const { status, needs } = (await rig.show()).byId.x;
  assert.deepEqual([status, needs.kind, rig.mergedTasks()], ["merging", "checked_out", []]);
  assert.match((await rig.json("status")).attention[0].next, /^git -C .* switch/);
  rig.write("mine.txt", "mine\n");
  rig.git("add", "mine.txt");
  rig.git("commit", "-m", "mine");
  rig.git("switch", "main");
  assert.equal((await running.done).code, 0);
  assert.equal(rig.git("log", "--format=%s", "iab/p"), "Do x\nmine\nfirst");
  assert.equal(rig.lines("tested").at(-1), "README.md mine.txt roster.json x.txt");
});

test("a branch that iab did not make is refused, and one that was deleted is not made again", async (t) => {
  const rig = planRig(t, {});
  rig.plan({}, "x");
  for (const branch of ["iab/p", "iab", "iab/p/x"]) {
    rig.git("branch", branch);
    assert.match(
      (await rig.run("plan", "run", "p.md")).stdout,
      RegExp(`^ERROR: the branch ${branch} is in the way`),
    );
    rig.git("branch", "-D", branch);
  }
  const { tip } = await rig.finish();
  rig.git("branch", "-D", "iab/p");
  rig.plan({}, "x", "y");
  assert.match((await rig.runPlan()).needs.text, RegExp(`git branch iab/p ${tip}`));
  rig.git("branch", "iab/p", tip);
  await rig.finish();
});

test("a tree has the submodules, filtered files and tags of a shallow checkout, and the project's subfolder", async (t) => {
  const library = planRig(t, { files: { "lib.txt": "library\n" } });
  const rig = planRig(t, {
    files: { ".gitattributes": "*.big filter=store\n", "data.big": "POINTER\n", "app/README.md": "app\n" },
    work: `if once edits-submodule; then echo mine >> ../vendor/lib.txt; fi; ${WRITE}`,
    verify:
      `test "$(cat ../vendor/lib.txt ../data.big | xargs) $(git tag)" = "library pointer v1" && git log --oneline`,
  });
  const allow = ["-c", "protocol.file.allow=always"];
  rig.git(...allow, "submodule", "add", library.dir, "vendor");
  rig.git("mv", "roster.json", "app");
  rig.git("commit", "-m", "vendor");
  rig.git("tag", "v1");
  const clone = join(rig.root, "clone");
  rig.git(...allow, "clone", "-q", "--depth=1", "--recurse-submodules", `file://${rig.dir}`, clone);
  // As Git LFS does it: the repository holds one text, and the checkout another.
  rig.git("-C", clone, "config", "filter.store.smudge", "tr A-Z a-z");
  rig.git("-C", clone, "config", "filter.store.clean", "tr a-z A-Z");
  rig.plan({ verify: VERIFY }, "x");
  await rig.ok("plan", "run", join(rig.dir, "p.md"), { cwd: join(clone, "app") });
  assert.equal(rig.git("-C", clone, "diff", "--name-only", "main", "iab/p"), "app/x.txt");
  assert.match(rig.prompt("work", "x"), /changed files in the submodule vendor/);
});

test("without git, or with an old one, a plan says so and the rest of iab works", async (t) => {
  const rig = planRig(t, {});
  rig.plan({}, "x");
  const bin = rig.path("bin");
  mkdirSync(bin);
  const env = { PATH: bin };
  assert.match(
    (await rig.run("plan", "run", "p.md", { env })).stdout,
    /^ERROR: git was not found.*Install git 2\.38/,
  );
  await rig.ok("push", "a", "t1", "work", { env });
  writeFileSync(join(bin, "git"), "#!/bin/sh\necho git version 2.34.1\n", { mode: 0o755 });
  assert.match((await rig.run("do", "x", { env })).stdout, /^ERROR: .*too old \(git version 2\.34\.1\)/);
  assert.equal(existsSync(join(rig.env.IAB_HOME, "plans")), false);
});

test("a launch line may name a script that is not committed, and take its prompt as a file", async (t) => {
  const rig = planRig(t, { agents: [["a", { command: ["./bin/agent", "{prompt_file}", "{cwd}"] }]] });
  rig.write("real-agent", '#!/bin/sh\ngrep -c "Do x" "$1" > "$2/seen.txt"\n');
  chmodSync(join(rig.dir, "real-agent"), 0o755);
  mkdirSync(join(rig.dir, "bin"));
  symlinkSync("../real-agent", join(rig.dir, "bin/agent"));
  rig.plan({ review: "off" }, "x");
  await rig.finish();
  assert.equal(rig.git("show", "iab/p:seen.txt"), "1");
});

test("an unfinished plan goes on after its project is renamed and adopted", async (t) => {
  const rig = planRig(t, { work: `${WRITE}; [ $task$round != y1 ] || echo "QUESTION: sure?"` });
  rig.plan({}, "x", "y");
  await rig.runPlan();
  const cwd = join(rig.root, "store");
  renameSync(rig.dir, cwd);
  await rig.ok("adopt", rig.dir, { cwd });
  await rig.ok("answer", "p/y", "yes", { cwd });
  assert.match(await rig.ok("plan", "run", "p.md", { cwd }), /2 of 2 tasks merged/);
});

test("a step inherits neither git's location nor a variable that its launch block removes", async (t) => {
  const report = (who) =>
    `mark variables "${who} \${GIT_DIR-no} \${GIT_INDEX_FILE-no} \${SECRET-no} \${OTHER-no}"`;
  const launch = { env: { SECRET: null } };
  const rig = planRig(t, {
    agents: [["a", launch], ["b", launch]],
    work: `${report("work")}; touch x.txt`,
    review: `${report("review")}; echo "VERDICT: approve"`,
    verify: report("verify"),
  });
  const git = rig.path("elsewhere.git");
  Object.assign(rig.env, { GIT_DIR: git, GIT_INDEX_FILE: `${git}/index`, SECRET: "secret", OTHER: "kept" });
  rig.plan({ verify: VERIFY, env: ["SECRET"] }, "x");
  await rig.finish();
  // A launch block is about its agent, so the plan's own commands still get the variable.
  const verify = "verify no no secret kept";
  assert.deepEqual(rig.lines("variables"), [verify, "work no no no kept", verify, "review no no no kept"]);
});

test("git in a tree has the checkout's filters, branches, submodules and missing objects, and cannot push", async (t) => {
  const library = planRig(t, { files: { "lib.txt": "library\n" } });
  const rig = planRig(t, {
    files: { ".gitattributes": "*.sec filter=crypt\n", "x.sec": "frperg\n", "old.txt": "old\n" },
    work: `set -e; test -z "$(git status --short)"; git checkout -- x.sec; test "$(cat x.sec)" = secret
      git diff main origin/main; git show HEAD | grep -q '^-old'
      git submodule update --init; test -e vendor/lib.txt
      if git push origin HEAD:refs/heads/pushed; then exit 1; fi; echo more >> x.sec`,
  });
  const allow = ["-c", "protocol.file.allow=always"];
  rig.git(...allow, "submodule", "add", library.dir, "vendor");
  rig.git("rm", "old.txt");
  rig.git("commit", "-m", "vendor");
  rig.git("config", "uploadpack.allowFilter", "true");
  const clone = join(rig.root, "clone");
  rig.git(...allow, "clone", "-q", "--filter=blob:none", "--recurse-submodules", `file://${rig.dir}`, clone);
  // As git-crypt does it: the filter finds its key in the repository's folder.
  mkdirSync(join(clone, ".git/crypt"));
  writeFileSync(join(clone, ".git/crypt/key"), "n-za-m");
  for (const way of ["clean", "smudge"]) {
    rig.git(
      "-C",
      clone,
      "config",
      `filter.crypt.${way}`,
      'tr a-z "$(cat "$(git rev-parse --git-dir)/crypt/key")"',
    );
  }
  rig.plan({ review: "off" }, "x");
  await rig.ok("plan", "run", join(rig.dir, "p.md"), { cwd: clone });
  assert.equal(rig.git("-C", clone, "diff", "--name-only", "main", "iab/p"), "x.sec");
  assert.equal(rig.git("-C", clone, "show", "iab/p:x.sec"), "frperg\nzber");
  assert.equal(rig.git("branch", "--list", "pushed"), "");
});

const NEW_GIT = process.env.IAB_TEST_NEW_GIT;

test(
  "a plan runs in a reftable repository, on Deno too",
  { skip: !NEW_GIT && "needs IAB_TEST_NEW_GIT" },
  async (t) => {
    const rig = planRig(t, {
      work: `git diff main && ${WRITE}`,
      env: { PATH: `${dirname(NEW_GIT)}:${process.env.PATH}` },
    });
    const git = (...words) => String(execFileSync(NEW_GIT, words, { cwd: rig.dir, env: rig.env })).trim();
    git("refs", "migrate", "--ref-format=reftable");
    rig.plan({}, "x");
    await rig.ok("plan", "run", "p.md", { runtime: process.env.IAB_TEST_DENO });
    assert.equal(git("diff", "--name-only", "main", "iab/p"), "x.txt");
  },
);
