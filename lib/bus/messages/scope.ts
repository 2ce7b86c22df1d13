import { BusError } from "../../base/errors.ts";
import { harnessOf, normalName, workspaceOf } from "../../base/names.ts";
import { globMatches, patternCovers } from "../../base/patterns.ts";
import { quoted } from "../../base/words.ts";
import type { Tx } from "../../store/store.ts";
import { type AgentRow, allAgents, isRegistered, resolveAgent, resolveName } from "../agents/addresses.ts";
import type { Caller } from "../caller.ts";

const SCOPES = "Use *, harness@*, *@workspace, model:GLOB, or names with commas between them.";

/** The agents that a broadcast's scope names. A pattern leaves the author out; its name does not. */
export async function agentsInScope(
  tx: Tx,
  caller: Caller,
  scope: string,
  author: string,
): Promise<AgentRow[]> {
  const parts = scope.split(",").map(normalName).filter(Boolean);
  if (parts.length === 0) throw new BusError("invalid", `the scope ${quoted(scope)} names nobody. ${SCOPES}`);
  const chosen = new Map<string, AgentRow>();
  for (const part of parts) {
    const isPattern = /[*?]|^model:/.test(part);
    const agents = isPattern ? await matching(tx, caller, part) : [await resolveAgent(tx, caller, part)];
    for (const agent of agents) if (!isPattern || agent.name !== author) chosen.set(agent.name, agent);
  }
  return [...chosen.values()];
}

async function matching(tx: Tx, caller: Caller, pattern: string): Promise<AgentRow[]> {
  if (pattern.startsWith("model:")) {
    const glob = pattern.slice("model:".length).trim();
    return (await allAgents(tx)).filter(({ model }) =>
      model !== null && globMatches(glob, model.toLowerCase())
    );
  }
  if (!/^(\*|[^*?@]+@\*|\*@[^*?@]+|\*@\*)$/.test(pattern)) {
    throw new BusError("invalid", `${quoted(pattern)} is not a scope. ${SCOPES}`);
  }
  const covers = (name: string) => patternCovers(pattern, name);
  // An agent that has not been addressed yet is known only to the roster. A harness with instances there is
  // left out: a queue under its bare name would take the work that is meant for them.
  const names = caller.roster.map((entry) => entry.name);
  const withInstances = new Set(names.filter(workspaceOf).map(harnessOf));
  for (const name of names.filter((name) => covers(name) && !withInstances.has(name))) {
    if (!await isRegistered(tx, name) && await resolveName(tx, caller, name)) {
      await resolveAgent(tx, caller, name);
    }
  }
  return (await allAgents(tx)).filter((agent) => covers(agent.name));
}
