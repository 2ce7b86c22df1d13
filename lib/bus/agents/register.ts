import * as v from "valibot";
import { applyRosterTerms } from "../budgets/roster-terms.ts";
import { journal } from "../journal.ts";
import { operation } from "../operation.ts";
import { agentName, filledText, label, MAX_MESSAGE_BYTES, text } from "../schemas.ts";
import { addAgent, findAgent, identityOf, ownFolder } from "./addresses.ts";

export const register = operation({
  input: v.object({
    name: agentName,
    description: v.optional(text(MAX_MESSAGE_BYTES)),
    cwd: v.optional(filledText(4096)),
    model: v.optional(label),
  }),
  access: { registers: "name" },
  mode: "write",
  async run(tx, caller, { name, ...given }) {
    const known = await findAgent(tx, name);
    const agent = known ?? await addAgent(tx, name, ownFolder(caller, name));
    const description = given.description ?? agent.description;
    const cwd = given.cwd ?? agent.cwd ?? ownFolder(caller, name);
    const model = given.model ?? agent.model;
    if (description !== agent.description || cwd !== agent.cwd || model !== agent.model) {
      await tx.run(
        "UPDATE agents SET description = ?, cwd = ?, model = ? WHERE name = ?",
        description,
        cwd,
        model,
        name,
      );
      if (known) await journal(tx, "register", { agent: name }, { updated: true });
    }
    return { agent: name, created: !known, budgets_not_copied: await applyRosterTerms(tx, caller) };
  },
});

export const whoami = operation({
  input: v.object({}),
  access: "paired",
  mode: "read",
  run: async (tx, caller) => ({ agent: await identityOf(tx, caller) ?? null }),
});
