// `take`.
import { BusError } from "../../../base/errors.ts";
import { requireSiteOf } from "../../../plans/report.ts";
import { planOfQueue } from "../../../plans/state/tables.ts";
import { planBranch } from "../../../plans/steps/step.ts";
import { openTaken, takenName, takenTree } from "../../../plans/steps/taken.ts";
import type { Invocation } from "../../invocation.ts";
import { sayOnStderr } from "../../output.ts";
import { ownPlan } from "./revise.ts";
import { serveBriefly } from "./run.ts";

/** The folder alone goes to standard output, so that `cd "$(iab take ID)"` works. */
export async function takeTask(invocation: Invocation, { id, json }: { id: string; json: boolean }) {
  invocation.errorsToStderr = !json;
  const { program } = invocation;
  const session = await invocation.session({ roster: "required" });
  const name = planOfQueue((await session.bus.call("show", { task_id: id })).agent);
  if (name === undefined) throw new BusError("conflict", `${id} belongs to no plan, so it has no folder.`);
  const report = await ownPlan(session, name);
  const site = await requireSiteOf(session, report);

  const take = () => session.bus.call("take", { task_id: id });
  let taken = await take();
  if (taken.is_busy) {
    await serveBriefly(session, name, { saved: id });
    taken = await take();
  }
  if (taken.is_busy) throw new BusError("conflict", `${id}'s step has not stopped yet. Repeat this.`);
  const { tip } = await planBranch(site.repository, name, report);
  const tree = takenTree(site, takenName(id, taken.takes));
  await openTaken(site, tree, taken.key, taken.work ?? { base: tip, commit: tip });
  if (json) return { path: tree.cwd };
  sayOnStderr(
    `${id} is yours. Edit it in this folder, where setup and copy have not run. To test and merge it: ${program} approve ` +
      `${id}. To give it back to an agent: ${program} answer ${id} TEXT`,
  );
  return tree.cwd;
}
