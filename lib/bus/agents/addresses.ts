// The `agents` table, and which agent an address means. An address is a name as a user gives it: `claude` may mean
// `claude@shop`, or an entry of the roster that is not registered yet.
import { BusError } from "../../base/errors.ts";
import { harnessOf, isSharedQueue, sameHost, workspaceOf } from "../../base/names.ts";
import { closest, listSome } from "../../base/words.ts";
import { update } from "../../store/statements.ts";
import type { Tx } from "../../store/store.ts";
import { applyRosterTerms } from "../budgets/roster-terms.ts";
import { type Caller, rosterEntry, scopedName } from "../caller.ts";
import { journal } from "../journal.ts";
import { requireWrite } from "../operation.ts";
import { callersRun } from "../runs/rows.ts";

export interface AgentRow {
  name: string;
  harness: string;
  description: string | null;
  cwd: string | null;
  model: string | null;
  /** The paired machine that it is bound to. */
  machine: string | null;
  registered_at: number;
  last_seen: number | null;
  alive_until: number;
  unread: number;
  read_seq: number;
  /** Messages up to this number have already caused a launch, and cause no other. */
  launched_seq: number;
  channel_seq: number;
  /** 1 if it was paused by its own name, and 2 if with all of its harness, which new instances then are too. */
  paused: number;
  /** For an instance, the roster under which it was registered. */
  owner: string | null;
  /** The agent whose run registered it, and against whose limits it counts. */
  maker: string | null;
  /** Why its last launch failed before the agent started. */
  launch_fault: string | null;
  fruitless_runs: number;
  backoff_until: number;
  /** The task in hand when a run last failed, if nothing has been settled since. */
  suspect_task: string | null;
  /** Why its launch was last refused. It keeps the same refusal from being journaled again. */
  refusal: string | null;
}

/** The dispatcher adds the bus's name to this error's message. */
export class UnknownAgent extends BusError {}

export function findAgent(tx: Tx, name: string): Promise<AgentRow | undefined> {
  return tx.get<AgentRow>("SELECT * FROM agents WHERE name = ?", name);
}

export async function updateAgent(tx: Tx, name: string, changes: Partial<AgentRow>): Promise<void> {
  await tx.get(...update("agents", changes, { name }));
}

export async function isRegistered(tx: Tx, name: string): Promise<boolean> {
  return !!await tx.get("SELECT 1 FROM agents WHERE name = ?", name);
}

export function allAgents(tx: Tx): Promise<AgentRow[]> {
  return tx.all<AgentRow>("SELECT * FROM agents ORDER BY name");
}

/** The agent that an address means. One that only the roster knows is registered now. */
export async function resolveAgent(tx: Tx, caller: Caller, given: string): Promise<AgentRow> {
  const address = scopedName(caller, given);
  const agent = await findAgent(tx, address);
  if (agent) return agent;
  const name = await resolveName(tx, caller, address);
  if (name === undefined) throw await unknownAgent(tx, caller, address);
  const instance = await findAgent(tx, name);
  if (instance) return instance;
  const added = await addAgent(tx, name, ownFolder(caller, name), ownerFor(caller, name));
  await applyRosterTerms(tx, caller);
  return added;
}

/** As `resolveAgent`, but it registers a shared queue that nobody has used yet. */
export async function resolveWatched(tx: Tx, caller: Caller, address: string): Promise<AgentRow> {
  const isNew = isSharedQueue(address) && await resolveName(tx, caller, address) === undefined;
  return isNew ? await addAgent(tx, address, null) : await resolveAgent(tx, caller, address);
}

/** As `resolveAgent`, but returns only the name. */
export async function resolveAddress(tx: Tx, caller: Caller, given: string): Promise<string> {
  return (await resolveAgent(tx, caller, given)).name;
}

/** The name that an address means, registered or not. */
export function resolveName(tx: Tx, caller: Caller, address: string): Promise<string | undefined> {
  return resolveAmong(tx, namespaceOf(caller), scopedName(caller, address));
}

/** Where an address is looked up, besides the registered agents. */
export interface Namespace {
  workspace: string | undefined;
  isInRoster(name: string): boolean;
}

export async function resolveAmong(tx: Tx, names: Namespace, address: string): Promise<string | undefined> {
  if (await isRegistered(tx, address)) return address;
  const instance = await knownInstance(tx, names, address);
  if (instance) return instance;
  const hasInstances = await tx.get("SELECT 1 FROM agents WHERE harness = ? LIMIT 1", address);
  return names.isInRoster(address) && !hasInstances ? address : undefined;
}

