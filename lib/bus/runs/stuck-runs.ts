// Finds open runs that will not end before their timeout: those whose keeper has gone silent, and those that wait
// for a result which cannot come while they wait.
import * as v from "valibot";
import { BUS_NAME, sameHost } from "../../base/names.ts";
import { iso } from "../../base/time.ts";
import { insertInto } from "../../store/statements.ts";
import type { Tx } from "../../store/store.ts";
import { IS_RENEWED, isListening, LISTENER_LEASE, renewedNow } from "../agents/presence.ts";
import { reviewRoster } from "../budgets/rosters.ts";
import type { Caller } from "../caller.ts";
import type { Action, Reason } from "../causes.ts";
import { operation, requireWrite } from "../operation.ts";
import { flag, label, taskId } from "../schemas.ts";
import { dependenciesOf } from "../tasks/dependencies.ts";
import { findTask, type TaskRow } from "../tasks/rows.ts";
import { allOpenRuns, callersRun, hasLapsed, LOCK_LEASE, type RunRow } from "./rows.ts";
import { supervisedHosts } from "./supervisors.ts";

export interface StuckRunCauses {
  keeper_silent: {
    run: string;
    agent: string;
    host: string;
    since: string;
    overdue: boolean;
    supervised: boolean;
  };
  deadlock: Deadlock;
}

export type StuckRun = Reason<StuckRunCauses> & { action: Action };

export async function stuckRuns(tx: Tx, caller: Caller): Promise<StuckRun[]> {
  const found: StuckRun[] = [];
  const lapsed = (await allOpenRuns(tx)).filter((run) => hasLapsed(run, tx.now));
  const hosts = lapsed.length > 0 ? await supervisedHosts(tx) : [];
  for (const { id: run, agent, host, lock_until, timeout_at } of lapsed) {
    const [overdue, supervised] = [timeout_at <= tx.now, hosts.some((name) => sameHost(name, host))];
    // A supervisor there has seen that the keeper is alive, as it is on a machine that has just woken up.
    if (supervised && !overdue) continue;
    const facts = { run, agent, host, since: iso(lock_until - LOCK_LEASE), overdue, supervised };
    found.push({
      cause: "keeper_silent",
      facts,
      action: supervised ? { kind: "read_log", run } : { kind: "supervise" },
    });
  }
  for (const facts of await findDeadlocks(tx, caller)) {
    found.push({ cause: "deadlock", facts, action: { kind: "cancel", task_id: facts.task_id } });
  }
  return found;
}

/** A run's wait that cannot end. `behind` is the agent whose waiting run is in the way, or null if it is `max_runs`. */
export interface Deadlock {
  run: string;
  agent: string;
  task_id: string;
  behind: string | null;
}

/** Records that the caller's run waits for a result, or renews that. Outside a run it writes nothing. */
export const noteResultWait = operation({
  input: v.object({ id: label, task_id: taskId, leaving: flag }),
  access: "paired",
  mode: "read",
  async run(tx, caller, { id, task_id, leaving }) {
    const run = await callersRun(tx, caller);
    if (!run) return { noted: false };
    requireWrite(tx);
    await tx.run("DELETE FROM result_waits WHERE id = ? OR expires_at <= ?", id, tx.now);
    const row = { id, run_id: run.id, task_id, expires_at: tx.now + LISTENER_LEASE };
    if (!leaving) await tx.run(...insertInto("result_waits", row));
    return { noted: true };
  },
});

/** Starts from all the runs that wait for a result, and drops those whose task can move, until none can be dropped. */
async function findDeadlocks(tx: Tx, caller: Caller): Promise<Deadlock[]> {
  const waits = await tx.all<{ run_id: string; task_id: string }>(
    `SELECT DISTINCT run_id, task_id FROM result_waits WHERE ${IS_RENEWED} ORDER BY task_id`,
    ...renewedNow(tx),
  );
  if (waits.length === 0) return [];
  const open = await allOpenRuns(tx);
  const { maxRuns } = (await reviewRoster(tx, caller)).terms;
  for (let stuck = open.filter((run) => waits.some((wait) => wait.run_id === run.id));;) {
    const found: Deadlock[] = [];
    for (const { id: run, agent } of stuck) {
      for (const { task_id } of waits.filter((wait) => wait.run_id === run)) {
        const task = await findTask(tx, task_id);
        const behind = task && await whoIsInTheWay(tx, task, { open, stuck, maxRuns });
        if (behind !== undefined) found.push({ run, agent, task_id, behind });
      }
    }
    const still = stuck.filter(({ id }) => found.some(({ run }) => run === id));
    if (still.length === stuck.length) return found;
    stuck = still;
  }
}

/** Which waiting run keeps the task, or one that it depends on, from moving. Undefined if none does. */
async function whoIsInTheWay(
  tx: Tx,
  awaited: TaskRow,
  { open, stuck, maxRuns }: { open: RunRow[]; stuck: RunRow[]; maxRuns: number },
): Promise<Deadlock["behind"] | undefined> {
  const fillsMachine = stuck.length >= maxRuns &&
    open.every((run) => run.agent === BUS_NAME || stuck.includes(run)) &&
    (await supervisedHosts(tx)).every((host) =>
      stuck.filter((run) => sameHost(run.host, host)).length >= maxRuns
    );
  const ids = new Set([awaited.id]);
  for (const id of ids) {
    const task = (await findTask(tx, id))!;
    if (task.state === "blocked") { for (const need of await dependenciesOf(tx, task)) ids.add(need.id); }
    const needsLaunch = task.state === "queued" && !await isListening(tx, task.agent);
    const holder = stuck.find((run) =>
      needsLaunch ? run.agent === task.agent : task.state === "claimed" && run.id === task.run_id
    );
    if (holder) return holder.agent;
    if (needsLaunch && fillsMachine) return null;
  }
  return undefined;
}
