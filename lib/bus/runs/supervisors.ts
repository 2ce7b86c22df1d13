// Which supervisors are running, and which agents they would launch.
import * as v from "valibot";
import { sameHost } from "../../base/names.ts";
import { insertInto } from "../../store/statements.ts";
import type { Tx } from "../../store/store.ts";
import { type AgentRow, resolveAgent, updateAgent } from "../agents/addresses.ts";
import { IS_RENEWED, LISTENER_LEASE, renewedNow } from "../agents/presence.ts";
import { entryOf } from "../budgets/guards.ts";
import { readRosters } from "../budgets/rosters.ts";
import type { Caller } from "../caller.ts";
import { journal } from "../journal.ts";
import { operation } from "../operation.ts";
import { agentName, filledText, flag, label } from "../schemas.ts";
import { belongsElsewhere } from "./launch-facts.ts";

/** Says that a supervisor is up, or has left, so that `why` can tell. */
export const reportSupervisor = operation({
  input: v.object({ id: label, host: label, leaving: flag }),
  access: "paired",
  mode: "renew",
  async run(tx, caller, { id, host, leaving }) {
    await tx.run("DELETE FROM supervisors WHERE id = ? OR expires_at <= ?", id, tx.now);
    const row = { id, host, owner: caller.rosterOwner ?? null, expires_at: tx.now + LISTENER_LEASE };
    if (!leaving) await tx.run(...insertInto("supervisors", row));
    return { id };
  },
});

/** Records why a supervisor could not start an agent, so that `why` can say so. The next run clears it. */
export const reportLaunchFault = operation({
  input: v.object({ agent: agentName, problem: filledText(4096) }),
  access: { controlsAgent: "agent" },
  mode: "write",
  async run(tx, caller, { problem, ...input }) {
    const { name: agent, launch_fault } = await resolveAgent(tx, caller, input.agent);
    if (launch_fault === problem) return { agent };
    await updateAgent(tx, agent, { launch_fault: problem });
    await journal(tx, "wake", { agent }, {
      phase: "refused",
      reason: { cause: "launch_fault", facts: { problem } },
    });
    return { agent };
  },
});

export interface SupervisorRow {
  host: string;
  /** The roster that it serves. */
  owner: string | null;
}

export function liveSupervisors(tx: Tx): Promise<SupervisorRow[]> {
  return tx.all(`SELECT host, owner FROM supervisors WHERE ${IS_RENEWED}`, ...renewedNow(tx));
}

export async function supervisedHosts(tx: Tx): Promise<string[]> {
  return [...new Set((await liveSupervisors(tx)).map((row) => row.host))].sort();
}

/** The hosts whose supervisor would launch the agent: one of the caller's roster, or of another that has it too. */
export async function hostsServing(
  tx: Tx,
  caller: Caller,
  agent: AgentRow,
  host?: string,
): Promise<string[]> {
  const hosts = [];
  for (const supervisor of await liveSupervisors(tx)) {
    if (host !== undefined && !sameHost(supervisor.host, host)) continue;
    const { owner } = supervisor;
    if (owner === null || owner === caller.rosterOwner || await launches(tx, owner, agent)) {
      hosts.push(supervisor.host);
    }
  }
  return hosts;
}

async function launches(tx: Tx, owner: string, agent: AgentRow): Promise<boolean> {
  const [roster] = await readRosters(tx, owner);
  return !!roster && !!entryOf(roster.terms, agent.name)?.launches && !belongsElsewhere(agent, roster);
}
