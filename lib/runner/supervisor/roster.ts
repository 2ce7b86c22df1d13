// Reloads an edited roster, and finds what to warn about in it.
import { BusError, describeProblem, messageOf, type Problem } from "../../base/errors.ts";
import type { Collision } from "../../bus/budgets/rosters.ts";
import type { ReplyOf } from "../../bus/operations.ts";
import { commandLine } from "../../bus/wording/actions.ts";
import { describeCollision, describeWaitingEdits } from "../../bus/wording/guards.ts";
import { reportsCost } from "../../clients/list.ts";
import { kindAt } from "../../project/folders.ts";
import { entryFor, ownEntry, type Roster } from "../../project/roster.ts";
import type { LaunchNews, LaunchSession } from "../session.ts";

/** Reads the roster again. If an edit broke the file or one entry, its last good version stays in use. */
export async function reloadRoster(session: LaunchSession, tell: (news: LaunchNews) => void): Promise<void> {
  const before = session.roster;
  try {
    await session.loadRoster();
    // A broken top-level key rejects the whole edit: without its workspace or limit, the wrong agents would start.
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

/** A warning for each launchable agent whose cap would never be reached, since nothing counts its runs. */
export function uncountedCaps(roster: Roster): Problem[] {
  return roster.entries.map(({ name }) => entryFor(roster, name)!)
    .filter(({ launch, budget_cap_usd }) =>
      launch && budget_cap_usd !== undefined && launch.cost_per_run_usd === undefined &&
      !reportsCost(launch.command)
    )
    .map(({ name }) => ({
      cause:
        `${name} has a budget_cap_usd, but its command reports no cost, so its runs do not count against the cap`,
      fix: "Set launch.cost_per_run_usd.",
    }));
}

/** Warnings from the bus: edits of the roster that wait for approval, and agents that another roster also defines. */
export function rosterProblems(
  { location, surroundings }: LaunchSession,
  { roster }: Pick<ReplyOf<"planLaunches">, "roster">,
): Problem[] {
  if (!roster) return [];
  const isGone = ({ machine, folder }: Collision) =>
    location.kind !== "postgres" && machine === (location.machine ?? "") && !kindAt(folder);
  const collisions = roster.collisions.filter((other) => !isGone(other)).map(describeCollision);
  const fix = `If it is yours, run: ${commandLine({ kind: "accept_roster" }, surroundings.program)}`;
  return roster.waiting.length === 0
    ? collisions
    : [{ cause: describeWaitingEdits(roster.waiting), fix }, ...collisions];
}

/** Asks the bus for those warnings, and changes nothing on it. */
export async function askAboutRoster(session: LaunchSession): Promise<Problem[]> {
  return rosterProblems(
    session,
    await session.bus.call("rehearseLaunches", { host: "none", copy_budgets: true }),
  );
}
