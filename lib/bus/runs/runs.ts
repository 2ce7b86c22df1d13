// A run after it has begun: renewing its lock, ending it, and reading about it.
import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import type { Tx } from "../../store/store.ts";
import { resolveAddress } from "../agents/addresses.ts";
import type { Caller } from "../caller.ts";
import { operation } from "../operation.ts";
import { agentName, label, positive, sequence } from "../schemas.ts";
import { closeRun, runEnding } from "./close.ts";
import { allOpenRuns, dataOf, findRun, LOCK_LEASE, presentRun, requestStop, type RunRow } from "./rows.ts";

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
    await requestStop(tx, await requireRun(tx, caller, id), { cause: "asked", reason });
    return { id };
  },
});

/** Only for a caller that knows the run's processes to be gone. */
export const endRun = operation({
  input: runEnding,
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
    return closeRun(tx, run, { outcome: "lost", detail: null, gave_up: false });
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

function latestRunsOf(tx: Tx, agent: string, limit: number): Promise<RunRow[]> {
  return tx.all<RunRow>(
    "SELECT * FROM runs WHERE agent = ? ORDER BY started_at DESC, seq DESC LIMIT ?",
    agent,
    limit,
  );
}

function overdueAt(run: RunRow): number {
  return Math.max(run.lock_until, run.timeout_at);
}

async function requireRun(tx: Tx, caller: Caller, id: string): Promise<RunRow> {
  const run = await findRun(tx, id);
  if (run) return run;
  throw new BusError("not_found", `no run ${JSON.stringify(id)}. To list them: ${caller.program} runs`);
}
