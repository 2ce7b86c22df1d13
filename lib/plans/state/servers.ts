// The processes that start a plan's steps: `plan run`, or a supervisor.
import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { sameHost } from "../../base/names.ts";
import { LISTENER_LEASE } from "../../bus/agents/presence.ts";
import type { Caller } from "../../bus/caller.ts";
import { operation } from "../../bus/operation.ts";
import { flag, label, positive } from "../../bus/schemas.ts";
import type { Tx } from "../../store/store.ts";
import { type Plan, requirePlan } from "./tables.ts";

export interface PlanServer {
  pid: number;
  birth: string;
}

export const reportPlanServer = operation({
  input: v.object({ name: label, pid: positive, birth: label, leaving: flag }),
  access: "paired",
  mode: "renew",
  async run(tx, caller, { name, pid, birth, leaving }) {
    requireOwnMachine(caller, await requirePlan(tx, caller, name));
    await tx.run(
      "DELETE FROM plan_servers WHERE (plan = ? AND pid = ?) OR expires_at <= ?",
      name,
      pid,
      tx.now,
    );
    if (!leaving) {
      await tx.run(
        "INSERT INTO plan_servers (plan, pid, birth, expires_at) VALUES (?, ?, ?, ?)",
        name,
        pid,
        birth,
        tx.now + LISTENER_LEASE,
      );
    }
    return { name };
  },
});

export function serversOf(tx: Tx, name: string): Promise<PlanServer[]> {
  return tx.all("SELECT pid, birth FROM plan_servers WHERE plan = ? AND expires_at > ?", name, tx.now);
}

/** Not even an admin's machine may change a plan that another machine runs, or report on its steps. */
export function requireOwnMachine({ machine }: Caller, { name, host }: Plan): void {
  if (machine === undefined || sameHost(machine, host)) return;
  throw new BusError(
    "forbidden",
    `the plan ${name} runs on ${host}, not on ${machine}. Do this there, or choose another name with --name.`,
  );
}
