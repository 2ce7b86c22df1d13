// The operator's controls: `pause` stops launches, `stop` also ends open runs, and `resume` undoes both.
import * as v from "valibot";
import { workspaceOf } from "../../base/names.ts";
import type { Tx } from "../../store/store.ts";
import { type AgentRow, agentsNamed, updateAgent } from "../agents/addresses.ts";
import { type Caller, scopedName } from "../caller.ts";
import { journal } from "../journal.ts";
import { operation } from "../operation.ts";
import { agentName } from "../schemas.ts";
import { endDelay } from "../tasks/lifecycle.ts";
import { delayedTasks } from "../tasks/rows.ts";
import { endBackoff } from "./backoff.ts";
import { forgetLimits } from "./limits.ts";
import { allOpenRuns, requestStop, requireOperator } from "./rows.ts";

export const pause = operation({
  input: v.object({ agent: v.optional(agentName) }),
  access: { controlsAgent: "agent" },
  mode: "write",
  async run(tx, caller, input) {
    if (input.agent) return { agent: (await pauseAgents(tx, caller, input.agent)).name };
    const pausing = "INSERT INTO settings (name, value) VALUES ('paused', '1') ON CONFLICT (name) DO NOTHING";
    if (await tx.run(pausing) > 0) await journal(tx, "pause", { agent: null }, {});
    return { agent: null };
  },
});

/** Allows launches again, for one agent or all. It also ends back-offs, vendors' holds and the delays of tasks. */
export const resume = operation({
  input: v.object({ agent: v.optional(agentName) }),
  access: { controlsAgent: "agent" },
  mode: "write",
  async run(tx, caller, input) {
    await requireOperator(tx, caller, "launches cannot be resumed");
    const agents = input.agent ? await agentsNamed(tx, caller, input.agent) : undefined;
    for (const agent of agents ?? []) {
      await updateAgent(tx, agent.name, { paused: 0 });
      await forgetLimits(tx, agent, { endedOnly: false });
    }
    if (!agents) {
      await tx.run("UPDATE agents SET paused = 0");
      await tx.run("DELETE FROM settings WHERE name = 'paused'");
      await tx.run("DELETE FROM limits");
    }
    for (const agent of agents?.map(({ name }) => name) ?? [null]) {
      await endBackoff(tx, agent);
      for (const task of await delayedTasks(tx, agent)) await endDelay(tx, task);
      await journal(tx, "resume", { agent }, {});
    }
    return { agent: agents ? nameFor(agents) : null, bus_paused: await isBusPaused(tx) };
  },
});

export const stop = operation({
  input: v.object({ agent: agentName }),
  access: { controlsAgent: "agent" },
  mode: "write",
  async run(tx, caller, input) {
    const { name, agents } = await pauseAgents(tx, caller, input.agent);
    const open = (await allOpenRuns(tx)).filter((run) => agents.some((agent) => agent.name === run.agent));
    for (const run of open) await requestStop(tx, run, { cause: "operator" });
    return { agent: name, run: open[0]?.id ?? null, runs: open.map((run) => run.id) };
  },
});

export async function isBusPaused(tx: Tx): Promise<boolean> {
  return !!await tx.get("SELECT 1 FROM settings WHERE name = 'paused'");
}

async function pauseAgents(tx: Tx, caller: Caller, address: string) {
  const agents = await agentsNamed(tx, caller, address);
  // A member's pause must not reach the instances that other machines register later.
  const level = caller.role === "admin" && !workspaceOf(scopedName(caller, address)) ? 2 : 1;
  for (const { name, paused } of agents) {
    if (paused < level) await updateAgent(tx, name, { paused: level });
    if (paused === 0) await journal(tx, "pause", { agent: name }, {});
  }
  return { name: nameFor(agents), agents };
}

function nameFor(agents: AgentRow[]): string {
  return agents.length === 1 ? agents[0]!.name : agents[0]!.harness;
}
