// `plan show`, `diff`, `cancel` and `clean`.
import { BusError } from "../../../base/errors.ts";
import { listSome, plural } from "../../../base/words.ts";
import { branchOf } from "../../../plans/state/tables.ts";
import { removeFolder } from "../../../git/work-tree.ts";
import { planPatch, reportOf, requireSiteOf } from "../../../plans/report.ts";
import { takenTree } from "../../../plans/steps/taken.ts";
import { isOwnPlan } from "../../../plans/serve/serve.ts";
import { recoverRuns } from "../../../runner/supervisor/recovery.ts";
import { hostOf } from "../../../runner/supervisor/wake.ts";
import { leftOutFolder } from "../../../plans/left-out.ts";
import { workRefs } from "../../../plans/names.ts";
import type { Invocation } from "../../invocation.ts";
import { isTerminal, sayOnStderr, sayRaw, STDOUT, writeExactly } from "../../output.ts";
import { plansView, planView } from "../../views/plan.ts";
import { present } from "../../views/present.ts";
import { hasLiveServer } from "./receipt.ts";
import { serveBriefly } from "./run.ts";

export async function showPlans(invocation: Invocation, { name, json }: { name?: string; json: boolean }) {
  const session = await invocation.session({ create: false });
  const form = { json, program: invocation.program };
  if (name === undefined) return present(await session.bus.call("plans", {}), plansView, form);
  return present(await reportOf(session, name), planView, form);
}

export async function printDiff(invocation: Invocation, { name, task }: { name: string; task?: string }) {
  invocation.errorsToStderr = true;
  const session = await invocation.session({ create: false });
  const report = await reportOf(session, name);
  const patch = await planPatch(session, report, task);
  if (isTerminal(STDOUT)) sayRaw(patch.toString());
  else writeExactly(STDOUT, patch);
  const unmerged = report.tasks.filter(({ status, work }) => status !== "merged" && work).map(({ id }) => id);
  if (task !== undefined || unmerged.length === 0) return;
  const next = `${invocation.program} plan diff ${name} ${unmerged[0]}`;
  sayOnStderr(`not merged, and so not in this patch: ${listSome(unmerged)}. To see it: ${next}`);
}

export async function cancelPlanNamed(invocation: Invocation, name: string): Promise<string> {
  const session = await invocation.session();
  const { was } = await session.bus.call("cancelPlan", { name });
  if (was) return `OK: ${name} is already ${was}.`;
  const { revision } = await session.bus.call("planNextStep", { name });
  if (isOwnPlan(session, { name, revision })) await serveBriefly(session, name, "needsHuman");
  return `OK: ${name} is cancelled. What was merged stays on ${branchOf(name)}, and other work is kept. ` +
    `See: ${invocation.program} plan show ${name}`;
}

export async function cleanPlan(invocation: Invocation, { name, force }: { name: string; force: boolean }) {
  const session = await invocation.session();
  const { program } = invocation;
  const report = await reportOf(session, name);
  const site = await requireSiteOf(session, report);
  const { repository, folder } = site;
  const { branch } = report;
  await recoverRuns(session, hostOf(session));
  const { open_runs, offer, needs_human } = await session.bus.call("planNextStep", { name });
  if (open_runs.length > 0 || (!needs_human && hasLiveServer(report.servers))) {
    throw new BusError("conflict", `${name} is running. To stop it: ${program} plan cancel ${name}`);
  }
  if (report.unsaved_folders.length > 0 && !force) {
    throw new BusError(
      "conflict",
      `no commit has your edits in ${listSome(report.unsaved_folders)}, so nothing was removed. ` +
        "To drop them, add --force.",
    );
  }
  const unmerged = report.tasks.filter(({ commit, work, task_id }) =>
    !commit && ((work && work.commit !== work.base) || (offer?.kind === "save" && offer.task_id === task_id))
  );
  if (unmerged.length > 0 && !force) {
    throw new BusError(
      "conflict",
      `${name} has work that is not merged, in ${
        listSome(unmerged.map(({ id }) => id))
      }, so nothing was removed. ` +
        `To see it: ${program} plan diff ${name} ${unmerged[0]!.id}. To drop it, add --force.`,
    );
  }
  // A task that could still resume would build on a commit that no ref keeps.
  if (unmerged.length > 0) await session.bus.call("cancelPlan", { name });
  await folder.removeTrees();
  await takenTree(site, "").remove();
  await removeFolder(leftOutFolder(folder));
  await repository.deleteRefsUnder(workRefs(name));
  const removed =
    `OK: ${name}'s work trees, refs and left-out files are removed; the branch ${branch} stays.`;
  if (unmerged.length === 0) return removed;
  await cancelPlanNamed(invocation, name);
  return `${removed} It is cancelled, and the work of ${plural(unmerged.length, "task")} is dropped.`;
}
