// Reading a plan, with what only its repository knows.
import { BusError } from "../../base/errors.ts";
import { listSome, quoted } from "../../base/words.ts";
import type { Session } from "../../connect/session.ts";
import { findGit } from "../../git/git.ts";
import { Repository } from "../../git/repository.ts";
import type { ReplyOf } from "../../reply/replies.ts";
import { folderOfPlan } from "./serve.ts";

export type PlanReport = Awaited<ReturnType<typeof reportOf>>;

/** On the plan's machine the tip is the branch's own, since the user may have added commits. */
export async function reportOf(session: Session, name: string) {
  const report = await session.bus.call("showPlan", { name });
  const branch = await repositoryOf(session, report).then((found) => found?.branch(report.branch)).catch(
    () => {},
  );
  return { ...report, tip: branch?.tip ?? report.tip, merge: `git merge ${report.branch}` };
}

export async function requireRepositoryOf(
  session: Session,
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
  session: Session,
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
  const parts = [await patch(report.base, report.tip)];
  for (const task of report.tasks.filter(({ commit }) => !commit)) {
    const unmerged = await patchOf(task);
    if (unmerged.length > 0) parts.push(Buffer.from(`# ${task.task_id} is not merged:\n`), unmerged);
  }
  return Buffer.concat(parts);
}

async function repositoryOf(session: Session, { name, revision }: ReplyOf<"showPlan">) {
  const { env, cwd } = session.surroundings;
  const recipe = folderOfPlan(session, name).recipe(revision);
  return recipe && new Repository(recipe.gitDir, await findGit(env, cwd), env);
}
