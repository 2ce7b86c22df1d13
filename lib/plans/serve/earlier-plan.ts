// What a plan's file means, given the plan of that name that is already on the bus.
import { BusError } from "../../base/errors.ts";
import { listSome } from "../../base/words.ts";
import type { ReplyOf } from "../../bus/operations.ts";
import type { LoadedPlan } from "../file/load.ts";
import { hasChange } from "../on-branch.ts";
import type { PlanTaskInput } from "../state/inputs.ts";

type Earlier = ReplyOf<"showPlan">;
type Warn = (message: string) => void;

/** Leaves out the tasks that the file marks as done. Ticking one that is on the bus changes nothing. */
export function tasksToPush({ name, tasks, written }: LoadedPlan, earlier: Earlier | undefined, warn: Warn) {
  const statuses = new Map(earlier?.tasks.map(({ id, status }) => [id, status]));
  const marked = written.tasks.filter(({ isDone }) => isDone).map(({ id }) => id);
  const open = marked.filter((id) => !["merged", "cancelled"].includes(statuses.get(id) ?? "merged"));
  if (open.length > 0) {
    warn(
      `ticking does not stop ${
        listSome(open)
      }, which ${name} already has. To drop a task, take it out of the file.`,
    );
  }
  const skipped = new Map(
    tasks.filter(({ id }) => marked.includes(id) && !statuses.has(id)).map((task) => [task.id, task]),
  );
  const pushed = tasks.filter(({ id }) => !skipped.has(id)).map((task): PlanTaskInput => {
    // What follows a skipped task follows what that one did. A set's loop also visits what is added during it.
    const after = new Set(task.after);
    for (const id of after) skipped.get(id)?.after.forEach((before) => after.add(before));
    return { ...task, after: [...after].filter((id) => !skipped.has(id)) };
  });
  return { tasks: pushed, done: marked.filter((id) => !open.includes(id)) };
}

/**
 * New tasks go on from the plan's branch, which lacks what the base has gained. That is right only while they
 * continue work that the user has not taken yet. `ownTip` is undefined if the branch has been deleted.
 */
export async function refuseOldBranch(
  plan: LoadedPlan,
  earlier: Earlier,
  ownTip: string | undefined,
  added: string[],
  warn: Warn,
) {
  const { checkout, repository, settings, written } = plan;
  const isReopened = added.length > 0 && (earlier.state === "done" || earlier.state === "cancelled");
  const base = (isReopened || written.settings.base) && await checkout.resolve(settings.base);
  const tip = ownTip ?? earlier.tip;
  if (!base || await repository.contains(tip, base)) return;
  const behind = `${earlier.branch}, which lacks the newest commits of ${settings.base}`;
  const keepsTasks = earlier.tasks.some(({ id }) => plan.tasks.some((task) => task.id === id));
  if (!isReopened || (keepsTasks && ownTip && !await hasChange(repository, base, earlier.base, tip))) {
    return warn(`the plan goes on from ${behind}.`);
  }
  throw new BusError(
    "conflict",
    `the plan ${earlier.name} has finished, and ${
      listSome(added)
    } would run on its old branch ${behind}. To start ` +
      `from ${settings.base}, ${
        keepsTasks ? "take the finished tasks out of the file and " : ""
      }add: --name NEW_NAME`,
  );
}
