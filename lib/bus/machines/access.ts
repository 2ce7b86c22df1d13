// What a machine that calls through a hub may do. Each agent is bound to one machine, and only that machine may act
// as it. A process that opens the database itself could change any row, so it is not checked.
import { BusError, hasCode } from "../../base/errors.ts";
import { BUS_NAME, normalName, sameHost } from "../../base/names.ts";
import type { Tx } from "../../store/store.ts";
import {
  type AgentRow,
  findAgent,
  identityOf,
  ownFolder,
  resolveAgent,
  resolveName,
  updateAgent,
} from "../agents/addresses.ts";
import { type Caller, rosterEntry, scopedName } from "../caller.ts";
import { type Access, type Guarded, requireWrite } from "../operation.ts";
import { callersRun, findRun } from "../runs/rows.ts";
import { findTask } from "../tasks/rows.ts";
import type { Watcher } from "../waits/watcher.ts";
import { requirePaired } from "./machines.ts";

/** Access rules read only inputs that hold a name or an id. */
type Input = Record<string, string | undefined>;

/** Runs `work` if the caller may. `work` gets the caller without any run or folder that is not that machine's. */
export async function withAccess<T>(
  tx: Tx,
  given: Caller,
  { access }: Guarded,
  validInput: unknown,
  work: (caller: Caller) => Promise<T>,
): Promise<T> {
  if (given.machine === undefined) return work(given);
  const input = validInput as Input;
  const pairedMachines = await requirePaired(tx, given);
  const caller = await withoutForeignRun(tx, { ...given, machine: given.machine });
  // An agent that is only addressed from this machine may run on another, so it must not get this folder.
  const withoutFolder = { ...caller, projectDir: undefined };
  const rules = (typeof access === "function" ? access(input) : access) as Access<Input>;
  let result: T;
  if (typeof rules === "object" && rules.registers) {
    const { [rules.registers]: address, ...record } = input;
    const name = scopedName(caller, address!);
    const changesRecord = Object.values(record).some((value) => value !== undefined);
    const ownership = await checkRegistration(tx, caller, name, changesRecord);
    result = await work(ownership === "elsewhere" ? withoutFolder : caller);
    if (ownership === "own") await bindToCaller(tx, caller, name);
  } else {
    await checkAccess(tx, caller, rules, input);
    result = await work(pairedMachines > 1 ? withoutFolder : caller);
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
  let refusal: unknown;
  let isWaiting = false;
  const unsubscribe = await guard.watcher.subscribe({
    concerns: ({ event, data }) =>
      event === "bind" || (event === "revoke" && data?.machine === guard.machine),
    wake() {
      if (!isWaiting) return;
      guard.check().catch((error) => {
        // An outage is left to the wait, which retries, and checks access at each read.
        if (!hasCode(error, "forbidden")) return;
        refusal = error;
        ending.abort();
      });
    },
  });
  try {
    isWaiting = true;
    await guard.check();
    const result = await wait(AbortSignal.any([ending.signal, ...guard.signal ? [guard.signal] : []]));
    if (refusal) throw refusal;
    return result;
  } finally {
    unsubscribe();
  }
}

async function checkAccess(tx: Tx, caller: PairedCaller, rules: Access<Input>, input: Input): Promise<void> {
  if (rules === "paired") return;
  if (rules === "admin") return requireAdmin(caller, "do this");
  const owned = rules.ownsTask && input[rules.ownsTask];
  if (owned) await requireOwnTask(tx, caller, owned);
  const actor = rules.actsAs && (input[rules.actsAs] ?? await identityOf(tx, caller));
  if (actor) await actAs(tx, caller, actor);
  if (rules.readsAs) await actAs(tx, caller, input[rules.readsAs]!, false);
  const identity = rules.identifiesAs &&
    await identityOf(tx, { ...caller, agent: input[rules.identifiesAs] });
  if (identity) await actAs(tx, caller, identity);
  const held = rules.holdsTask && await findTask(tx, input[rules.holdsTask]!);
  if (held) await actAs(tx, caller, held.holder ?? held.agent);
  if (rules.controlsAgent) await requireControl(tx, caller, input[rules.controlsAgent]);
  const run = rules.controlsRun && await findRun(tx, input[rules.controlsRun]!);
  if (!run) return;
  if (run.agent !== BUS_NAME) await requireControl(tx, caller, run.agent);
  else if (!sameHost(run.host, caller.machine)) {
    requireAdmin(caller, `control a step that runs on ${run.host}`);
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

export function requireAdmin({ role, machine }: Caller, action: string): void {
  if (role === "admin") return;
  throw new BusError(
    "forbidden",
    `the machine ${machine} is a member, so it may not ${action}. Do it on an admin's machine.`,
  );
}

/** Drops the caller's run if it is another machine's, so that a member cannot put costs and leases on it. */
async function withoutForeignRun(tx: Tx, caller: PairedCaller): Promise<PairedCaller> {
  const run = caller.role === "admin" ? undefined : await callersRun(tx, caller);
  const isOwnStep = run?.agent === BUS_NAME && sameHost(run.host, caller.machine);
  return !run || isOwnStep || isOwn(caller, await findAgent(tx, run.agent))
    ? caller
    : { ...caller, run: undefined };
}

type PairedCaller = Caller & { machine: string };

export function isOwn(caller: PairedCaller, agent: Pick<AgentRow, "machine"> | undefined): boolean {
  return !!agent?.machine && sameHost(agent.machine, caller.machine);
}

/**
 * Refuses if the agent is bound to another machine, and binds it to the caller's if it is unbound. An unknown address
 * passes, since the operation either reports it or takes it for an unregistered sender.
 */
export async function actAs(tx: Tx, caller: PairedCaller, address: string, binds = true): Promise<void> {
  if (await resolveName(tx, caller, address) === undefined) return;
  const agent = await resolveAgent(tx, caller, address);
  const machine = agent.machine ?? (caller.role === "admin" ? hostOf(caller, agent.name) : undefined);
  if (machine !== undefined && !sameHost(machine, caller.machine)) {
    throw boundElsewhere(caller, agent.name, machine);
  }
  if (agent.machine === null && binds) await bindToCaller(tx, caller, agent.name);
}

/**
 * Refuses a registration that would change another machine's record. Says whether the agent is the caller's,
 * is to become so, or is `open` to whichever machine acts as it first.
 */
async function checkRegistration(tx: Tx, caller: PairedCaller, name: string, changesRecord: boolean) {
  const bound = (await findAgent(tx, name))?.machine;
  const machine = bound ?? hostOf(caller, name);
  if (machine === undefined && caller.role === "admin") return "open";
  if (machine === undefined || sameHost(machine, caller.machine)) return "own";
  // An admin who assigns an agent to a machine may describe it in the same step.
  if (changesRecord && (bound || caller.role !== "admin")) throw boundElsewhere(caller, name, machine);
  return "elsewhere";
}

async function bindToCaller(tx: Tx, caller: PairedCaller, name: string): Promise<void> {
  requireWrite(tx);
  await tx.run(
    "UPDATE agents SET machine = ?, cwd = COALESCE(cwd, ?) WHERE name = ? AND machine IS NULL",
    caller.machine,
    ownFolder(caller, name),
    name,
  );
}

/** Binds the registered agents whose own entry in an admin's roster names a host. */
async function bindByRoster(tx: Tx, caller: Caller): Promise<void> {
  if (caller.role !== "admin" || !caller.roster.some((entry) => entry.launch?.host)) return;
  for (const { name } of await tx.all<{ name: string }>("SELECT name FROM agents WHERE machine IS NULL")) {
    const host = hostOf(caller, name);
    if (host !== undefined) await updateAgent(tx, name, { machine: host });
  }
}

function hostOf(caller: Caller, name: string): string | undefined {
  const host = rosterEntry(caller, name)?.launch?.host;
  return host ? normalName(host) : undefined;
}

function boundElsewhere(caller: PairedCaller, agent: string, machine: string): BusError {
  return new BusError(
    "forbidden",
    `${agent} is bound to the machine ${machine}, so ${caller.machine} may not act as it or change it. ` +
      `An admin can move it with: ${caller.program} bind ${agent} ${caller.machine}`,
  );
}
