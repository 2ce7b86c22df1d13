import { statSync } from "node:fs";
import { BusError, messageOf } from "../base/errors.ts";
import { SECOND } from "../base/time.ts";
import type { Session } from "../connect/session.ts";
import { entryFor, ownEntry, type Roster } from "../project/roster.ts";
import type { LaunchNews } from "./wake.ts";

/** Looks at the file itself, since change events miss editors that replace it, and network folders. */
export class RosterWatch {
  readonly #session: Session;
  readonly #tell: (news: LaunchNews) => void;
  /** Unset at first: the file may have changed since the session read it. */
  #stampRead: string | undefined;

  constructor(session: Session, tell: (news: LaunchNews) => void, onEdit: () => void, until: AbortSignal) {
    this.#session = session;
    this.#tell = tell;
    const timer = setInterval(() => this.#stamp() === this.#stampRead || onEdit(), SECOND);
    until.addEventListener("abort", () => clearInterval(timer));
  }

  async reloadIfEdited(): Promise<boolean> {
    const stamp = this.#stamp();
    if (stamp === this.#stampRead) return false;
    this.#stampRead = stamp;
    await reloadRoster(this.#session, this.#tell);
    return true;
  }

  #stamp(): string {
    try {
      const { ino, size, mtimeMs, ctimeMs } = statSync(this.#session.roster!.path);
      return [ino, size, mtimeMs, ctimeMs].join();
    } catch {
      return "unreadable";
    }
  }
}

/** Reads the roster again. What an edit broke, the file or one entry, stays as it last was. */
async function reloadRoster(session: Session, tell: (news: LaunchNews) => void): Promise<void> {
  const before = session.roster;
  try {
    await session.loadRoster();
  } catch (error) {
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
  for (const message of uncountedCaps(roster)) tell({ kind: "warning", message });
}

/** A warning for each launchable agent whose cap would never be reached, since nothing counts its runs. */
export function uncountedCaps(roster: Roster): string[] {
  return roster.entries.map(({ name }) => entryFor(roster, name)!)
    .filter(({ launch, budget_cap_usd }) =>
      launch && budget_cap_usd !== undefined && launch.cost_per_run_usd === undefined &&
      (launch.mode === "worker" || !reportsCost(launch.command))
    )
    .map(({ name }) =>
      `${name} has a budget_cap_usd, but its command reports no cost, so its runs do not count against the cap. ` +
      "Set launch.cost_per_run_usd."
    );
}

function reportsCost(command: string[]): boolean {
  return /claude\b.*--output-format[ =](stream-)?json|opencode\b.*--format[ =]json/i.test(command.join(" "));
}
