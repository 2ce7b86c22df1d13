// Follows a change of name: an agent's, or that of a project's folder.
import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { harnessOf, isSharedQueue } from "../../base/names.ts";
import { readRosters, saveRoster } from "../budgets/rosters.ts";
import { checkAllCaps } from "../budgets/spending.ts";
import { placeOf, rosterEntry, scopedName } from "../caller.ts";
import { journal } from "../journal.ts";
import { rewindCursors } from "../messages/mailbox.ts";
import { operation } from "../operation.ts";
import { openRunOf, requireOperator } from "../runs/rows.ts";
import { agentName, filledText } from "../schemas.ts";
import { allAgents, isRegistered, ownerFor, resolveAddress, updateAgent } from "./addresses.ts";

/**
 * Every column that refers to an agent by name. Roster entries are left out: only an edit of the roster
 * changes them.
 */
export const NAME_COLUMNS: Record<string, string[]> = {
  agents: ["maker"],
  capabilities: ["agent"],
  listeners: ["agent", "taker"],
  queues: ["agent"],
  tasks: ["agent", "pushed_to", "sender", "holder"],
  results: ["author"],
  declines: ["agent"],
  broadcasts: ["author"],
  messages: ["recipient", "author"],
  announcements: ["author"],
  events: ["agent"],
  runs: ["agent"],
  steps: ["agent"],
  spending: ["agent"],
  fallback_scans: ["agent", "fallback"],
};

/** Gives an agent another name. Only an operator may, since caps, bindings and `accepts_from` all go by name. */
export const rename = operation({
  input: v.object({ agent: agentName, to: agentName }),
  access: "admin",
  mode: "write",
  async run(tx, caller, input) {
    await requireOperator(tx, caller, "an agent cannot be renamed");
    const [was, agent] = [await resolveAddress(tx, caller, input.agent), scopedName(caller, input.to)];
    const refuse = (cause: string) => {
      throw new BusError("conflict", `${was} cannot become ${agent}: ${cause}`);
    };
    if (await isRegistered(tx, agent)) refuse("that agent exists. Choose another name.");
    if (isSharedQueue(was) !== isSharedQueue(agent)) {
      refuse("only one of them is a shared queue. Choose another name.");
    }
    const run = await openRunOf(tx, was);
    if (run) refuse(`it is in run ${run.id}. Wait for its end, or: ${caller.program} stop ${was}`);
    const plan = (await caller.queueOwner!.unfinished(tx)).find(({ agents }) => agents.includes(was));
    if (plan) refuse(`it works on the plan ${plan.name}. Finish or cancel that first.`);

    // An identity can decline, and be sent mail, before it is registered.
    await tx.run(
      "DELETE FROM declines WHERE agent = ? AND task_seq IN (SELECT task_seq FROM declines WHERE agent = ?)",
      agent,
      was,
    );
    const mail = await tx.get<{ first: number | null }>(
      "SELECT MIN(seq) AS first FROM messages WHERE recipient = ?",
      agent,
    );
    for (const [table, columns] of Object.entries(NAME_COLUMNS)) {
      for (const column of columns) {
        await tx.run(`UPDATE ${table} SET ${column} = ? WHERE ${column} = ?`, agent, was);
      }
    }
    await tx.run(
      `UPDATE agents SET name = ?, harness = ?, owner = ?,
         unread = (SELECT COUNT(*) FROM messages WHERE recipient = ? AND seq > agents.read_seq) WHERE name = ?`,
      agent,
      harnessOf(agent),
      ownerFor(caller, agent),
      agent,
      was,
    );
    if (mail!.first !== null) await rewindCursors(tx, agent, { messages: mail!.first - 1 });
    await journal(tx, "rename", { agent }, { was });
    await checkAllCaps(tx);
    return { agent, was, in_roster: !!rosterEntry(caller, was) };
  },
});

/** Reassigns a renamed project's records from its old folder to the caller's. */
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
      await updateAgent(tx, name, { cwd: moved, launch_fault: null });
      await journal(tx, "register", { agent: name }, { updated: true });
    }
    return { from };
  },
});
