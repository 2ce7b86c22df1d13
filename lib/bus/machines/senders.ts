// Enforces `accepts_from`, the hub's setting for who may send tasks and messages to whom. The hub copies it to the
// bus, since any transaction may have to move a task to a fallback.
import { BusError } from "../../base/errors.ts";
import { BUS_NAME, patternCovers, sameHost } from "../../base/names.ts";
import { upsert } from "../../store/statements.ts";
import type { Tx } from "../../store/store.ts";
import { findAgent, identityOf } from "../agents/addresses.ts";
import type { Caller } from "../caller.ts";
import type { TaskRow } from "../tasks/rows.ts";

/** Allowed senders by recipient, both as patterns. `machine:NAME` is everyone on that machine. */
export type AcceptsFrom = Record<string, string[]>;

export type Sender = Pick<TaskRow, "sender" | "sender_machine">;

export const ACCEPTS_FROM = "accepts_from";
const MACHINE = "machine:";

export async function readPolicy(tx: Tx): Promise<AcceptsFrom> {
  const row = await tx.get<{ value: string }>("SELECT value FROM settings WHERE name = ?", ACCEPTS_FROM);
  return JSON.parse(row?.value ?? "{}");
}

export async function storePolicy(tx: Tx, policy: AcceptsFrom): Promise<void> {
  await tx.run(...upsert("settings", "name", { name: ACCEPTS_FROM, value: JSON.stringify(policy) }));
  // A task that a fallback had to refuse may now be accepted.
  await tx.run("DELETE FROM fallback_scans");
}

/** Whether the agent takes work from this sender. It does if no rule names the agent, or the sender used no hub. */
export function accepts(policy: AcceptsFrom, agent: string, { sender, sender_machine }: Sender): boolean {
  if (sender_machine === null || sender === agent) return true;
  const lists = Object.entries(policy).filter(([pattern]) => patternCovers(pattern, agent));
  return lists.length === 0 ||
    lists.flatMap(([, senders]) => senders).some((pattern) =>
      pattern.startsWith(MACHINE)
        ? sameHost(pattern.slice(MACHINE.length), sender_machine)
        : pattern === "*" || (sender !== null && patternCovers(pattern, sender))
    );
}

/**
 * Whether the agent takes work from the caller. `author` is a name that the access rules have checked. Without one,
 * the caller's identity is used, unless that agent is bound to another machine.
 */
export async function acceptsCaller(
  tx: Tx,
  caller: Caller,
  agent: string,
  author?: string | null,
): Promise<boolean> {
  if (!caller.checksSenders) return true;
  const claimed = author === undefined ? await identityOf(tx, caller) : undefined;
  const machine = claimed && (await findAgent(tx, claimed))?.machine;
  const sender = author ?? (machine && !sameHost(machine, caller.machine!) ? null : claimed) ?? null;
  return accepts(await readPolicy(tx), agent, { sender, sender_machine: caller.machine! });
}

export async function requireAccepted(
  tx: Tx,
  caller: Caller,
  agent: string,
  author?: string | null,
): Promise<void> {
  if (await acceptsCaller(tx, caller, agent, author)) return;
  const sender = author ?? caller.agent ?? "a caller without a name";
  throw new BusError(
    "forbidden",
    `${agent} does not accept work or messages from ${sender} on ${caller.machine}. ` +
      "Choose another agent, or have accepts_from changed in the hub's hub.json.",
  );
}

/** Leaves out what the reader does not accept. An author's machine is the one that it is bound to. */
export async function acceptedBy<Item extends { author: string }>(
  tx: Tx,
  reader: string,
  items: Item[],
): Promise<Item[]> {
  const policy = await readPolicy(tx);
  const kept = [];
  for (const item of items) {
    const sender = { sender: item.author, sender_machine: (await findAgent(tx, item.author))?.machine ?? "" };
    if (item.author === BUS_NAME || accepts(policy, reader, sender)) kept.push(item);
  }
  return kept;
}
