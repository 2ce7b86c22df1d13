// The user's own work on the branches of plans that are running.
import { sleep } from "../../../lib/base/time.ts";
import { randomStream } from "../chaos.ts";

/** Longer than any process is stopped, so a merge that was under way has ended. */
const PAUSE_MS = 2000;

export const BRANCH_ACTS = {
  commit: addCommit,
  drop: addAndDropCommit,
  rebase: stopInRebase,
};

export async function workOnBranches({ project, plans, seed, over }) {
  const random = randomStream(seed, "branches");
  const pause = () => sleep(PAUSE_MS, over);
  for (
    let deck = [];
    !over.aborted;
    await sleep(random.next() * 2 * PAUSE_MS, over)
  ) {
    const plan = random.pick(
      plans.filter(({ name, report, isReplaying }) =>
        (isReplaying || report?.state !== "done") &&
        project.git("for-each-ref", `refs/heads/iab/${name}`)
      ),
    );
    if (!plan) continue;
    if (deck.length === 0) deck = random.shuffle(Object.keys(BRANCH_ACTS));
    try {
      if (plan.isReplaying) {
        // Each has to be replayed too, so a user who never stopped would never see the end.
        if (plan.commitsToAdd-- > 0) addCommit(project, plan);
      } else {
        await (plan.usersAct = BRANCH_ACTS[deck.at(-1)](project, plan, pause));
        project.note("did", plan.name, `user ${deck.pop()}`);
      }
    } catch (error) {
      // A merge got there first.
      if (!/cannot lock ref/.test(error.message)) throw error;
    }
  }
}

/** The entries of a commit's top folder, as `git mktree` reads them. */
const entriesOf = (project, commit) => project.git("ls-tree", commit).split("\n");
const treeOf = (project, entries) => project.git("mktree", { input: `${entries.join("\n")}\n` });

/** A newer base for the plan, which conflicts with the tasks that wrote to the shared file. */
export function newBase(project, plan) {
  const blob = project.git("hash-object", "-w", "--stdin", { input: "first\nfrom main\n" });
  const entries = entriesOf(project, "main").map((entry) => entry.replace(/\w+(?=\tshared\.txt$)/, blob));
  const subject = `The user's own base for ${plan.name}`;
  plan.usersCommits.push(subject);
  return project.git("commit-tree", "-p", "main", "-m", subject, treeOf(project, entries));
}

function addCommit(project, plan) {
  const tip = project.git("rev-parse", `iab/${plan.name}`);
  const file = `note-${tip}`;
  const entry = `100644 blob ${project.git("hash-object", "-w", "--stdin", { input: file })}\t${file}`;
  const tree = treeOf(project, [...entriesOf(project, tip), entry]);
  const subject = `The user's own ${file}`;
  const commit = project.git("commit-tree", "-p", tip, "-m", subject, tree);
  project.git("update-ref", `refs/heads/iab/${plan.name}`, commit, tip);
  plan.usersCommits.push(subject);
  return { commit, entry };
}

/** Tasks begin on a file that is then rebased away, and those merged since get new commits. None may bring it back. */
async function addAndDropCommit(project, plan, pause) {
  const { commit, entry } = addCommit(project, plan);
  await pause();
  const tip = project.git("rev-parse", `iab/${plan.name}`);
  let parent = `${commit}^`;
  const copies = project.git("rev-list", "--reverse", `${commit}..${tip}`)
    .split("\n").filter(Boolean).map(
      (old) => {
        const tree = treeOf(
          project,
          entriesOf(project, old).filter((other) => other !== entry),
        );
        parent = project.git("commit-tree", "-p", parent, tree, {
          input: project.git("log", "-1", "--format=%B", old),
        });
        return [old, parent];
      },
    );
  project.git("update-ref", `refs/heads/iab/${plan.name}`, parent, tip);
  plan.usersCommits.pop();
  for (const [old, copy] of copies) plan.rewritten.set(old, copy);
}

/** The abort puts the branch back, so whatever was merged meanwhile would be gone. */
async function stopInRebase(project, plan, pause) {
  const desk = project.path("desk");
  project.git(
    "worktree",
    "add",
    "-q",
    "--no-checkout",
    desk,
    `iab/${plan.name}`,
  );
  try {
    await pause();
    project.git("-C", desk, "reset", "-q", "--hard");
    project.git(
      "-C",
      desk,
      "-c",
      "sequence.editor=echo break >",
      "rebase",
      "-i",
      "HEAD",
    );
    await pause();
    project.git("-C", desk, "rebase", "--abort");
  } finally {
    project.git("worktree", "remove", "--force", desk);
  }
}
