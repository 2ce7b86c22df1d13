// The operations by which a supervisor learns whom to launch, and a keeper begins a run.
import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { NEVER, toMs } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import { type AgentRow, allAgents, resolveAgent, updateAgent } from "../agents/addresses.ts";
import { applyFallbacks } from "../budgets/fallback.ts";
import { applyRosterTerms } from "../budgets/roster-terms.ts";
import { collisionsOf, reviewRoster } from "../budgets/rosters.ts";
import { type Caller, launchRulesOf, type RosterRules } from "../caller.ts";
import type { LaunchReason } from "../causes.ts";
import { journal, lastEventSeq } from "../journal.ts";
import { operation, requireWrite } from "../operation.ts";
import { agentName, filledText, flag, label, positive, taskId } from "../schemas.ts";
import { namedTask } from "../tasks/claim.ts";
import { type Signals, signalsOf } from "../waits/signals.ts";
import { decideLaunch, type LaunchDecision, TURN } from "./launch-decision.ts";
import { type Asker, launchFactsOf, limitsOf, roomOn, taskLaunchFactsOf } from "./launch-facts.ts";
import { openRun } from "./open.ts";
import { dataOf, findRun, latestRunOf, type RunRow } from "./rows.ts";

export type AgentDecision = LaunchReason & Pick<LaunchDecision, "verdict" | "action"> & {
  agent: string;
  /** The folder that the agent registered. */
  cwd: string | null;
  /** How long until time alone changes the answer. It is no time of day, since the asker's clock may differ. */
  retry_ms: number | null;
  /** When the launch became due. At `max_runs`, the earliest goes first. */
  due_since?: number;
  /** The `cost_per_run_usd` in force, if a launch is due. */
  estimate_usd?: number;
};

/** Decides for one agent, or for all, whether to launch it now. It begins no run. */
export const planLaunches = operation({
  input: v.object({ host: label, agent: v.optional(agentName), manual: flag, copy_budgets: flag }),
  access: "paired",
  mode: "read",
  async run(tx, caller, input) {
    if (input.copy_budgets) await applyRosterTerms(tx, caller);
    const agents = input.agent ? [await resolveAgent(tx, caller, input.agent)] : await allAgents(tx);
    if (tx.writable) await applyFallbacks(tx);
    const decisions: AgentDecision[] = [];
    for (const agent of agents) {
      const rules = input.agent ? requireRules(caller, agent) : launchRulesOf(caller, agent.name).rules;
      if (rules) decisions.push(await decideOrdinary(tx, caller, agent, rules, input));
    }
    const plans = await caller.queueOwner!.unfinished(tx);
    const roster = input.copy_budgets
      ? { waiting: (await reviewRoster(tx, caller)).waiting, collisions: await collisionsOf(tx, caller) }
      : undefined;
    const room = decisions.some(({ verdict }) => verdict === "LAUNCH")
      ? await roomOn(tx, caller, input.host)
      : undefined;
    return { decisions, plans, roster, room, seq: await lastEventSeq(tx) };
  },
});

/** `planLaunches` for dry runs: whatever it would write is rolled back. */
export const rehearseLaunches = operation({ ...planLaunches, mode: "dry-run" });

