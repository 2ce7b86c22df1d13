// What iab adds to a task of a plan, with agents and tests that take no time.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onRuntime } from "../../support/product.ts";
import { interleaved, ms, row, timed } from "../figures.ts";
import { outputOf, Rig } from "../rig.ts";

const EDIT = "echo $IAB_TASK_ID > src/0/0.txt";
const AGENT = `cat > /dev/null; if [ $IAB_STEP = work ]; then ${EDIT}; else echo VERDICT: approve; fi`;
// What a script would run for each task: a new tree, a commit, a fast-forward, and the tree's removal.
const BARE_GIT = `set -e; for n in $(seq $1); do
  git worktree add -q --detach ../bare-tree bare; (cd ../bare-tree; IAB_TASK_ID=$$-$n; ${EDIT}; git add -A; git commit -qm task)
  git -C ../bare-tree branch -f bare HEAD; git worktree remove ../bare-tree; done`;

/** A task needs two runs of an agent, and the final review is one more, so it counts as half a task. */
const eachOf = (tasks, took) => took / (tasks + 0.5);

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

/** Returns the function that starts a chain of that many tasks. */
async function repositoryOf(rig, runtime, files) {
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
    return rig.iab(runtime, ["plan", "run", file]);
  };
}

const perTask = (files) =>
  async function ({ rig, runtime }) {
    const tasks = 20;
    const chain = await repositoryOf(rig, runtime, files);
    const script = join(rig.root, "empty.mjs");
    writeFileSync(script, "");
    const { ours, git, empty } = await interleaved(2, {
      ours: async () => eachOf(tasks, await timed(() => outputOf(chain(tasks)))),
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
      figure: (ours - git) / empty,
      unit: " starts",
      must: 5,
      goal: 2,
    })];
  };

export const [planSmall, planLarge] = [perTask(400), perTask(5000)];

const [SHORT, LONG] = [100, 1000];

/**
 * Short chains run one after another beside the long one, so that a change in the machine's speed meets both. Each
 * has a new bus and repository, so that it pays for no history.
 */
export async function planScale({ rig, runtime }) {
  const chain = await repositoryOf(rig, runtime, 400);
  let isOver = false;
  let running;
  const samples = [];
  async function runShortChains() {
    while (!isOver) {
      const own = new Rig(rig.file);
      rig.defer(() => own.close());
      const shortChain = await repositoryOf(own, runtime, 400);
      if (isOver) return;
      running = shortChain(SHORT);
      // The last one is cut off, since it would have the machine to itself.
      await timed(() => outputOf(running)).then(
        (took) => samples.push(eachOf(SHORT, took)),
        (error) => {
          if (!isOver) throw error;
        },
      );
    }
  }
  const [took] = await Promise.all([
    timed(() => outputOf(chain(LONG))).finally(() => {
      isOver = true;
      running?.child.kill("SIGINT");
    }),
    runShortChains(),
  ]);
  const [long, short] = [
    eachOf(LONG, took),
    samples.reduce((sum, sample) => sum + sample, 0) / samples.length,
  ];
  return [row(`A task in a plan of ${LONG.toLocaleString("en")}`, {
    ours: ms(long),
    baseline: `in ${samples.length} plans of ${SHORT} beside it: ${ms(short)}`,
    figure: long / short,
    must: 1.2,
  })];
}
