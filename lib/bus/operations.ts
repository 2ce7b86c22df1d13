// The operation table. Each front end, and the hub, reaches the bus only through these names.
import type { InferInput } from "valibot";
import { BusError } from "../base/errors.ts";
import { heartbeat, listen, presence, stopListening, touch } from "./agents/presence.ts";
import { register, whoami } from "./agents/register.ts";
import { relocate } from "./agents/relocate.ts";
import { rename } from "./agents/rename.ts";
import { budgets, resetBudget } from "./budgets/budgets.ts";
import { acceptRoster } from "./budgets/roster-terms.ts";
import { bind, invite, leave, machines, revoke } from "./machines/machines.ts";
import { announce, channel } from "./messages/channel.ts";
import { broadcast, notify, poll, replies } from "./messages/messages.ts";
import { markUnread } from "./messages/unread.ts";
import type { Operation, Scan } from "./operation.ts";
import { answer, approve, cancelPlan, pausePlan } from "./plans/control.ts";
import { checkPlan, pushPlan } from "./plans/push.ts";
import { plans, planSteps, showPlan } from "./plans/report.ts";
import { reportPlanServer } from "./plans/servers.ts";
import { beginStep, endStep, planNextStep, reportMerge } from "./plans/steps.ts";
import { prune } from "./prune.ts";
import { timeline } from "./reports/activity.ts";
import { endAlert, failedAlerts, takeAlert } from "./reports/alerts.ts";
import { costs } from "./reports/costs.ts";
import { events, progress, result, show, state } from "./reports/inspect.ts";
import { overview } from "./reports/overview.ts";
import { tasks } from "./reports/task-list.ts";
import { beginRun, planLaunches, rehearseLaunches } from "./runs/launches.ts";
import { pause, resume, stop } from "./runs/pause.ts";
import { abandonRun, endRun, openRuns, readRun, renewRun, runs, stopRun } from "./runs/runs.ts";
import { reportLaunchFault, reportSupervisor } from "./runs/supervisors.ts";
import { claim, pushAndClaim } from "./tasks/claim.ts";
import { decline } from "./tasks/decline.ts";
import { extend, release } from "./tasks/leases.ts";
import { publish } from "./tasks/publish.ts";
import { push } from "./tasks/push.ts";
import { cancel, requeue } from "./tasks/reroute.ts";
import { signals } from "./waits/signals.ts";
import { type Wait, waitEvents, waitResult, waitSignal, waitSignals } from "./waits/waits.ts";

export const operations = {
  ...{ whoami, register, rename, heartbeat, touch, listen, stopListening, presence },
  ...{ push, claim, pushAndClaim, decline, extend, release, publish, cancel, requeue },
  ...{ result, progress, show, state, events, signals },
  ...{ notify, poll, broadcast, replies, announce, channel, markUnread },
  ...{ budgets, resetBudget, acceptRoster, relocate, pause, resume, stop },
  ...{ planLaunches, rehearseLaunches, beginRun, reportSupervisor, reportLaunchFault },
  ...{ renewRun, stopRun, endRun, abandonRun, openRuns, readRun, runs },
  ...{ pushPlan, checkPlan, pausePlan, cancelPlan, answer, approve, showPlan, plans, planSteps },
  ...{ reportPlanServer, planNextStep, beginStep, reportMerge, endStep },
  ...{ machines, invite, revoke, leave, bind },
  ...{ overview, tasks, timeline, costs, takeAlert, endAlert, failedAlerts, prune },
};

/** Calls that block until something happens. They hold no transaction meanwhile. */
export const waits = { waitSignal, waitSignals, waitResult, waitEvents };

type Table = typeof operations & typeof waits;
type Outputs = { [Name in keyof Table]: Awaited<ReturnType<Table[Name]["run"]>> };
export type CallName = keyof Table;
export type InputOf<Name extends CallName> = InferInput<Table[Name]["input"]>;
export type OutputOf<Name extends CallName> = Outputs[Name];

export function isWait(name: string): boolean {
  return Object.hasOwn(waits, name);
}

export function isScan(name: string): boolean {
  return Object.hasOwn(operations, name) && (definitionOf(name) as Operation | Scan).mode === "scan";
}

export function definitionOf(name: string): Operation | Scan | Wait {
  const table: Record<string, unknown> = isWait(name) ? waits : operations;
  if (Object.hasOwn(table, name)) return table[name] as Operation | Scan | Wait;
  throw new BusError("usage", `the bus has no operation ${name}. Upgrade iab.`);
}
