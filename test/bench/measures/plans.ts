// What iab adds to a task of a plan, with agents and tests that take no time.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onRuntime } from "../../support/product.ts";
import { interleaved, ms, row, timed } from "../figures.ts";
import { outputOf } from "../rig.ts";

const EDIT = "echo $IAB_TASK_ID > src/0/0.txt";
const AGENT = `cat > /dev/null; if [ $IAB_STEP = work ]; then ${EDIT}; else echo VERDICT: approve; fi`;
// What a script would run for each task: a new tree, a commit, a fast-forward, and the tree's removal.
const BARE_GIT = `set -e; for n in $(seq $1); do
  git worktree add -q --detach ../bare-tree bare; (cd ../bare-tree; IAB_TASK_ID=$$-$n; ${EDIT}; git add -A; git commit -qm task)
  git -C ../bare-tree branch -f bare HEAD; git worktree remove ../bare-tree; done`;

/** Makes the rig's folder a repository with that many files and this roster. */
export async function commitProject(rig, files, roster) {
  for (let n = 0; n < files; n++) {
    mkdirSync(join(rig.dir, "src", String(n % 50)), { recursive: true });
    writeFileSync(
      join(rig.dir, "src", String(n % 50), `${n}.txt`),
      `line of file ${n}\n`.repeat(100),
    );
  }
  rig.write("roster.json", JSON.stringify(roster));
  const start =
    "git init -q; git config user.name t; git config user.email t@t; git add -A; git commit -qm start";
  await outputOf(rig.start(["sh", "-ec", `${start}; git branch bare`]));
}

/** Returns the function that times a chain of that many tasks. */
export async function repositoryOf({ rig, runtime }, files) {
  const agents = ["a", "b"].map((name) => ({
    name,
    launch: { command: ["sh", "-c", AGENT] },
  }));
  await commitProject(rig, files, { agents, plans: { verify: "true" } });
  let plans = 0;
  return (tasks) => {
    const file = join(rig.root, `p${++plans}.md`);
    writeFileSync(
      file,
      Array.from({ length: tasks }, (_, n) => `## Task ${n}: Edit\n`).join(""),
    );
    return timed(() => outputOf(rig.iab(runtime, ["plan", "run", file])));
  };
}

const perTask = (files) =>
  async function (context) {
    const { rig } = context;
    const tasks = 20;
    const chain = await repositoryOf(context, files);
    const script = join(rig.root, "empty.mjs");
    writeFileSync(script, "");
    const { ours, git, empty } = await interleaved(2, {
      ours: async () => await chain(tasks) / tasks,
      git: async () =>
        await timed(() => outputOf(rig.start(["sh", "-c", BARE_GIT, "sh", String(tasks)]))) / tasks,
      empty: async () =>
        await timed(async () => {
          for (let n = 0; n < tasks; n++) {
            await outputOf(rig.start(onRuntime(script, "node")));
          }
        }) / tasks,
    }, 0);
    return [row(`A task in a chain, ${files.toLocaleString("en")} files`, {
      ours: ms(ours),
      baseline: `bare git ${ms(git)}; empty script on the machine's Node ${ms(empty)}`,
      ...{ figure: (ours - git) / empty, unit: " starts", must: 5, goal: 2 },
    })];
  };

export const [planSmall, planLarge] = [perTask(400), perTask(5000)];

export async function planScale(context) {
  const chain = await repositoryOf(context, 400);
  const [short, long] = [await chain(100) / 100, await chain(1000) / 1000];
  const figures = {
    ours: ms(long),
    baseline: `of 100: ${ms(short)}`,
    figure: long / short,
    must: 1.2,
  };
  return [row("A task in a plan of 1,000", figures)];
}