/** Decides again and opens the run in the same transaction, so that two racing keepers start only one. */
export const beginRun = operation({
  input: v.object({
    id: label,
    agent: agentName,
    host: label,
    manual: flag,
    keeper_pid: positive,
    keeper_birth: label,
    log: filledText(4096),
    /** Claims this task for the run, which then needs a free slot rather than an idle agent. */
    task_id: v.optional(taskId),
  }),
  access: { actsAs: "agent" },
  mode: "write",
  async run(
    tx,
    caller,
    input,
  ): Promise<{ decision: AgentDecision; signals: Signals; fruitless_runs: number }> {
    const agent = await resolveAgent(tx, caller, input.agent);
    const rules = requireRules(caller, agent);
    const answer = async (decision: AgentDecision) => ({
      signals: await signalsOf(tx, agent, { on: "any", inRun: true }),
      fruitless_runs: agent.fruitless_runs,
      decision,
    });
    const begun = await findRun(tx, input.id);
    if (begun) return answer(repeatedDecision(agent, begun));
    const task = input.task_id === undefined
      ? undefined
      : await namedTask(tx, caller, agent.name, input.task_id);
    const decision = task
      ? decisionFor(tx, agent, decideLaunch(await taskLaunchFactsOf(tx, agent, rules, input)))
      : await decideOrdinary(tx, caller, agent, rules, input);
    if (decision.cause === "signal") {
      await openRun(tx, {
        ...input,
        agent: agent.name,
        task,
        signal: decision.facts,
        timeoutMs: toMs(rules.timeoutSeconds),
        estimateUsd: (await limitsOf(tx, caller, agent.name))?.costPerRunUsd,
      });
    }
    return answer(decision);
  },
});

function requireRules(caller: Caller, agent: AgentRow): RosterRules {
  const { rules, problem } = launchRulesOf(caller, agent.name);
  if (rules) return rules;
  throw new BusError(
    "roster",
    problem ??
      `${agent.name} has no launch block in the roster. Add "launch": {"command": [...]} to its entry.`,
  );
}

async function decideOrdinary(
  tx: Tx,
  caller: Caller,
  agent: AgentRow,
  rules: RosterRules,
  asker: Asker,
): Promise<AgentDecision> {
  const known = await launchFactsOf(tx, agent, rules, asker);
  const decision = decideLaunch(known);
  await noteRefusal(tx, agent, decision);
  const last = decision.verdict === "LAUNCH" && !asker.manual ? await latestRunOf(tx, agent.name) : undefined;
  const until = last?.task_id === null ? (last.ended_at ?? 0) + TURN : 0;
  if (until > tx.now && await caller.queueOwner!.wants(tx, agent.name)) {
    return decisionFor(tx, agent, { verdict: "BUSY", cause: "plans_turn", facts: {}, until });
  }
  if (decision.verdict !== "LAUNCH") return decisionFor(tx, agent, decision);
  return {
    ...decisionFor(tx, agent, decision),
    // An agent that has just had a run goes to the back, however long its queue has been filled.
    due_since: Math.max(Math.min(known.signalSince, tx.now), last?.ended_at ?? 0),
    estimate_usd: (await limitsOf(tx, caller, agent.name))?.costPerRunUsd,
  };
}

function decisionFor(tx: Tx, agent: AgentRow, { until, ...decision }: LaunchDecision): AgentDecision {
  const retry_ms = until === undefined || until === NEVER ? null : until - tx.now;
  return { ...decision, agent: agent.name, cwd: agent.cwd, retry_ms };
}

/** A refusal is journaled when it begins, however many supervisors then meet it. */
async function noteRefusal(
  tx: Tx,
  agent: AgentRow,
  { verdict, until: _until, action: _action, ...reason }: LaunchDecision,
): Promise<void> {
  if (verdict === "NOT_HERE" || verdict === "HELD" || verdict === "BUSY") return;
  const refusal = verdict === "REFUSED" ? reason.cause : null;
  if (refusal === agent.refusal) return;
  requireWrite(tx);
  await updateAgent(tx, agent.name, { refusal });
  if (refusal) await journal(tx, "wake", { agent: agent.name }, { phase: "refused", reason });
}

/** The decision for a run that is already open, whose keeper asks again because the reply was lost. */
function repeatedDecision(agent: AgentRow, run: RunRow): AgentDecision {
  if (run.ended_at !== null) throw new BusError("conflict", `run ${run.id} has already ended.`);
  return {
    verdict: "LAUNCH",
    cause: "signal",
    facts: dataOf(run).signal ?? { tasks: run.for_tasks },
    agent: agent.name,
    cwd: agent.cwd,
    retry_ms: null,
  };
}
