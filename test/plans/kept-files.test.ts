// Random projects and authors, run as plans on the built file. IAB_MODEL_SEED and IAB_MODEL_RUNS explore further.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { planRig, test } from "./rig.ts";

const RUNS = Number(process.env.IAB_MODEL_RUNS ?? 6);

/** Few enough that authors, commands and rules meet, with names that resemble each other or a pattern. */
const PATHS = [
  "public/404.html",
  "public/500.html",
  "lib/util.js",
  "web/lib/util.js",
  "deps/a/index.js",
  "deps/a/patch.js",
  "package-lock.json",
  "run-1.log",
  "run-2.log",
  "run-*.log",
  "-é [x].txt",
];
const RULES = [
  "lib/",
  "/lib",
  "*.log",
  "!run-2.log",
  "deps/",
  "public/*",
  "!500.html",
  "*.json",
  "*.txt",
];
const GIT_COMMANDS = [
  "add -A",
  "commit -m mine",
  "commit -a --amend -m amended",
  "reset",
  "stash",
  "stash -u",
  "stash -a",
  "stash pop",
  "switch -c side",
  "switch iab-task",
  "switch --detach",
  "mv old.md new.md",
];

const some = (list, maxLength) => fc.uniqueArray(fc.constantFrom(...list), { maxLength });
/** If it `isNeeded`, the tests fail without that file. */
const write = fc.record({
  path: fc.constantFrom(...PATHS),
  stage: fc.constantFrom("", "", "add", "add -f"),
  isNeeded: fc.boolean(),
});
const act = fc.oneof(
  { arbitrary: write, weight: 6 },
  {
    arbitrary: fc.constantFrom(...GIT_COMMANDS).map((words) => ({
      run: `git ${words}`,
    })),
    weight: 5,
  },
  fc.constantFrom(
    {
      run: "git switch -c other; git add -A; git commit -m aside; git switch iab-task",
    },
    { run: 'sh "$RIG/setup"; sh "$RIG/tests"' },
    { run: "rm old.md" },
  ),
  fc.record({ rule: fc.constantFrom(...RULES) }),
);
const task = fc.record({
  // An author writes each file once, and so never destroys its own work.
  acts: fc.uniqueArray(act, {
    minLength: 4,
    maxLength: 10,
    selector: ({ path, run }) => path ?? run,
  }),
  isCutOff: fc.constantFrom(false, false, true),
});
const project = fc.record({
  tracked: some(PATHS, 2),
  rules: some(RULES, 4),
  usersRules: some(RULES, 1),
  setupWrites: some(PATHS, 2),
  verifyWrites: some(PATHS, 2),
  tasks: fc.array(task, { minLength: 3, maxLength: 3 }),
});

const lines = (list) => list.map((line) => `${line}\n`).join("");
const writing = (path, text) => `mkdir -p './${dirname(path)}'; echo '${text}' > './${path}'`;
const textOf = (id, path) => `${id} wrote ${path}`;

/** Notes what it ever staged, and what it leaves in its tree and index. A later round stages what the tests need. */
function authorScript(id, { acts, isCutOff }, outputs) {
  const commandOf = ({ path, stage, rule, run }) =>
    run ??
      (rule ? `echo '${rule}' >> .gitignore` : writing(path, textOf(id, path))) +
        (stage ? `; git --literal-pathspecs ${stage} -- '${path}'` : "");
  const writes = acts.filter(({ path }) => path);
  return lines([
    `if once ${id}; then`,
    ...acts.flatMap((
      act,
    ) => [commandOf(act), `git ls-files -z >> "$RIG/${id}.ever-staged"`]),
    `git ls-files -z > "$RIG/${id}.staged"; : > ${id}.needs`,
    ...writes.map(({ path, isNeeded }) =>
      `grep -qxF '${textOf(id, path)}' './${path}' && mark ${id}.present '${path}'` +
      (isNeeded ? ` && echo '${path}' >> ${id}.needs` : "")
    ),
    `exit ${isCutOff ? 1 : 0}`,
    "elif [ $round -gt 1 ]; then",
    ...outputs.map((path) => `[ -e './${path}' ] || { ${writing(path, "made")}; }`),
    `git --literal-pathspecs add -f --pathspec-from-file=${id}.needs; git ls-files -z >> "$RIG/${id}.ever-staged"`,
    "fi",
  ]);
}

