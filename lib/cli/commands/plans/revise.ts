// `plan revise` and `plan update`.
import { BusError } from "../../../base/errors.ts";
import { quoted } from "../../../base/words.ts";
import type { Session } from "../../../connect/session.ts";
import { Checkout } from "../../../git/checkout.ts";
import type { Repository } from "../../../git/repository.ts";
import { secretsOfPlan } from "../../../plans/serve/plan-secrets.ts";
import { trySigning } from "../../../plans/steps/commit.ts";
import { commitsToReplay, hasChange } from "../../../plans/on-branch.ts";
import type { ReplayedCommit } from "../../../plans/state/inputs.ts";
import { type PlanReport, reportOf, requireSiteOf, requireTaskOf } from "../../../plans/report.ts";
import { isOwnPlan } from "../../../plans/serve/serve.ts";
import type { Invocation } from "../../invocation.ts";
import { carryOut, stopSignals, type ViewOptions } from "./run.ts";

export async function revisePlan(
  invocation: Invocation,
  { name, text, task, ...options }: { name: string; text: string; task?: string } & ViewOptions,
): Promise<PlanReport | undefined> {
  const { session, report, repository, view } = await openPlan(invocation, name, options);
  if (task === undefined) {
    const { task_id, state } = await session.bus.call("revisePlan", { name, text });
    return carryOut(invocation, session, name, {
      ...view,
      news: state === "done" ? `${task_id} has done this already.` : `${name} has the task ${task_id}.`,
      isAchieved: ({ tasks }) => tasks.some((task) => task.task_id === task_id && task.status === "merged"),
    });
  }
  const { task_id, commits } = await commitsFrom(repository, report, task);
  const input = { name, from: report.tip, onto: commits[0]!.parent, commits, revision: { task_id, text } };
  const { is_over, is_stale } = await session.bus.call("replayPlan", {
    ...input,
    previous: report.previous_tip,
  });
  if (is_stale) return revisePlan(invocation, { name, text, task, ...options });
  return carryOut(invocation, session, name, {
    ...view,
    news: is_over ? `${task_id} has had this revision already.` : `${task_id} is being revised.`,
    isAchieved: (after) => is_over || wasReplayed(report, after),
  });
}

export async function updatePlan(
  invocation: Invocation,
  { name, onto: given, ...options }: { name: string; onto?: string } & ViewOptions,
): Promise<PlanReport | undefined> {
  const { session, report, repository, config, view } = await openPlan(invocation, name, options);
  const { branch, tip, base } = report;
  const checkout = new Checkout(config, repository.program, repository.env);
  const ref = given ?? report.replay?.onto ?? report.base_branch ??
    refuse(`${name} has no base branch on record. Add: --onto REF`);
  const onto = await checkout.resolve(ref) ?? refuse(`${quoted(ref)} names no commit. Name one with --onto.`);
  const base_branch = await checkout.branchNamed(ref);
  if (base_branch === branch) refuse(`${branch} cannot be replayed on itself. Name its base with --onto.`);
  const now = await repository.branch(branch) ??
    refuse(`the branch ${branch} is gone. To bring it back: git branch ${branch} ${tip}`);

  const isCurrent = await repository.contains(tip, onto);
  const { commits: own, editedMerge } = await commitsToReplay(repository, tip, [onto, base]);
  if (editedMerge && !isCurrent) {
    refuse(
      `the merge commit ${editedMerge.slice(0, 7)} on ${branch} has edits of its own, which a replay would ` +
        `lose. Merge ${ref} into ${branch} yourself.`,
    );
  }
  // One by one, commits that the base has squashed would clash with it. As one change, they are dropped.
  const squashed = isCurrent ? undefined : await squashedInto(repository, onto, own);
  const kept = squashed
    ? (await commitsToReplay(repository, tip, [onto, base, squashed.commit])).commits
    : own;
  const commits = isCurrent ? [] : [...squashed ? [squashed] : [], ...kept];
  const isOnlyMoved = !isCurrent && commits.length === 0;
  if (isOnlyMoved && now.checkedOut) refuse(`${branch} is checked out in ${now.checkedOut}. Leave it first.`);
  const absorbed = report.tasks
    .filter(({ status, commit }) => status === "merged" && !kept.some((other) => other.commit === commit));
  const { is_over, is_stale } = await session.bus.call("replayPlan", {
    name,
    from: tip,
    previous: report.previous_tip,
    // An older commit of the base is no new base.
    onto: isCurrent && await repository.contains(base, onto) ? base : onto,
    commits,
    update: { ref: base_branch ?? ref, base_branch, absorbed: absorbed.map(({ task_id }) => task_id) },
  });
  if (is_stale) return updatePlan(invocation, { name, onto: given, ...options });
  if (is_over && isOnlyMoved) await repository.moveRef(`refs/heads/${branch}`, onto, tip);
  return carryOut(invocation, session, name, {
    ...view,
    news: is_over ? `${branch} has all of ${ref}.` : `${branch} is being replayed on ${ref}.`,
    isAchieved: (after) => is_over || wasReplayed(report, after),
  });
}

/** The longest start of `commits` whose change `onto` has already, as one commit. */
async function squashedInto(repository: Repository, onto: string, commits: ReplayedCommit[]) {
  if (commits.length < 2) return undefined;
  const { parent } = commits[0]!;
  const pathsIn = async (commit: string) =>
    (await repository.changes(parent, commit)).map(({ path }) => path);
  const touched = new Set(await pathsIn(onto));
  for (const last of commits.slice(1).reverse()) {
    if ((await pathsIn(last.commit)).some((path) => !touched.has(path))) continue;
    if (await hasChange(repository, onto, parent, last.commit)) return { ...last, parent, task_id: null };
  }
}

/** The old tip is the same as last time if the user had put the branch back there. */
function wasReplayed(before: PlanReport, { previous_tip, tip }: PlanReport): boolean {
  return previous_tip !== before.previous_tip || (previous_tip === before.tip && tip !== before.tip);
}

async function openPlan(invocation: Invocation, name: string, options: ViewOptions) {
  const view = { ...options, ...stopSignals(invocation) };
  const session = await invocation.session({ roster: "required" });
  const report = await ownPlan(session, name);
  const site = await requireSiteOf(session, report);
  await trySigning({ ...site, secrets: await secretsOfPlan(site), stopping: view.ending }, report.base);
  return { ...site, session, report, view };
}

/** The report of a plan that this project can run. */
export async function ownPlan(session: Session, name: string): Promise<PlanReport> {
  const report = await reportOf(session, name);
  if (isOwnPlan(session, report)) return report;
  return refuse(`${name} was started on ${report.host}, in another project. Do this there.`);
}

/** A task's commit, and those after it. */
async function commitsFrom(repository: Repository, report: PlanReport, id: string) {
  const { branch, base_branch } = report;
  const { task_id, status, commit, absorbed } = requireTaskOf(report, id);
  const cannot = (cause: string) =>
    refuse(`${cause}. Leave --task out, and the change gets a commit of its own.`);
  if (status !== "merged") cannot(`${task_id} is not on ${branch}`);
  if (!absorbed && base_branch && await repository.contains(base_branch, commit!)) {
    cannot(`${base_branch} has the commit of ${task_id} already`);
  }
  const { commits, hasMerge } = await commitsToReplay(repository, report.tip, [`${commit}^`]);
  if (hasMerge) cannot(`${branch} has a merge commit after ${task_id}`);
  if (absorbed || commits[0]?.task_id !== task_id) cannot(`${task_id} has no commit of its own any more`);
  return { task_id, commits };
}

function refuse(message: string): never {
  throw new BusError("conflict", message);
}
