// A run after it has begun: renewing its lock, ending it, and reading about it.
import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { iso } from "../../base/time.ts";
import { listSome, plural } from "../../base/words.ts";
import type { Tx } from "../../store/store.ts";
import { findAgent, resolveAddress } from "../agents/addresses.ts";
import { toMicro, toUsd } from "../budgets/accounts.ts";
import { recordSpending } from "../budgets/spending.ts";
import type { Caller } from "../caller.ts";
import { journal } from "../journal.ts";
import { operation } from "../operation.ts";
import { agentName, dollars, filledText, flag, label, positive, sequence } from "../schemas.ts";
import { endLease } from "../tasks/leases.ts";
import { queueOf, type TaskRow } from "../tasks/rows.ts";
import {
  allOpenRuns,
  backoffMs,
  findRun,
  LOCK_LEASE,
  requestStop,
  type RunOutcome,
  type RunRow,
} from "./rows.ts";

const ending = v.object({
  id: label,
  outcome: v.picklist(["ok", "failed", "timeout", "stopped", "lost", "not_started"]),
  detail: filledText(4096),
  cost_usd: v.optional(dollars),
  tokens: v.optional(sequence),
  /** What it settled were only failures of its command, which must not lift the back-off. */
  gave_up: flag,
});

export const renewRun = operation({
  input: v.object({
    id: label,
    /** What is left of the timeout, which counts only time awake. */
    remaining_ms: sequence,
    agent_pid: v.optional(positive),
    agent_birth: v.optional(label),
  }),
  access: { controlsRun: "id" },
  mode: "renew",
  async run(tx, caller, input) {
    await tx.run(
      `UPDATE runs SET lock_until = ?, timeout_at = ?, agent_pid = COALESCE(?, agent_pid),
         agent_birth = COALESCE(?, agent_birth) WHERE id = ? AND ended_at IS NULL`,
      tx.now + LOCK_LEASE,
      tx.now + input.remaining_ms,
      input.agent_pid ?? null,
      input.agent_birth ?? null,
      input.id,
    );
    return presentRun(await requireRun(tx, caller, input.id));
  },
});

export const stopRun = operation({
  input: v.object({ id: label, reason: label }),
  access: { controlsRun: "id" },
  mode: "write",
  async run(tx, caller, { id, reason }) {
    await requestStop(tx, await requireRun(tx, caller, id), reason);
    return { id };
  },
});

/** Only for a caller that knows the run's processes to be gone. */
export const endRun = operation({
  input: ending,
  access: { controlsRun: "id" },
  mode: "write",
  run: async (tx, caller, input) => closeRun(tx, await requireRun(tx, caller, input.id), input),
});

/** For a caller that cannot see the run's processes. A lapsed lock alone may be a sleeping laptop. */
export const abandonRun = operation({
  input: v.object({ id: label }),
  access: "paired",
  mode: "write",
  async run(tx, caller, { id }) {
    const run = await requireRun(tx, caller, id);
    if (run.ended_at === null && overdueAt(run) > tx.now) return presentRun(run);
    const detail = `its keeper on ${run.host} stayed silent past the timeout`;
    return closeRun(tx, run, { id, outcome: "lost", detail, gave_up: false });
  },
});

export const openRuns = operation({
  input: v.object({}),
  access: "paired",
  mode: "read",
  async run(tx) {
    const open = await allOpenRuns(tx);
    return open.map((run) => ({
      ...run,
      lock_lapsed: run.lock_until <= tx.now,
      overdue_in_ms: overdueAt(run) - tx.now,
    }));
  },
});

export const readRun = operation({
  input: v.object({ id: label }),
  access: "paired",
  mode: "read",
  run: async (tx, caller, { id }) => presentRun(await requireRun(tx, caller, id)),
});

/** The latest runs, oldest first. */
export const runs = operation({
  input: v.object({ agent: v.optional(agentName), limit: v.optional(positive, 20) }),
  access: "paired",
  mode: "read",
  async run(tx, caller, { agent, limit }) {
    const latest = agent === undefined
      ? await tx.all<RunRow>("SELECT * FROM runs ORDER BY seq DESC LIMIT ?", limit)
      : await latestRunsOf(tx, await resolveAddress(tx, caller, agent), limit);
    return latest.reverse().map(presentRun);
  },
});

export type RunReport = ReturnType<typeof presentRun>;