/** The caller's full name. A bare one gains the workspace if that was set on purpose, or that instance is known. */
export async function identityOf(tx: Tx, caller: Caller): Promise<string | undefined> {
  const { agent, workspace } = caller;
  if (agent === undefined || workspaceOf(agent) || await callersRun(tx, caller)) return agent;
  if (caller.workspaceIsExplicit) return `${agent}@${workspace}`;
  return await knownInstance(tx, namespaceOf(caller), agent) ?? agent;
}

/**
 * The name under which someone sends. The caller's own identity need not be registered: its mail waits for
 * it, and no queue is created.
 */
export async function resolveAuthor(tx: Tx, caller: Caller, address: string): Promise<string> {
  const identity = await identityOf(tx, caller);
  const isOwn = identity !== undefined && (address === identity || address === caller.agent);
  if (isOwn && await resolveName(tx, caller, address) === undefined) return identity;
  return await resolveAddress(tx, caller, address);
}

export async function addAgent(
  tx: Tx,
  name: string,
  cwd: string | null,
  owner: string | null = null,
): Promise<AgentRow> {
  requireWrite(tx);
  const agent = await tx.get<AgentRow>(
    `INSERT INTO agents (name, harness, cwd, owner, registered_at, unread, paused)
     VALUES (?, ?, ?, ?, ?, (SELECT COUNT(*) FROM messages WHERE recipient = ?),
       (SELECT COALESCE(MAX(paused), 0) FROM agents WHERE harness = ? AND paused = 2)) RETURNING *`,
    name,
    harnessOf(name),
    cwd,
    owner,
    tx.now,
    name,
    harnessOf(name),
  );
  await tx.run("INSERT INTO queues (agent) VALUES (?)", name);
  await journal(tx, "register", { agent: name }, {});
  return agent!;
}

function namespaceOf(caller: Caller): Namespace {
  return { workspace: caller.workspace, isInRoster: (name) => !!rosterEntry(caller, name) };
}

async function knownInstance(tx: Tx, { workspace, isInRoster }: Namespace, harness: string) {
  if (workspace === undefined || workspaceOf(harness)) return undefined;
  const instance = `${harness}@${workspace}`;
  return isInRoster(instance) || await isRegistered(tx, instance) ? instance : undefined;
}

/** The project's folder, for an instance of the caller's own workspace. */
export function ownFolder(caller: Caller, name: string): string | null {
  const isOwn = caller.workspace !== undefined && workspaceOf(name) === caller.workspace;
  return isOwn ? caller.projectDir ?? null : null;
}

/** The roster that an instance belongs to: the caller's, if that has an entry for it or for its harness. */
export function ownerFor(caller: Caller, name: string): string | null {
  const isCovered = workspaceOf(name) && (rosterEntry(caller, name) ?? rosterEntry(caller, harnessOf(name)));
  return isCovered ? caller.rosterOwner ?? null : null;
}

/** The agents that `pause`, `stop` and `resume` act on: a bare name means every instance that the caller controls. */
export async function agentsNamed(tx: Tx, caller: Caller, given: string): Promise<AgentRow[]> {
  const harness = scopedName(caller, given);
  const all = await tx.all<AgentRow>("SELECT * FROM agents WHERE harness = ? ORDER BY name", harness);
  const controlled = all.filter(({ machine }) =>
    caller.role === "admin" || (machine !== null && sameHost(machine, caller.machine ?? ""))
  );
  return controlled.length > 0 ? controlled : [await resolveAgent(tx, caller, given)];
}

async function unknownAgent(tx: Tx, caller: Caller, address: string): Promise<BusError> {
  const names = [...new Set([...await allAgents(tx), ...caller.roster].map((agent) => agent.name))];
  const relatives = names.filter((name) => name !== address && harnessOf(name) === harnessOf(address));
  const near = closest(address, names);
  const hint = relatives.length > 0
    ? `Name one of: ${listSome(relatives)}`
    : near.length > 0
    ? `Did you mean ${listSome(near)}`
    : `Known agents: ${listSome(names) || "none"}`;
  const where = caller.workspace && !workspaceOf(address) ? ` in workspace ${caller.workspace}` : "";
  // A queue under the bare name would take the work of every workspace's instance.
  const toAdd = where && relatives.length > 0 ? `${address}@${caller.workspace}` : address;
  return new UnknownAgent(
    "not_found",
    `no agent ${address}${where}. ${hint}${relatives.length === 0 && near.length > 0 ? "?" : "."} ` +
      `To add it: ${caller.program} register ${toAdd}`,
  );
}
