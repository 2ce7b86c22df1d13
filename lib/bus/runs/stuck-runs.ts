// Open runs that will not end by themselves, or only at their timeout.
import { sameHost } from "../../base/names.ts";
import { iso } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import type { Caller } from "../caller.ts";
import type { Action, Reason } from "../causes.ts";
import { allOpenRuns, hasLapsed, LOCK_LEASE } from "./rows.ts";
import { supervisedHosts } from "./supervisors.ts";
import { type Deadlock, findDeadlocks } from "../waits/deadlocks.ts";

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
