// Reads a plan's branch from git, for the page's review.
import { BusError } from "../../base/errors.ts";
import type { Session } from "../../connect/session.ts";
import { reportOf, requireRepositoryOf, startOfBranch } from "../../plans/report.ts";

/** The branch as it is now, with its commits, oldest first. A commit of the user's own has no `task`. */
export async function readBranch(session: Session, name: string) {
  const report = await reportOf(session, name);
  const repository = await requireRepositoryOf(session, report);
  const start = await startOfBranch(repository, report);
  const range = `${start}..${report.tip}`;
  const log = await repository.ask(["rev-list", "--reverse", "--format=%an%n%B%x00", range, "--"]);
  const commits = log.split("\0").slice(0, -1).map((entry) => {
    const [heading = "", author, ...message] = entry.trim().split("\n");
    const id = heading.slice("commit ".length);
    return { id, author, message, task: report.tasks.find(({ commit }) => commit === id)?.id };
  });
  return { start, tip: report.tip, commits };
}

/** The page names both commits, so that a diff and its download stay the same while the branch moves. */
export async function readPatch(
  session: Session,
  { plan = "", from = "", to = "" }: Record<string, string | undefined>,
): Promise<Buffer> {
  if (![from, to].every((commit) => /^[0-9a-f]{40,64}\^?$/.test(commit))) {
    throw new BusError("invalid", "from and to must be the full ids of commits.");
  }
  const repository = await requireRepositoryOf(session, await session.bus.call("showPlan", { name: plan }));
  return repository.patch(from, to, "--binary");
}
