// What the bus has to say about a roster. `supervise`, `doctor` and `join` all pass it on.
import type { Problem } from "../../base/errors.ts";
import type { Collision } from "../../bus/budgets/rosters.ts";
import type { LaunchSession } from "../session.ts";
import { kindAt } from "../../project/folders.ts";
import { commandLine } from "../../bus/wording/actions.ts";
import { describeCollision, describeWaitingEdits } from "../../bus/wording/guards.ts";
import type { ReplyOf } from "../../bus/operations.ts";

export function rosterProblems(
  { location, surroundings }: LaunchSession,
  { roster }: Pick<ReplyOf<"planLaunches">, "roster">,
): Problem[] {
  // A released hub says nothing.
  if (!roster) return [];
  const isGone = ({ machine, folder }: Collision) =>
    location.kind !== "postgres" && machine === (location.machine ?? "") && !kindAt(folder);
  const collisions = roster.collisions.filter((other) => !isGone(other)).map(describeCollision);
  const fix = `If it is yours, run: ${commandLine({ kind: "accept_roster" }, surroundings.program)}`;
  return roster.waiting.length === 0
    ? collisions
    : [{ cause: describeWaitingEdits(roster.waiting), fix }, ...collisions];
}

/** Changes nothing on the bus. */
export async function askAboutRoster(session: LaunchSession): Promise<Problem[]> {
  return rosterProblems(
    session,
    await session.bus.call("rehearseLaunches", { host: "none", copy_budgets: true }),
  );
}
