// A run after it has begun: renewing its lock, ending it, and reading about it.
import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { DAY, iso } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import { resolveAddress } from "../agents/addresses.ts";
import { toMicro } from "../budgets/accounts.ts";
import { checkCapOf } from "../budgets/spending.ts";
import type { Caller } from "../caller.ts";
import { operation } from "../operation.ts";
import { agentName, dollars, label, positive, sequence, text, tokenCount, wholeNumber } from "../schemas.ts";
import { closeRun, runEnding } from "./close.ts";
import {
  allOpenRuns,
  dataOf,
  findRun,
  hasLapsed,
  LOCK_LEASE,
  presentRun,
  requestStop,
  type RunProgress,
  type RunRow,
  updateRun,
} from "./rows.ts";

const spanMs = wholeNumber(0, 366 * DAY);

/** A keeper's heartbeat, with the run's progress and cost so far. The reply tells it of any request to stop. */
export const renewRun = operation({
  input: v.object({
    id: label,
    /** What is left of the timeout, which counts only time awake. */
    remaining_ms: sequence,
    agent_pid: v.optional(positive),
    agent_birth: v.optional(label),
    /** The totals so far. */
    cost_usd: v.optional(dollars),
    cost_is_estimate: runEnding.entries.cost_is_estimate,
    tokens: v.optional(tokenCount),
    /** A session is open whose dollars will be known only at its end. */
    cost_lags: v.optional(v.boolean("must be true or false")),
    activity: v.optional(text(1024)),
    silent_ms: v.optional(spanMs),
    stalls_in_ms: v.optional(spanMs),
  }),
  access: { controlsRun: "id" },
  mode: "renew",
  async run(tx, caller, { silent_ms, stalls_in_ms, ...input }) {
    const run = await requireRun(tx, caller, input.id);
    if (run.ended_at !== null) return presentRun(run);
    // Renewals may overtake each other, and a total never shrinks.
    const costRose = input.cost_usd !== undefined && toMicro(input.cost_usd)! > (run.metered_micro ?? -1);
    const priced = costRose ? run.settled : dataOf(run).progress?.priced_tasks ?? run.settled;
    const progress: RunProgress = {
      activity: input.activity,
      active_at: silent_ms === undefined ? undefined : iso(tx.now - silent_ms),
      stalls_at: stalls_in_ms === undefined ? undefined : iso(tx.now + stalls_in_ms),
      priced_tasks: input.cost_lags ? priced : undefined,
    };
    const renewed = await updateRun(tx, run, {
      lock_until: tx.now + LOCK_LEASE,
      timeout_at: tx.now + input.remaining_ms,
      agent_pid: input.agent_pid ?? run.agent_pid,
      agent_birth: input.agent_birth ?? run.agent_birth,
      metered_micro: costRose ? toMicro(input.cost_usd) : run.metered_micro,
      estimated: input.cost_is_estimate ? 1 : run.estimated,
      tokens: input.tokens ?? run.tokens,
      data: JSON.stringify({ ...dataOf(run), progress }),
    });
    if (costRose) await checkCapOf(tx, run.agent);
    return presentRun(renewed);
  },
});

export const stopRun = operation({
  input: v.object({ id: label, reason: label }),
  access: { controlsRun: "id" },
  mode: "write",
  async run(tx, caller, { id, reason }) {
    await requestStop(tx, await requireRun(tx, caller, id), { cause: "asked", reason });
    return { id };
  },
});

/** Ends a run. The caller must know that its processes are gone. */
export const endRun = operation({
  input: runEnding,
  access: { controlsRun: "id" },
  mode: "write",
  run: async (tx, caller, input) => closeRun(tx, caller, await requireRun(tx, caller, input.id), input),
});

/** Ends another machine's run as lost, but only after its timeout: until then that machine may just be asleep. */
export const abandonRun = operation({
  input: v.object({ id: label }),
  access: "paired",
  mode: "write",
  async run(tx, caller, { id }) {
    const run = await requireRun(tx, caller, id);
    if (run.ended_at === null && overdueAt(run) > tx.now) return presentRun(run);
    return closeRun(tx, caller, run, { outcome: "lost", detail: null, gave_up: false });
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
      data: dataOf(run),
      lock_lapsed: hasLapsed(run, tx.now),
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
      : await tx.all<RunRow>(
        "SELECT * FROM runs WHERE agent = ? ORDER BY started_at DESC, seq DESC LIMIT ?",
        await resolveAddress(tx, caller, agent),
        limit,
      );
    return latest.reverse().map(presentRun);
  },
});

function overdueAt(run: RunRow): number {
  return Math.max(run.lock_until, run.timeout_at);
}

async function requireRun(tx: Tx, caller: Caller, id: string): Promise<RunRow> {
  const run = await findRun(tx, id);
  if (run) return run;
  throw new BusError("not_found", `no run ${JSON.stringify(id)}. To list them: ${caller.program} runs`);
}
