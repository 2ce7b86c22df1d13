import { BusError, describeProblem, messageOf } from "../../base/errors.ts";
import type { LaunchSession } from "../session.ts";
import { ownEntry, type Roster } from "../../project/roster.ts";
import { uncountedCaps } from "./uncounted-caps.ts";
import type { LaunchNews } from "./wake.ts";

/** Reads the roster again. What an edit broke, the file or one entry, stays as it last was. */
export async function reloadRoster(session: LaunchSession, tell: (news: LaunchNews) => void): Promise<void> {
  const before = session.roster;
  try {
    await session.loadRoster();
    // Going on without a workspace or a limit that was there would launch other agents, or more of them.
    const lost = session.roster!.problems.find(({ key }) => key !== undefined && key in before!);
    if (lost) throw new BusError("roster", lost.message);
  } catch (error) {
    session.roster = before;
    return tell({
      kind: "error",
      error: new BusError("roster", `${messageOf(error)} The last good roster stays in use.`),
    });
  }
  const roster = session.roster!;
  for (const problem of roster.problems) {
    const lastGood = problem.name === undefined ? undefined : ownEntry(before, problem.name);
    if (!lastGood) continue;
    if (!ownEntry(roster, lastGood.name)) roster.entries.push(lastGood);
    problem.message += " Its last good entry stays in use.";
  }
  reportRoster(roster, tell);
}

export function reportRoster(roster: Roster, tell: (news: LaunchNews) => void): void {
  for (const { message } of roster.problems) tell({ kind: "error", error: new BusError("roster", message) });
  for (const problem of uncountedCaps(roster)) tell({ kind: "warning", message: describeProblem(problem) });
}
