import type { Problem } from "../../base/errors.ts";
import { reportsCost } from "../../clients/list.ts";
import { entryFor, type Roster } from "../../project/roster.ts";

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
