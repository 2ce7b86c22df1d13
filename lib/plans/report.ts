// Reading a plan, with what only its repository knows.
import { BusError } from "../base/errors.ts";
import { shellWord } from "../base/shell.ts";
import { listSome, quoted } from "../base/words.ts";
import type { ReplyOf } from "../bus/operations.ts";
import { EXACT_TIMES } from "../bus/wording/phrases.ts";
import { findGit } from "../git/git.ts";
import { Repository } from "../git/repository.ts";
import { kindAt } from "../project/folders.ts";
import type { LaunchSession } from "../runner/session.ts";
import { leftOutFolder } from "./left-out.ts";
import { commitsOnBranch, isAbsorbed, presentCommit } from "./on-branch.ts";
import { folderOfPlan } from "./serve/serve.ts";
import type { Need } from "./state/needs.ts";
import { describeNeed } from "./wording.ts";

export type PlanReport = Awaited<ReturnType<typeof reportOf>>;

/** On the plan's machine the report is checked against the branch, which the user may have added to or rewritten. */
export async function reportOf(session: LaunchSession, name: string) {
  const report = await session.bus.call("showPlan", { name });
  const repository = await repositoryOf(session, report).catch(() => undefined);
  const tip = (await repository?.branch(report.branch).catch(() => undefined))?.tip;
  const commits = tip === undefined ? [] : await commitsOnBranch(repository!, report.base, tip);
  const folder = folderOfPlan(session, name);
  const top = folder.config(report.revision)?.top;
  const tasks = [];
  for (const task of report.tasks) {
    const kept = leftOutFolder(folder, task.id);
    const recover = top && task.left_out.length > 0 && kindAt(kept) ? copyCommand(kept, top) : null;
    const commit = (task.commit && presentCommit(commits, task.task_id, task.commit)) ?? task.commit;
    const isLost = tip && commit && !commits.some(({ id }) => id === commit) &&
      !await isAbsorbed(repository!, commits, commit);
    tasks.push({ ...task, commit, recover, ...isLost && offBranch(report, commit) });
  }
  const lost = tasks.filter(({ need }) => need?.cause === "off_branch").length;
  return {
    ...report,
    ...lost > 0 &&
      { merged: report.merged - lost, state: report.state === "done" ? "needs_you" : report.state },
    tasks,
    tip: tip ?? report.tip,
    merge: `git merge ${report.branch}`,
  };
}

function offBranch({ name, branch }: ReplyOf<"showPlan">, commit: string) {
  const need: Need = { cause: "off_branch", facts: { branch, commit }, action: { kind: "show_plan", name } };
  const next = `git switch ${branch} && git cherry-pick ${commit}`;
  return {
    status: "needs_you" as const,
    need,
    needs: { kind: need.cause, text: describeNeed(need, EXACT_TIMES), next },
  };
}

/** It asks before it overwrites a file. */
function copyCommand(from: string, to: string): string {
  return process.platform === "win32"
    ? `xcopy /e /h /-y "${from}" "${to}"`
    : `cp -RPi ${shellWord(`${from}/.`)} ${shellWord(to)}`;
}

export async function requireRepositoryOf(
  session: LaunchSession,
  report: ReplyOf<"showPlan">,
): Promise<Repository> {
  const repository = await repositoryOf(session, report);
  if (repository) return repository;
  throw new BusError(
    "conflict",
    `the commits of ${report.name} are on ${report.host}, where it ran. Do this there.`,
  );
}

/** Of one task; or of the whole branch, followed by each task's work that is not merged. */
export async function planPatch(
  session: LaunchSession,
  report: PlanReport,
  id: string | undefined,
): Promise<Buffer> {
  const repository = await requireRepositoryOf(session, report);
  const patch = (from: string, to: string) => repository.patch(from, to, "--binary");
  const patchOf = ({ commit, work }: PlanReport["tasks"][number]) =>
    commit
      ? patch(`${commit}^`, commit)
      : work
      ? patch(work.base, work.commit)
      : Promise.resolve(Buffer.alloc(0));
  if (id !== undefined) {
    const task = report.tasks.find((task) => task.id === id) ??
      report.tasks.find((task) => task.task_id === id);
    if (task) return patchOf(task);
    const known = listSome(report.tasks.map((task) => task.id));
    throw new BusError("not_found", `${report.name} has no task ${quoted(id)}. Name one of: ${known}`);
  }
  // After a rebase, the branch no longer begins at the plan's base.
  const commits = await commitsOnBranch(repository, report.base, report.tip);
  const isRebased = commits.length > 0 && !await repository.contains(report.tip, report.base);
  const parts = [await patch(isRebased ? `${commits.at(-1)!.id}^` : report.base, report.tip)];
  for (const task of report.tasks.filter(({ commit }) => !commit)) {
    const unmerged = await patchOf(task);
    if (unmerged.length > 0) parts.push(Buffer.from(`# ${task.task_id} is not merged:\n`), unmerged);
  }
  return Buffer.concat(parts);
}

async function repositoryOf(session: LaunchSession, { name, revision }: ReplyOf<"showPlan">) {
  const { env, cwd } = session.surroundings;
  const config = folderOfPlan(session, name).config(revision);
  return config && new Repository(config.gitDir, await findGit(env, cwd), env);
}
