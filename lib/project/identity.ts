// Works out which agent is calling, from a variable, a flag or the name of its MCP client.
import { BusError } from "../base/errors.ts";
import { nameProblem, normalName } from "../base/names.ts";
import { quoted } from "../base/words.ts";
import { type Environment, firstSet } from "./folders.ts";
import type { Roster } from "./roster.ts";

/** Who the caller is, before the bus adds a workspace. */
export interface Identity {
  name?: string;
  source: "env" | "client_info" | "none";
  clientName?: string;
  /** Set when a client's name fits no entry, or several. */
  candidates?: string[];
}

export interface IdentityClues {
  /** `iab mcp --agent`. IAB_AGENT_NAME overrides it, since all of a client's runs share one MCP configuration. */
  agent?: string;
  clientName?: string;
}

export function findIdentity(
  env: Environment,
  roster: Roster | undefined,
  clues: IdentityClues = {},
): Identity {
  const { agent, clientName } = clues;
  const given = firstSet(env, "IAB_AGENT_NAME", "ORCHESTRATOR_AGENT_NAME") ??
    (agent === undefined ? undefined : { name: "--agent", value: agent });
  if (given) {
    const name = normalName(given.value);
    const problem = nameProblem(name);
    if (problem) throw new BusError("invalid", `${given.name} is ${quoted(given.value)}: ${problem}.`);
    return { name, source: "env", clientName };
  }
  if (!clientName) return { source: "none" };
  const entries = roster?.entries ?? [];
  const fits = (hint: string) =>
    normalName(hint) !== "" && clientName.toLowerCase().includes(normalName(hint));
  const matches = entries.filter((entry) => entry.client_hints?.some(fits));
  if (matches.length === 1) return { name: matches[0]!.name, source: "client_info", clientName };
  const candidates = (matches.length > 0 ? matches : entries).map((entry) => entry.name);
  return { source: "client_info", clientName, candidates };
}
