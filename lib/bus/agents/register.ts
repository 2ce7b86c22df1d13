// Adds an agent to the bus, or updates its description, folder and model.
import * as v from "valibot";
import type { Tx } from "../../store/store.ts";
import { applyRosterTerms } from "../budgets/roster-terms.ts";
import { type Caller, rosterEntry, scopedName } from "../caller.ts";
import { journal } from "../journal.ts";
import { operation } from "../operation.ts";
import { callersRun } from "../runs/rows.ts";
import { agentName, filledText, label, MAX_MESSAGE_BYTES, text } from "../schemas.ts";
import {
  addAgent,
  type AgentRow,
  findAgent,
  identityOf,
  ownerFor,
  ownFolder,
  updateAgent,
} from "./addresses.ts";

export const register = operation({
  input: v.object({
    name: agentName,
    description: v.optional(text(MAX_MESSAGE_BYTES)),
    cwd: v.optional(filledText(4096)),
    model: v.optional(label),
  }),
  access: { registers: "name" },
  mode: "write",
  async run(tx, caller, { name: address, ...given }) {
    const name = scopedName(caller, address);
    const known = await findAgent(tx, name);
    const agent = known ?? await addAgent(tx, name, ownFolder(caller, name));
    const description = given.description ?? agent.description;
    const cwd = given.cwd ?? agent.cwd ?? ownFolder(caller, name);
    const model = given.model ?? agent.model;
    if (description !== agent.description || cwd !== agent.cwd || model !== agent.model) {
      await updateAgent(tx, name, { description, cwd, model });
      if (known) await journal(tx, "register", { agent: name }, { updated: true });
    }
    await recordOrigin(tx, caller, agent, { isNew: !known, isMoved: given.cwd !== undefined });
    return { agent: name, created: !known, budgets_not_copied: await applyRosterTerms(tx, caller) };
  },
});

export const whoami = operation({
  input: v.object({}),
  access: "paired",
  mode: "read",
  run: async (tx, caller) => ({ agent: await identityOf(tx, caller) ?? null }),
});

/** Records which roster the agent belongs to, and whose run registered it. A run can set these only for a new agent. */
async function recordOrigin(
  tx: Tx,
  caller: Caller,
  agent: AgentRow,
  { isNew, isMoved }: Record<"isNew" | "isMoved", boolean>,
) {
  const run = await callersRun(tx, caller);
  if (run && !isNew) return;
  const madeBy = run && !rosterEntry(caller, agent.name) ? await findAgent(tx, run.agent) : undefined;
  const own = ownerFor(caller, agent.name);
  const maker = madeBy ? madeBy.maker ?? madeBy.name : null;
  await updateAgent(tx, agent.name, { owner: isMoved ? own : agent.owner ?? own, maker });
}
