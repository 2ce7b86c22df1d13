import * as v from "valibot";
import { readRosters, saveRoster } from "../budgets/rosters.ts";
import { placeOf } from "../caller.ts";
import { journal } from "../journal.ts";
import { operation } from "../operation.ts";
import { requireOperator } from "../runs/rows.ts";
import { filledText } from "../schemas.ts";
import { allAgents } from "./addresses.ts";

/** For a project whose folder was renamed: what the bus holds under the old folder becomes the caller's. */
export const relocate = operation({
  input: v.object({ from: filledText(4096) }),
  access: "admin",
  mode: "write",
  async run(tx, caller, { from }) {
    await requireOperator(tx, caller, "a bus cannot be adopted");
    const [old, owner] = [`${caller.machine ?? ""}:${from}`, caller.rosterOwner!];
    const [roster] = await readRosters(tx, old);
    await tx.run("DELETE FROM rosters WHERE owner = ?", old);
    if (roster) await saveRoster(tx, { ...roster, owner });
    await tx.run("UPDATE agents SET owner = ? WHERE owner = ?", owner, old);
    for (const { name, cwd } of await allAgents(tx)) {
      if (!cwd?.startsWith(from) || !/^($|[\\/])/.test(cwd.slice(from.length))) continue;
      const moved = placeOf(owner).folder + cwd.slice(from.length);
      await tx.run("UPDATE agents SET cwd = ?, launch_fault = NULL WHERE name = ?", moved, name);
      await journal(tx, "register", { agent: name }, { updated: true });
    }
    return { from };
  },
});
