// The operation table. Each front end, and the hub, reaches the bus only through these names. A module is
// loaded at the first call of one of its operations: compiling all the rules takes longer than a claim does.
import type { InferInput } from "valibot";
import { BusError } from "../base/errors.ts";
import type { Operation } from "./operation.ts";
import type { Wait } from "./waits/waits.ts";

export const operations = {
  ...from(() => import("./agents/register.ts"), "whoami", "register"),
  ...from(() => import("./agents/presence.ts"), "heartbeat", "touch", "listen", "stopListening", "presence"),
  ...from(() => import("./tasks/push.ts"), "push"),
  ...from(() => import("./tasks/claim.ts"), "claim"),
  ...from(() => import("./tasks/leases.ts"), "extend", "release"),
  ...from(() => import("./tasks/publish.ts"), "publish"),
  ...from(() => import("./tasks/reroute.ts"), "cancel", "requeue"),
  ...from(() => import("./reports/inspect.ts"), "result", "progress", "show", "state", "events"),
  ...from(() => import("./waits/signals.ts"), "signals"),
  ...from(() => import("./messages/messages.ts"), "notify", "poll", "broadcast", "replies"),
  ...from(() => import("./messages/channel.ts"), "announce", "channel"),
  ...from(() => import("./budgets/budgets.ts"), "budgets", "resetBudget"),
  ...from(() => import("./runs/pause.ts"), "pause", "resume", "stop"),
  ...from(() => import("./runs/launches.ts"), "planLaunches", "rehearseLaunches", "beginRun"),
  ...from(() => import("./runs/supervisors.ts"), "reportSupervisor"),
  ...from(
    () => import("./runs/runs.ts"),
    "renewRun",
    "stopRun",
    "endRun",
    "abandonRun",
    "openRuns",
    "readRun",
    "runs",
  ),
  ...from(() => import("./machines/machines.ts"), "machines", "invite", "revoke", "leave", "bind"),
  ...from(() => import("./reports/overview.ts"), "overview"),
  ...from(() => import("./reports/task-list.ts"), "tasks"),
  ...from(() => import("./prune.ts"), "prune"),
};

/** Calls that block until something happens. They hold no transaction meanwhile. */
export const waits = from(() => import("./waits/waits.ts"), "waitSignal", "waitResult", "waitEvents");

type Table = typeof operations & typeof waits;
type Definitions = { [Name in keyof Table]: Awaited<ReturnType<Table[Name]>> };
type Outputs = { [Name in keyof Table]: Awaited<ReturnType<Definitions[Name]["run"]>> };
export type CallName = keyof Table;
export type InputOf<Name extends CallName> = InferInput<Definitions[Name]["input"]>;
export type OutputOf<Name extends CallName> = Outputs[Name];

export function isWait(name: string): boolean {
  return Object.hasOwn(waits, name);
}

export function definitionOf(name: string): Promise<Operation | Wait> {
  const table: Record<string, () => Promise<unknown>> = isWait(name) ? waits : operations;
  if (!Object.hasOwn(table, name)) {
    throw new BusError("usage", `the bus has no operation ${name}. Upgrade iab.`);
  }
  return table[name]!() as Promise<Operation | Wait>;
}

function from<Module, Name extends keyof Module & string>(load: () => Promise<Module>, ...names: Name[]) {
  let loading: Promise<Module> | undefined;
  const entries = names.map((name) => [name, async () => (await (loading ??= load()))[name]]);
  return Object.fromEntries(entries) as { [Key in Name]: () => Promise<Module[Key]> };
}
