// Whether an agent is alive: it has called recently, is waiting for work, or has a run open.
import * as v from "valibot";
import { harnessOf, isSharedQueue, workspaceOf } from "../../base/names.ts";
import { isDeeperThan, MAX_DEPTH } from "../../base/nesting.ts";
import { iso, SECOND, toMs } from "../../base/time.ts";
import { insertInto, upsert } from "../../store/statements.ts";
import type { Tx } from "../../store/store.ts";
import { budgetLeft } from "../budgets/budgets.ts";
import type { Caller } from "../caller.ts";
import { operation } from "../operation.ts";
import { callersRun, CLOCK_SLACK, openRunOf } from "../runs/rows.ts";
import { agentName, label, leaseSeconds, MAX_MESSAGE_BYTES, tooLarge } from "../schemas.ts";
import {
  type AgentRow,
  allAgents,
  identityOf,
  resolveAgent,
  resolveName,
  resolveWatched,
  updateAgent,
} from "./addresses.ts";

const PRESENCE_SECONDS = 120;
/** How long a wait or a supervisor counts as up after its last renewal. */
export const LISTENER_LEASE = 30 * SECOND;

/** SQL for a row whose `expires_at` has not passed. Its parameters come from `renewedNow`. */
export const IS_RENEWED = "expires_at > ? AND expires_at <= ?";

/** The range in which `expires_at` counts. A later time can only have come from a clock that ran ahead. */
export function renewedNow(tx: Tx): number[] {
  return [tx.now, tx.now + LISTENER_LEASE + CLOCK_SLACK];
}

export type AgentStatus = "alive" | "asleep" | "unknown";

export const heartbeat = operation({
  input: v.object({
    agent: agentName,
    ttl_seconds: v.optional(leaseSeconds, PRESENCE_SECONDS),
    capabilities: v.optional(v.pipe(
      v.unknown(),
      v.check(
        (card) => !isDeeperThan(MAX_DEPTH, card),
        `is nested over ${MAX_DEPTH} levels deep; flatten it`,
      ),
      v.check(
        (card) => Buffer.byteLength(JSON.stringify(card)) <= MAX_MESSAGE_BYTES,
        tooLarge(MAX_MESSAGE_BYTES),
      ),
    )),
    model: v.optional(label),
  }),
  access: { actsAs: "agent" },
  mode: "write",
  async run(tx, caller, input) {
    const agent = await resolveAgent(tx, caller, input.agent);
    const aliveUntil = tx.now + toMs(input.ttl_seconds);
    await markSeen(tx, caller, agent, aliveUntil);
    if (input.model) await updateAgent(tx, agent.name, { model: input.model });
    if (input.capabilities !== undefined) {
      const card = JSON.stringify(input.capabilities);
      await tx.run(...upsert("capabilities", "agent", { agent: agent.name, card }));
    }
    return { agent: agent.name, alive_until: iso(aliveUntil) };
  },
});

/** Refreshes the presence of the caller's own identity, if the bus or the roster knows it. */
export const touch = operation({
  input: v.object({ agent: agentName }),
  access: { identifiesAs: "agent" },
  mode: "renew",
  async run(tx, caller, input) {
    const name = await resolveName(tx, caller, await identityOf(tx, { ...caller, agent: input.agent }) ?? "");
    if (name !== undefined) await refreshPresence(tx, caller, await resolveAgent(tx, caller, name));
    return { known: name !== undefined };
  },
});

/** Every machine may wait on a shared queue, so waiting does not bind it. */
export function listenerAccess({ agent }: { agent: string }): "paired" | { actsAs: "agent" } {
  return isSharedQueue(agent) ? "paired" : { actsAs: "agent" };
}

