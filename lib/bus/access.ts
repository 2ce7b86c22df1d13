// What a paired machine may do. Whoever opens the database itself could change any row, and is not checked.
import { BusError, hasCode } from "../base/errors.ts";
import type { Tx } from "../store/store.ts";
import { findAgent, identityOf, register, resolveAgent } from "./agents.ts";
import { actAs, bindByRoster, bindToCaller, checkRegistration, isOwn, type PairedCaller } from "./binding.ts";
import type { Caller } from "./caller.ts";
import { requirePaired } from "./machines.ts";
import { poll } from "./messages.ts";
import type { Access } from "./operation.ts";
import { touch } from "./presence.ts";
import { push } from "./push.ts";
import { callersRun, findRun } from "./run-rows.ts";
import { findTask } from "./task-rows.ts";
import { waitSignal } from "./waits.ts";
import type { Watcher } from "./watcher.ts";

interface Guarded {
  access: Access | ((input: never) => Access);
}

/** Access rules read only inputs that hold a name or an id. */
type Input = Record<string, string | undefined>;

/** Runs `work` if the caller may, as that caller less the claims that are not its to make. */
export async function withAccess<T>(
  tx: Tx,
  given: Caller,
  guarded: Guarded,
  validInput: unknown,
  work: (caller: Caller) => Promise<T>,
): Promise<T> {
  if (given.machine === undefined) return work(given);
  const input = validInput as Input;
  const pairedMachines = await requirePaired(tx, given);
  const caller = await withoutForeignRun(tx, { ...given, machine: given.machine });
  // An agent that is merely addressed from here may turn out to live elsewhere, where this folder is wrong.
  const stranger = { ...caller, projectDir: undefined };
  let result: T;
  if (guarded === register) {
    const changesRecord = [input.description, input.cwd, input.model].some((value) => value !== undefined);
    const standing = await checkRegistration(tx, caller, input.name!, changesRecord);
    result = await work(standing === "elsewhere" ? stranger : caller);
    if (standing === "own") await bindToCaller(tx, caller, input.name!);
  } else {
    await checkAccess(tx, caller, guarded, input);
    result = await work(pairedMachines > 1 ? stranger : caller);
  }
  if (tx.writable) await bindByRoster(tx, caller);
  return result;
}

/** Runs a wait, and ends it with the refusal as soon as its machine is revoked or its agent is moved. */
export async function watchAccess<T>(
  guard: { machine: string; watcher: Watcher; check(): Promise<void>; signal?: AbortSignal },
  wait: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const ending = new AbortController();
  const end = () => ending.abort();
  let refusal: unknown;
  let isWaiting = false;
  const unsubscribe = await guard.watcher.subscribe({
    concerns: ({ event, detail }) => event === "bind" || (event === "revoke" && detail === guard.machine),
    wake() {
      if (!isWaiting) return;
      guard.check().catch((error) => {
        // The wait rides out an outage by itself, and each of its reads is checked.
        if (!hasCode(error, "forbidden")) return;
        refusal = error;
        end();
      });
    },
  });
  guard.signal?.addEventListener("abort", end);
  if (guard.signal?.aborted) end();
  try {
    isWaiting = true;
    await guard.check();
    const result = await wait(ending.signal);
    if (refusal) throw refusal;
    return result;
  } finally {
    guard.signal?.removeEventListener("abort", end);
    unsubscribe();
  }
}

async function checkAccess(tx: Tx, caller: PairedCaller, guarded: Guarded, input: Input): Promise<void> {
  // With no time to wait it is `signals`, which any machine may read.
  if (guarded === waitSignal && Number(input.timeout_seconds) === 0) return;
  // Reading a mailbox again changes nothing, so it binds nothing either.
  if (guarded === poll && input.since_seq !== undefined) return actAs(tx, caller, input.agent!, false);
  if (guarded === touch) return actAs(tx, caller, (await identityOf(tx, { ...caller, agent: input.agent }))!);
  if (guarded === push && input.replaces !== undefined) await requireOwnTask(tx, caller, input.replaces);

  const rule = typeof guarded.access === "function" ? guarded.access(input as never) : guarded.access;
  if (rule === "paired") return;
  if (rule === "admin") return requireAdmin(caller, "do this");
  if ("actsAs" in rule) {
    const address = input[rule.actsAs] ?? await identityOf(tx, caller);
    if (address !== undefined) await actAs(tx, caller, address);
  } else if ("holdsTask" in rule) {
    const task = await findTask(tx, input[rule.holdsTask]!);
    if (task) await actAs(tx, caller, task.holder ?? task.agent);
  } else if ("ownsTask" in rule) {
    await requireOwnTask(tx, caller, input[rule.ownsTask]!);
  } else if ("controlsAgent" in rule) {
    await requireControl(tx, caller, input[rule.controlsAgent]);
  } else {
    const run = await findRun(tx, input[rule.controlsRun]!);
    if (run) await requireControl(tx, caller, run.agent);
  }
}

async function requireOwnTask(tx: Tx, caller: PairedCaller, id: string): Promise<void> {
  const task = caller.role === "admin" ? undefined : await findTask(tx, id);
  if (!task || task.sender_machine === caller.machine) return;
  for (const name of [task.agent, task.sender]) {
    if (name !== null && isOwn(caller, await findAgent(tx, name))) return;
  }
  requireAdmin(caller, `cancel, requeue or replace ${id}, which it neither sent nor was sent`);
}

async function requireControl(tx: Tx, caller: PairedCaller, address: string | undefined): Promise<void> {
  if (caller.role === "admin") return;
  if (address === undefined) return requireAdmin(caller, "do this for the whole bus");
  const agent = await resolveAgent(tx, caller, address);
  if (!isOwn(caller, agent)) requireAdmin(caller, `control ${agent.name}, which is not bound to it`);
}

function requireAdmin({ role, machine }: PairedCaller, action: string): void {
  if (role === "admin") return;
  throw new BusError(
    "forbidden",
    `the machine ${machine} is a member, so it may not ${action}. Do it on an admin's machine.`,
  );
}

/** Costs and leases are put on the caller's run, so a member may name only one of its own. */
async function withoutForeignRun(tx: Tx, caller: PairedCaller): Promise<PairedCaller> {
  const run = caller.role === "admin" ? undefined : await callersRun(tx, caller);
  return !run || isOwn(caller, await findAgent(tx, run.agent)) ? caller : { ...caller, run: undefined };
}
