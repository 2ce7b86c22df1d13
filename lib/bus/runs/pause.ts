// Pause, resume and stop.
import * as v from "valibot";
import type { Tx } from "../../store/store.ts";
import { findAgent, resolveAddress } from "../agents/addresses.ts";
import { journal } from "../journal.ts";
import { operation } from "../operation.ts";
import { agentName } from "../schemas.ts";
import { endDelay } from "../tasks/lifecycle.ts";
import { delayedTasks } from "../tasks/rows.ts";
import { endBackoff } from "./backoff.ts";
import { forgetLimits } from "./limits.ts";
import { openRunsOf, requestStop } from "./rows.ts";

export const pause = operation({
  input: v.object({ agent: v.optional(agentName) }),
  access: { controlsAgent: "agent" },
  mode: "write",
  async run(tx, caller, input) {
    const agent = input.agent ? await resolveAddress(tx, caller, input.agent) : null;
    await pauseLaunches(tx, agent);
    return { agent };
  },
});

/** Also ends a back-off, a vendor's hold and the delays of tasks. With no agent it lifts every hold. */
export const resume = operation({
  input: v.object({ agent: v.optional(agentName) }),
  access: { controlsAgent: "agent" },
  mode: "write",
  async run(tx, caller, input) {
    const agent = input.agent ? await resolveAddress(tx, caller, input.agent) : null;
    if (agent) {
      await tx.run("UPDATE agents SET paused = 0 WHERE name = ?", agent);
      await forgetLimits(tx, (await findAgent(tx, agent))!, { endedOnly: false });
    } else {
      await tx.run("UPDATE agents SET paused = 0");
      await tx.run("DELETE FROM settings WHERE name = 'paused'");
      await tx.run("DELETE FROM limits");
    }
    await endBackoff(tx, agent);
    for (const task of await delayedTasks(tx, agent)) await endDelay(tx, task);
    await journal(tx, "resume", { agent }, {});
    return { agent, bus_paused: await isBusPaused(tx) };
  },
});

export const stop = operation({
  input: v.object({ agent: agentName }),
  access: { controlsAgent: "agent" },
  mode: "write",
  async run(tx, caller, input) {
    const agent = await resolveAddress(tx, caller, input.agent);
    await pauseLaunches(tx, agent);
    const open = await openRunsOf(tx, agent);
    for (const run of open) await requestStop(tx, run, { cause: "operator" });
    return { agent, run: open[0]?.id ?? null };
  },
});

export async function isBusPaused(tx: Tx): Promise<boolean> {
  return !!await tx.get("SELECT 1 FROM settings WHERE name = 'paused'");
}

async function pauseLaunches(tx: Tx, agent: string | null): Promise<void> {
  const changed = agent
    ? await tx.run("UPDATE agents SET paused = 1 WHERE name = ? AND paused = 0", agent)
    : await tx.run("INSERT INTO settings (name, value) VALUES ('paused', '1') ON CONFLICT (name) DO NOTHING");
  if (changed > 0) await journal(tx, "pause", { agent }, {});
}