/** Records that an agent is waiting for work, or renews that record. */
export const listen = operation({
  /** For a shared queue, `by` is the agent that would take its tasks. */
  input: v.object({ agent: agentName, id: label, by: v.optional(agentName) }),
  access: listenerAccess,
  mode: "renew",
  async run(tx, caller, input) {
    const agent = await resolveWatched(tx, caller, input.agent);
    const taker = isSharedQueue(agent.name) ? input.by ?? await identityOf(tx, caller) : undefined;
    await tx.run(
      "DELETE FROM listeners WHERE agent = ? AND (expires_at <= ? OR id = ?)",
      agent.name,
      tx.now,
      input.id,
    );
    const expires_at = tx.now + LISTENER_LEASE;
    await tx.run(
      ...insertInto("listeners", { id: input.id, agent: agent.name, taker: taker ?? null, expires_at }),
    );
    await refreshPresence(tx, caller, agent);
    return { agent: agent.name };
  },
});

export const stopListening = operation({
  input: v.object({ agent: agentName, id: label }),
  access: listenerAccess,
  mode: "renew",
  run: async (tx, _caller, { agent, id }) => ({
    stopped: await tx.run("DELETE FROM listeners WHERE id = ? AND agent = ?", id, agent) > 0,
  }),
});

export const presence = operation({
  input: v.object({}),
  access: "paired",
  mode: "read",
  run: (tx, caller) => listPresence(tx, caller),
});

/** Every registered agent, and every roster entry that an address could still reach. */
export async function listPresence(tx: Tx, caller: Caller) {
  const agents = new Map((await allAgents(tx)).map((agent) => [agent.name, agent]));
  const harnesses = new Set([...agents.keys()].map(harnessOf));
  const unregistered = caller.roster.map((entry) => entry.name).filter((name) => !harnesses.has(name));
  const cards = await tx.all<{ agent: string; card: string }>("SELECT agent, card FROM capabilities");
  const rows = [];
  for (const name of [...new Set([...agents.keys(), ...unregistered])].sort()) {
    const agent = agents.get(name);
    rows.push({
      agent: name,
      ...(agent ? await presenceOf(tx, agent) : { status: "unknown" as AgentStatus, listening: false }),
      harness: harnessOf(name),
      workspace: workspaceOf(name) ?? null,
      last_seen: iso(agent?.last_seen ?? null),
      ttl_seconds: agent?.last_seen ? Math.max(agent.alive_until - agent.last_seen, 0) / SECOND : null,
      model: agent?.model ?? null,
      capabilities: readCard(cards.find((row) => row.agent === name)?.card),
      description: agent?.description ?? null,
      cwd: agent?.cwd ?? null,
      budget_left_usd: await budgetLeft(tx, name),
    });
  }
  return rows;
}

/** Parses stored capabilities. Format 1 allowed any depth, and one too deep to print would break the whole list. */
function readCard(stored = "null"): unknown {
  const card: unknown = JSON.parse(stored);
  return isDeeperThan(MAX_DEPTH, card) ? null : card;
}

export async function presenceOf(
  tx: Tx,
  agent: AgentRow,
): Promise<{ status: AgentStatus; listening: boolean }> {
  const listening = await isListening(tx, agent.name);
  const alive = listening || agent.alive_until > tx.now || await openRunOf(tx, agent.name);
  return { status: alive ? "alive" : agent.last_seen === null ? "unknown" : "asleep", listening };
}

export async function isListening(tx: Tx, agent: string): Promise<boolean> {
  return !!await tx.get(
    `SELECT 1 FROM listeners WHERE agent = ? AND ${IS_RENEWED} LIMIT 1`,
    agent,
    ...renewedNow(tx),
  );
}

function refreshPresence(tx: Tx, caller: Caller, agent: AgentRow): Promise<void> {
  return markSeen(tx, caller, agent, Math.max(agent.alive_until, tx.now + toMs(PRESENCE_SECONDS)));
}

async function markSeen(tx: Tx, caller: Caller, agent: AgentRow, aliveUntil: number): Promise<void> {
  // Calls from inside a run do not prolong its agent's presence. Otherwise the agent would seem alive after
  // the run had ended, and its next launch would be held for the grace period.
  const insideOwnRun = (await callersRun(tx, caller))?.agent === agent.name;
  const alive_until = insideOwnRun ? agent.alive_until : aliveUntil;
  await updateAgent(tx, agent.name, { last_seen: tx.now, alive_until });
}