async function runPlan(
  t,
  { tracked, rules, usersRules, setupWrites, verifyWrites, tasks },
) {
  const rig = planRig(t, {
    files: {
      "old.md": "old\n",
      "base.needs": "",
      ...Object.fromEntries(tracked.map((path) => [path, "old\n"])),
    },
    work: '{ . "$RIG/$task.sh"; } > /dev/null 2>&1',
  });
  rig.write(".gitignore", lines(rules));
  rig.git("add", ".gitignore");
  rig.git("commit", "-m", "rules");
  const save = (name, list) => writeFileSync(rig.path(name), lines(list));
  save("ignore", usersRules);
  save("home/.gitconfig", [
    "[user]",
    "name = U",
    "email = u@example.org",
    "[core]",
    `excludesFile = ${rig.path("ignore")}`,
  ]);
  save("setup", setupWrites.map((path) => writing(path, "made")));
  save("tests", [
    'cat ./*.needs | while read -r path; do [ -e "./$path" ] || exit 1; done || exit 1',
    ...verifyWrites.map((path) => writing(path, "made")),
  ]);
  for (const [at, task] of tasks.entries()) {
    save(`t${at}.sh`, [
      authorScript(`t${at}`, task, [...setupWrites, ...verifyWrites]),
    ]);
  }
  rig.plan(
    { setup: 'sh "$RIG/setup"', verify: 'sh "$RIG/tests"' },
    ...tasks.map((_, at) => `t${at}`),
  );
  return { rig, report: await rig.finish() };
}

function checkTask(
  rig,
  { id, commit, left_out, left_out_reasons, recover },
  { acts },
  outputs,
  seen,
) {
  const clone = rig.path(`clone-${id}`);
  rig.git("clone", "-q", ".", clone);
  rig.git("-C", clone, "checkout", "-q", commit);
  const sh = (script, cwd, input) =>
    spawnSync("sh", ["-c", script], {
      cwd,
      env: rig.env,
      input,
      encoding: "utf8",
    });
  const read = (...path) => existsSync(join(...path)) ? readFileSync(join(...path), "utf8") : undefined;
  const noted = (name) => read(rig.root, `${id}.${name}`).split("\0");
  const written = acts.flatMap(({ path }) => path ?? []);
  if (left_out.length > 0) {
    assert.equal(sh(recover, rig.dir, "y\n".repeat(50)).status, 0, recover);
  }

  for (const path of written) {
    const isIgnored = sh(`git check-ignore --no-index './${path}'`, clone).status === 0;
    // A command overwrites its own files, so only their names can be followed.
    const isOutput = outputs.includes(path);
    const isIn = (folder) => isOutput ? !!read(folder, path) : read(folder, path) === `${textOf(id, path)}\n`;
    const isDue = rig.lines(`${id}.present`).includes(path) &&
      (noted("staged").includes(path) || !isIgnored && !isOutput);
    if (isIn(clone)) seen.add("committed");
    else if (isDue) assert.fail(`${id}: ${path} is not committed`);
    else if (!(isOutput && isIgnored)) {
      assert.ok(
        left_out.includes(path),
        `${id}: ${path} is neither committed nor in ${left_out}`,
      );
      assert.ok(
        left_out_reasons[path],
        `${id}: ${path} is left out for no reason`,
      );
      assert.ok(isIn(rig.dir), `${id}: ${recover} does not bring back ${path}`);
      seen.add(isOutput ? "a command's" : isIgnored ? "ignored" : "put aside");
    }
  }
  const added = rig.git(
    "diff",
    "-z",
    "--name-only",
    "--no-renames",
    "--diff-filter=A",
    `${commit}^`,
    commit,
  );
  const strays = added.split("\0").filter((path) =>
    outputs.includes(path) && !noted("ever-staged").includes(path)
  );
  assert.deepEqual(strays, [], `${id}: a command's files are committed`);
  assert.equal(
    sh('sh "$RIG/setup" && sh "$RIG/tests"', clone).status,
    0,
    `${id} fails in a fresh clone`,
  );
}

test("each file that an author wrote is committed or listed, and each commit passes in a fresh clone", {
  timeout: RUNS * 60_000,
}, async (t) => {
  const seen = new Set();
  await fc.assert(
    fc.asyncProperty(project, async (given) => {
      const { rig, report } = await runPlan(t, given);
      for (const [at, task] of report.tasks.entries()) {
        checkTask(rig, task, given.tasks[at], [
          ...given.setupWrites,
          ...given.verifyWrites,
        ], seen);
      }
    }),
    {
      seed: Number(process.env.IAB_MODEL_SEED ?? 1),
      numRuns: RUNS,
      // Each try is a plan's run, so shrinking would take minutes. A failure names its task and file.
      endOnFailure: true,
      unbiased: true,
    },
  );
  assert.deepEqual([...seen].sort(), [
    "a command's",
    "committed",
    "ignored",
    "put aside",
  ]);
});