function latestRunsOf(tx: Tx, agent: string, limit: number): Promise<RunRow[]> {
  return tx.all<RunRow>(
    "SELECT * FROM runs WHERE agent = ? ORDER BY started_at DESC, seq DESC LIMIT ?",
    agent,
    limit,
  );
}

export function presentRun(run: RunRow) {
  return {
    id: run.id,
    agent: run.agent,
    host: run.host,
    reason: run.reason,
    outcome: run.outcome ?? "running" as const,
    detail: run.detail,
    started_at: iso(run.started_at),
    ended_at: iso(run.ended_at),
    seconds: run.ended_at === null ? null : (run.ended_at - run.started_at) / 1000,
    settled: run.settled,
    /** Null when it is unknown. */
    cost_usd: toUsd(run.cost_micro),
    tokens: run.tokens,
    stop_reason: run.stop_reason,
    keeper_pid: run.keeper_pid,
    agent_pid: run.agent_pid,
    log: run.log,
  };
}

function overdueAt(run: RunRow): number {
  return Math.max(run.lock_until, run.timeout_at);
}

async function requireRun(tx: Tx, caller: Caller, id: string): Promise<RunRow> {
  const run = await findRun(tx, id);
  if (run) return run;
  throw new BusError("not_found", `no run ${JSON.stringify(id)}. To list them: ${caller.program} runs`);
}

async function closeRun(tx: Tx, run: RunRow, end: v.InferOutput<typeof ending>) {
  if (run.ended_at !== null) return presentRun(run);
  const held = await tx.all<TaskRow>("SELECT * FROM tasks WHERE state = 'claimed' AND run_id = ?", run.id);
  for (const task of held) await endLease(tx, task, `run ${run.id} ended`);

  // A task that arrived while the agent was answering a message is no fault of this run.
  const hadWork = run.for_tasks === 1 || held.length > 0;
  const wasStopped = end.outcome === "stopped" || run.stop_reason !== null;
  const leftWork = hadWork && !wasStopped && (await queueOf(tx, run.agent)).queued > 0;
  const fruitless = (leftWork && run.settled === 0) || (end.gave_up && !wasStopped);
  const outcome: RunOutcome = end.outcome === "ok" && (fruitless || held.length > 0) ? "idle" : end.outcome;
  const detail = [
    end.detail,
    run.settled > 0
      ? `settled ${plural(run.settled, "task")}`
      : `settled nothing${leftWork ? " while a task waits" : ""}`,
    held.length > 0 && `left ${listSome(held.map((task) => task.id))} unfinished`,
  ].filter(Boolean).join("; ");

  const started = end.outcome !== "not_started";
  const cost_micro = toMicro(end.cost_usd) ?? (started ? costWithoutReport(run) : 0);
  const ended = await tx.get<RunRow>(
    "UPDATE runs SET ended_at = ?, outcome = ?, detail = ?, cost_micro = ?, tokens = ? WHERE seq = ? RETURNING *",
    tx.now,
    outcome,
    detail,
    cost_micro,
    end.tokens ?? null,
    run.seq,
  );
  await journal(tx, "wake", { agent: run.agent }, `end run ${run.id} ${outcome}: ${detail}`);
  if (started) {
    await recordSpending(tx, run.agent, {
      cost_micro,
      tokens: end.tokens ?? 0,
      unpriced_runs: Number(cost_micro === null),
    });
  }
  await restAgent(tx, run, fruitless);
  return presentRun(ended!);
}

/** The estimate and what the agent published describe the same run, so the larger counts, not their sum. */
function costWithoutReport({ cost_micro, estimate_micro }: RunRow): number | null {
  return cost_micro === null ? estimate_micro : Math.max(cost_micro, estimate_micro ?? 0);
}

async function restAgent(tx: Tx, run: RunRow, fruitless: boolean): Promise<void> {
  const agent = (await findAgent(tx, run.agent))!;
  const [fruitlessRuns, backoffUntil] = fruitless
    ? [agent.fruitless_runs + 1, tx.now + backoffMs(agent.fruitless_runs + 1)]
    : run.settled > 0
    ? [0, 0]
    : [agent.fruitless_runs, agent.backoff_until];
  await tx.run(
    "UPDATE agents SET last_seen = ?, alive_until = 0, fruitless_runs = ?, backoff_until = ? WHERE name = ?",
    tx.now,
    fruitlessRuns,
    backoffUntil,
    agent.name,
  );
}
