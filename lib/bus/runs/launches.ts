// What a supervisor asks the bus: whom to launch, and then for the wake lock.
import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { NEVER, toMs } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import { type AgentRow, allAgents, resolveAgent } from "../agents/addresses.ts";
import { toMicro } from "../budgets/accounts.ts";
import { applyFallbacks } from "../budgets/fallback.ts";
import { copyBudgets } from "../budgets/terms.ts";
import type { Caller, LaunchRules } from "../caller.ts";
import { journal, lastEventSeq } from "../journal.ts";
import { operation, requireWrite } from "../operation.ts";
import { agentName, filledText, flag, label, positive } from "../schemas.ts";
import { type Signals, signalsOf } from "../waits/signals.ts";
import { decideLaunch, type LaunchDecision } from "./launch-decision.ts";
import { launchFactsOf, launchRulesOf } from "./launch-facts.ts";
import { findRun, LOCK_LEASE, type RunRow } from "./rows.ts";

export interface AgentDecision extends Omit<LaunchDecision, "until"> {
  agent: string;
  /** The folder that the agent registered. */
  cwd: string | null;
  /** How long until time alone changes the answer. A span, since only the bus's clock counts. */
  retry_ms: number | null;
}

export const planLaunches = operation({
  input: v.object({ host: label, agent: v.optional(agentName), manual: flag, copy_budgets: flag }),
  access: "paired",
  mode: "read",
  async run(tx, caller, input) {
    if (input.copy_budgets) await copyBudgets(tx, caller);
    const agents = input.agent ? [await resolveAgent(tx, caller, input.agent)] : await allAgents(tx);
    if (tx.writable) await applyFallbacks(tx);
    const decisions: AgentDecision[] = [];
    for (const agent of agents) {
      const rules = input.agent ? requireRules(caller, agent) : launchRulesOf(caller, agent.name).rules;
      if (rules) decisions.push(await decide(tx, agent, rules, input));
    }
    return { decisions, seq: await lastEventSeq(tx) };
  },
});

export const rehearseLaunches = operation({ ...planLaunches, mode: "dry-run" });

/** Decides again and takes the lock in the same transaction, so that racing keepers start one run. */
export const beginRun = operation({
  input: v.object({
    id: label,
    agent: agentName,
    host: label,
    manual: flag,
    keeper_pid: positive,
    keeper_birth: label,
    log: filledText(4096),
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
    const signals = await signalsOf(tx, agent, "any");
    const answer = { signals, fruitless_runs: agent.fruitless_runs };
    const begun = await findRun(tx, input.id);
    if (begun) return { ...answer, decision: repeatedDecision(agent, begun) };
    const decision = await decide(tx, agent, rules, input);
    if (decision.verdict !== "LAUNCH") return { ...answer, decision };
    await tx.run(
      `INSERT INTO runs (id, agent, host, reason, for_tasks, started_at, lock_until, timeout_at, keeper_pid,
         keeper_birth, log, estimate_micro) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
      input.id,
      agent.name,
      input.host,
      decision.reason,
      Number(signals.task_count > 0),
      tx.now,
      tx.now + LOCK_LEASE,
      tx.now + toMs(rules.timeoutSeconds),
      input.keeper_pid,
      input.keeper_birth,
      input.log,
      toMicro(rules.costPerRunUsd),
    );
    await tx.run(
      `UPDATE agents SET last_seen = ?,
         launched_seq = COALESCE((SELECT MAX(seq) FROM messages WHERE recipient = ?), launched_seq) WHERE name = ?`,
      tx.now,
      agent.name,
      agent.name,
    );
    await journal(
      tx,
      "wake",
      { agent: agent.name },
      `start run ${input.id} on ${input.host} for ${decision.reason}`,
    );
    return { ...answer, decision };
  },
});

function requireRules(caller: Caller, agent: AgentRow): LaunchRules {
  const { rules, problem } = launchRulesOf(caller, agent.name);
  if (rules) return rules;
  throw new BusError(
    "roster",
    problem ??
      `${agent.name} has no launch block in the roster. Add "launch": {"command": [...]} to its entry.`,
  );
}

async function decide(tx: Tx, agent: AgentRow, rules: LaunchRules, asker: { host: string; manual: boolean }) {
  const { until, ...decision } = decideLaunch(await launchFactsOf(tx, agent, rules, asker));
  await noteRefusal(tx, agent, decision);
  const retry_ms = until === undefined || until === NEVER ? null : until - tx.now;
  return { ...decision, agent: agent.name, cwd: agent.cwd, retry_ms };
}

/** A refusal is journaled when it begins, however many supervisors then meet it. */
async function noteRefusal(
  tx: Tx,
  agent: AgentRow,
  { verdict, cause, reason }: LaunchDecision,
): Promise<void> {
  if (verdict === "NOT_HERE" || verdict === "HELD" || verdict === "BUSY") return;
  const refusal = verdict === "REFUSED" ? cause : null;
  if (refusal === agent.refusal) return;
  requireWrite(tx);
  await tx.run("UPDATE agents SET refusal = ? WHERE name = ?", refusal, agent.name);
  if (refusal) await journal(tx, "wake", { agent: agent.name }, `refused because ${reason}`);
}

/** The keeper asks again because the answer was lost. */
function repeatedDecision(agent: AgentRow, run: RunRow): AgentDecision {
  if (run.ended_at !== null) throw new BusError("conflict", `run ${run.id} has already ended.`);
  return {
    verdict: "LAUNCH",
    cause: "signal",
    reason: run.reason,
    agent: agent.name,
    cwd: agent.cwd,
    retry_ms: null,
  };
}
