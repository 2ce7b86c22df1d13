// A draft on the bus. It has no row of its own: it is the runs whose subject is the draft's id.
import * as v from "valibot";
import { toMs } from "../../base/time.ts";
import { toUsd } from "../../bus/budgets/accounts.ts";
import { budgetLeft } from "../../bus/budgets/budgets.ts";
import type { Caller } from "../../bus/caller.ts";
import { operation } from "../../bus/operation.ts";
import { limitsOf } from "../../bus/runs/launch-facts.ts";
import { openRun } from "../../bus/runs/open.ts";
import { allOpenRuns, findRun } from "../../bus/runs/rows.ts";
import { agentName, label } from "../../bus/schemas.ts";
import type { Tx } from "../../store/store.ts";
import { type AgentFacts, chooseAgent, type Delay } from "../decide.ts";
import { refuseInsideRun } from "../state/control.ts";
import { costOfDraft, enlistAgents } from "../state/push.ts";
import { agentFacts } from "../state/schedule.ts";
import { beginStep } from "../state/steps.ts";

/** Which of these agents can draft now, and what the draft has cost so far. */
export const nextPlanner = operation({
  input: v.object({ draft: label, host: label, agents: v.array(agentName) }),
  access: "paired",
  mode: "write",
  async run(tx, caller, { draft, host, agents }) {
    await refuseInsideRun(tx, caller, "draft a plan");
    const names = [...(await enlistAgents(tx, caller, agents)).values()];
    const planner = await choosePlanner(tx, caller, { draft, host }, names);
    const { cost_micro, estimated } = await costOfDraft(tx, draft);
    return { planner, names, cost: { cost_usd: toUsd(cost_micro), cost_is_estimate: !!estimated } };
  },
});

/** Decides again and opens the run in one transaction. Null if the agent is no longer free. */
export const beginDraft = operation({
  input: v.object({
    ...v.pick(beginStep.input, ["id", "host", "keeper_pid", "keeper_birth", "log", "timeout_seconds"])
      .entries,
    draft: label,
    agent: agentName,
  }),
  access: { actsAs: "agent" },
  mode: "write",
  async run(tx, caller, input) {
    const begun = { cap_left_usd: await budgetLeft(tx, input.agent) };
    // The keeper asks again if the answer was lost.
    if (await findRun(tx, input.id)) return begun;
    if (await choosePlanner(tx, caller, input, [input.agent]) !== input.agent) return null;
    await openRun(tx, {
      ...input,
      subject: input.draft,
      signal: { tasks: 1, step: "draft" },
      timeoutMs: toMs(input.timeout_seconds),
      estimateUsd: (await limitsOf(tx, caller, input.agent))?.costPerRunUsd,
    });
    return begun;
  },
});

async function choosePlanner(
  tx: Tx,
  caller: Caller,
  { draft, host }: { draft: string; host: string },
  agents: string[],
): Promise<string | Delay> {
  // A run outlives a command that is killed, and its answer is worth waiting for.
  if ((await allOpenRuns(tx)).some((run) => run.task_id === draft)) return { cause: "busy" };
  const facts = new Map<string, AgentFacts>();
  for (const name of agents) {
    facts.set(name, await agentFacts(tx, caller, { host, owner: caller.rosterOwner! }, name));
  }
  return chooseAgent([agents], facts, tx.now);
}
