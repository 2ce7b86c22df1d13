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
import type { PlanSite } from "./steps/step-tree.ts";
import { foldersWithEdits } from "./steps/taken.ts";
import { describeNeed } from "./wording.ts";

export type PlanReport = Awaited<ReturnType<typeof reportOf>>;

/** On the plan's machine the report is checked against the branch, which the user may have added to or rewritten. */
export async function reportOf(session: LaunchSession, name: string) {
  const report = await session.bus.call("showPlan", { name });
  const site = await siteOf(session, report).catch(() => undefined);
  const repository = site?.repository;
  const tip = (await repository?.branch(report.branch).catch(() => undefined))?.tip;
  const commits = tip === undefined ? [] : await commitsOnBranch(repository!, report.base, tip);
  const tasks = [];
  for (const task of report.tasks) {
    const kept = site && leftOutFolder(site.folder, task.id);
    const recover = kept && task.left_out.length > 0 && kindAt(kept)
      ? copyCommand(kept, site.config.top)
      : null;
    const commit = (task.commit && presentCommit(commits, task.task_id, task.commit)) ?? task.commit;
    const isOn = commits.some(({ id }) => id === commit);
    const absorbed = task.absorbed && !isOn;
    const isLost = tip && commit && !isOn && !absorbed && !await isAbsorbed(repository!, commits, commit);
    const is_rewritten = commit !== task.commit;
    tasks.push({ ...task, commit, is_rewritten, absorbed, recover, ...isLost && offBranch(report, commit) });
  }
  const lost = tasks.filter(({ need }) => need?.cause === "off_branch").length;
  return {
    ...report,
    ...lost > 0 &&
      { merged: report.merged - lost, state: report.state === "done" ? "needs_you" : report.state },
    tasks,
    tip: tip ?? report.tip,
    merge: `git merge ${report.branch}`,
    ...await againstBase(tip === undefined ? undefined : site, report),
    /** The folders of tasks that were taken over, in which there are edits that no commit has. */
    unsaved_folders: site ? await foldersWithEdits(site) : [],
  };
}

/** How many commits the base branch has that the plan's lacks, and whether it has all of the plan's. */
async function againstBase(site: PlanSite | undefined, { branch, base_branch }: ReplyOf<"showPlan">) {
  const range = `${base_branch}...refs/heads/${branch}`;
  const counts = base_branch &&
    await site?.repository.ask(["rev-list", "--left-right", "--count", range, "--"], { answers: [128] });
  const [behind = 0, ahead] = counts ? counts.split("\t").map(Number) : [];
  const has_remote = !!await site?.repository.ask(["remote"]);
  return { behind, is_in_base: ahead === 0, has_remote };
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

export async function requireRepositoryOf(session: LaunchSession, report: ReplyOf<"showPlan">) {
  return (await requireSiteOf(session, report)).repository;
}

export async function requireSiteOf(session: LaunchSession, report: ReplyOf<"showPlan">): Promise<PlanSite> {
  const site = await siteOf(session, report);
  if (site) return site;
  throw new BusError(
    "conflict",
    `the commits of ${report.name} are on ${report.host}, where it ran. Do this there.`,
  );
}

/** The patch of the plan's branch, or of one task, merged or not. */
export async function planPatch(
  session: LaunchSession,
  report: PlanReport,
  id: string | undefined,
): Promise<Buffer> {
  const repository = await requireRepositoryOf(session, report);
  const patch = (from: string, to: string) => repository.patch(from, to, "--binary");
  if (id === undefined) return patch(await startOfBranch(repository, report), report.tip);
  const { commit, work } = requireTaskOf(report, id);
  return commit ? patch(`${commit}^`, commit) : work ? patch(work.base, work.commit) : Buffer.alloc(0);
}

/** `id` may have the plan's name in front. */
export function requireTaskOf({ name, tasks }: PlanReport, id: string) {
  const task = tasks.find((task) => task.id === id) ?? tasks.find((task) => task.task_id === id);
  if (task) return task;
  const known = listSome(tasks.map((task) => task.id));
  throw new BusError("not_found", `${name} has no task ${quoted(id)}. Name one of: ${known}`);
}

/** The commit that the branch begins at. That is not the plan's base once the user has rebased it or merged into it. */
export async function startOfBranch(repository: Repository, report: PlanReport): Promise<string> {
  const { base, base_branch, tip, is_in_base } = report;
  const fork = base_branch && !is_in_base &&
    await repository.ask(["merge-base", "--", base_branch, tip], { answers: [1, 128] });
  if (fork && await repository.contains(fork, base)) return fork;
  const commits = await commitsOnBranch(repository, base, tip);
  return commits.length > 0 && !await repository.contains(tip, base) ? `${commits.at(-1)!.id}^` : base;
}

async function siteOf(session: LaunchSession, { name, revision }: ReplyOf<"showPlan">) {
  const { env, cwd } = session.surroundings;
  const folder = folderOfPlan(session, name);
  const config = folder.config(revision);
  return config &&
    { folder, config, repository: new Repository(config.gitDir, await findGit(env, cwd), env) };
}
