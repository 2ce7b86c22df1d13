// Which machine an agent belongs to.
import { BusError } from "../../base/errors.ts";
import { normalName, sameHost } from "../../base/names.ts";
import type { Tx } from "../../store/store.ts";
import { type AgentRow, findAgent, ownFolder, resolveAgent, resolveName } from "../agents/addresses.ts";
import { type Caller, rosterEntry, scopedName } from "../caller.ts";
import { requireWrite } from "../operation.ts";

export type PairedCaller = Caller & { machine: string };

export function isOwn(caller: PairedCaller, agent: Pick<AgentRow, "machine"> | undefined): boolean {
  return !!agent?.machine && sameHost(agent.machine, caller.machine);
}

/**
 * Refuses unless the agent is the caller's, which an unbound one becomes. An address that means nobody is left
 * to the operation: it is a typo, or an unregistered sender.
 */
export async function actAs(tx: Tx, caller: PairedCaller, address: string, binds = true): Promise<void> {
  let agent = await findAgent(tx, scopedName(caller, address));
  if (!agent && await resolveName(tx, caller, address) === undefined) return;
  agent ??= await resolveAgent(tx, caller, address);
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
export async function checkRegistration(tx: Tx, caller: PairedCaller, name: string, changesRecord: boolean) {
  const bound = (await findAgent(tx, name))?.machine;
  const machine = bound ?? hostOf(caller, name);
  if (machine === undefined && caller.role === "admin") return "open";
  if (machine === undefined || sameHost(machine, caller.machine)) return "own";
  // An admin who assigns an agent to a machine may describe it in the same step.
  if (changesRecord && (bound || caller.role !== "admin")) throw boundElsewhere(caller, name, machine);
  return "elsewhere";
}

export async function bindToCaller(tx: Tx, caller: PairedCaller, name: string): Promise<void> {
  requireWrite(tx);
  await tx.run(
    "UPDATE agents SET machine = ?, cwd = COALESCE(cwd, ?) WHERE name = ? AND machine IS NULL",
    caller.machine,
    ownFolder(caller, name),
    name,
  );
}

/** Binds the registered agents whose own entry in an admin's roster names a host. */
export async function bindByRoster(tx: Tx, caller: Caller): Promise<void> {
  if (caller.role !== "admin" || !caller.roster.some((entry) => entry.launch?.host)) return;
  for (const { name } of await tx.all<{ name: string }>("SELECT name FROM agents WHERE machine IS NULL")) {
    const host = hostOf(caller, name);
    if (host !== undefined) await tx.run("UPDATE agents SET machine = ? WHERE name = ?", host, name);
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
