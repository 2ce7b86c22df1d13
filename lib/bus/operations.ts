// The operation table. Each front end, and the hub, reaches the bus only through these names.
import type { InferInput } from "valibot";
import { register, whoami } from "./agents.ts";
import { budgets, resetBudget } from "./budgets.ts";
import { announce, channel } from "./channel.ts";
import { pause, resume, stop } from "./holds.ts";
import { events, progress, result, show, state } from "./inspect.ts";
import { beginRun, planLaunches, rehearseLaunches, reportSupervisor } from "./launches.ts";
import { claim, extend, release } from "./leases.ts";
import { bind, invite, leave, machines, revoke } from "./machines.ts";
import { broadcast, notify, poll, replies } from "./messages.ts";
import { operatorOperations } from "./operator.ts";
import { heartbeat, listen, presence, stopListening, touch } from "./presence.ts";
import { publish } from "./publish.ts";
import { push } from "./push.ts";
import { cancel, requeue } from "./reroute.ts";
import { abandonRun, endRun, openRuns, readRun, renewRun, runs, stopRun } from "./runs.ts";
import { signals } from "./signals.ts";
import { waitEvents, waitResult, waitSignal } from "./waits.ts";

export const operations = {
  ...{ whoami, register, heartbeat, touch, listen, stopListening, presence },
  ...{ push, claim, extend, release, publish, cancel, requeue },
  ...{ result, progress, show, state, events, signals },
  ...{ notify, poll, broadcast, replies, announce, channel },
  ...{ budgets, resetBudget, pause, resume, stop },
  ...{ planLaunches, rehearseLaunches, reportSupervisor, beginRun },
  ...{ renewRun, stopRun, endRun, abandonRun, openRuns, readRun, runs },
  ...{ machines, invite, revoke, leave, bind },
  ...operatorOperations,
};

/** Calls that block until something happens. They hold no transaction meanwhile. */
export const waits = { waitSignal, waitResult, waitEvents };

type Table = typeof operations & typeof waits;
type Outputs = { [Name in keyof Table]: Awaited<ReturnType<Table[Name]["run"]>> };
export type CallName = keyof Table;
export type InputOf<Name extends CallName> = InferInput<Table[Name]["input"]>;
export type OutputOf<Name extends CallName> = Outputs[Name];
