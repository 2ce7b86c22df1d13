// The operations that send messages, to one agent or to many, and read them.
import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { globMatches, harnessOf, normalName, patternCovers, workspaceOf } from "../../base/names.ts";
import { iso } from "../../base/time.ts";
import { quoted } from "../../base/words.ts";
import type { Tx } from "../../store/store.ts";
import {
  type AgentRow,
  allAgents,
  isRegistered,
  resolveAddress,
  resolveAgent,
  resolveAuthor,
  resolveName,
  updateAgent,
} from "../agents/addresses.ts";
import { presenceOf } from "../agents/presence.ts";
import type { Caller } from "../caller.ts";
import { journal } from "../journal.ts";
import { acceptsCaller, requireAccepted } from "../machines/senders.ts";
import { operation, requireWrite } from "../operation.ts";
import { pageInputs, readPage } from "../pages.ts";
import { agentName, filledText, flag, MAX_MESSAGE_BYTES, message, positive, sequence } from "../schemas.ts";
import { deliver, noteCursors, sendNotification } from "./mailbox.ts";

export interface MessageRow {
  seq: number;
  recipient: string;
  author: string;
  at: number;
  broadcast_id: number | null;
  reply_to: number | null;
  wake: number;
  message: string;
}

export const notify = operation({
  input: v.object({
    author: agentName,
    agent: agentName,
    message,
    reply_to: v.optional(positive),
    wake: flag,
  }),
  access: { actsAs: "author" },
  mode: "write",
  async run(tx, caller, { message, reply_to, wake, ...input }) {
    const author = await resolveAuthor(tx, caller, input.author);
    const asker = reply_to === undefined ? undefined : await broadcastAuthor(tx, reply_to);
    const recipient = input.agent === asker ? asker : await resolveAddress(tx, caller, input.agent);
    await requireAccepted(tx, caller, recipient, author);
    return { seq: await sendNotification(tx, { recipient, author, message, reply_to, wake }) };
  },
});

export const poll = operation({
  input: v.object({ agent: agentName, since_seq: v.optional(sequence), ...pageInputs }),
  access: (input) => input.since_seq === undefined ? { actsAs: "agent" } : { readsAs: "agent" },
  mode: "read",
  async run(tx, caller, input) {
    const agent = await resolveAgent(tx, caller, input.agent);
    const movesCursor = input.since_seq === undefined;
    if (movesCursor && agent.unread > 0) requireWrite(tx);
    const after = input.since_seq ?? agent.read_seq;
    const page = await readPage(
      tx,
      ["SELECT * FROM messages WHERE recipient = ? AND seq > ? ORDER BY seq", agent.name, after],
      input,
      presentMessage,
    );
    const last = page.items.at(-1);
    if (movesCursor && last) {
      await noteCursors(tx, caller, agent.name, { messages: agent.read_seq });
      await updateAgent(tx, agent.name, { read_seq: last.seq, unread: agent.unread - page.items.length });
    }
    return page;
  },
});

export const broadcast = operation({
  input: v.object({
    author: agentName,
    message,
    scope: v.optional(filledText(MAX_MESSAGE_BYTES), "*"),
    wake: flag,
    alive_only: flag,
  }),
  access: { actsAs: "author" },
  mode: "write",
  async run(tx, caller, { message, scope, wake, ...input }) {
    const author = await resolveAuthor(tx, caller, input.author);
    const audience = await agentsInScope(tx, caller, scope, author);
    const { id } = (await tx.get<{ id: number }>(
      "INSERT INTO broadcasts (author, at, scope) VALUES (?, ?, ?) RETURNING id",
      author,
      tx.now,
      scope,
    ))!;
    const [recipients, asleep, refused]: [string[], string[], string[]] = [[], [], []];
    for (const agent of audience) {
      if (!await acceptsCaller(tx, caller, agent.name, author)) {
        refused.push(agent.name);
        continue;
      }
      const isAlive = (await presenceOf(tx, agent)).status === "alive";
      if (!isAlive) asleep.push(agent.name);
      if (!isAlive && input.alive_only) continue;
      recipients.push(agent.name);
      await deliver(tx, { recipient: agent.name, author, message, wake, broadcast_id: id });
    }
    await journal(tx, "broadcast", { agent: author }, { broadcast_id: id, recipients: recipients.length });
    const to_wake = wake && !input.alive_only ? asleep : [];
    return {
      broadcast_id: id,
      recipients,
      delivered: recipients.length,
      asleep,
      to_wake,
      ...refused.length > 0 && { refused },
    };
  },
});

export const replies = operation({
  input: v.object({ broadcast_id: positive, since_seq: v.optional(sequence, 0), ...pageInputs }),
  access: "paired",
  mode: "read",
  async run(tx, _caller, input) {
    await broadcastAuthor(tx, input.broadcast_id);
    const query = "SELECT * FROM messages WHERE reply_to = ? AND seq > ? ORDER BY seq";
    return readPage(tx, [query, input.broadcast_id, input.since_seq], input, presentMessage);
  },
});

function presentMessage({ seq, author, at, message, broadcast_id, reply_to, wake }: MessageRow) {
  return { seq, author, at: iso(at), message, broadcast_id, reply_to, wake: wake === 1 };
}

async function broadcastAuthor(tx: Tx, id: number): Promise<string> {
  const row = await tx.get<{ author: string }>("SELECT author FROM broadcasts WHERE id = ?", id);
  if (row) return row.author;
  throw new BusError("not_found", `no broadcast ${id}. Use the broadcast_id of the message, not its seq.`);
}

const SCOPES = "Use *, harness@*, *@workspace, model:GLOB, or names with commas between them.";

/** The agents that a broadcast's scope names. The author is included only if it is listed by name. */
async function agentsInScope(
  tx: Tx,
  caller: Caller,
  scope: string,
  author: string,
): Promise<AgentRow[]> {
  const parts = scope.split(",").map(normalName).filter(Boolean);
  if (parts.length === 0) throw new BusError("invalid", `the scope ${quoted(scope)} names nobody. ${SCOPES}`);
  const chosen = new Map<string, AgentRow>();
  for (const part of parts) {
    const isPattern = /[*?]|^model:/.test(part);
    const agents = isPattern ? await matching(tx, caller, part) : [await resolveAgent(tx, caller, part)];
    for (const agent of agents) if (!isPattern || agent.name !== author) chosen.set(agent.name, agent);
  }
  return [...chosen.values()];
}

async function matching(tx: Tx, caller: Caller, pattern: string): Promise<AgentRow[]> {
  if (pattern.startsWith("model:")) {
    const glob = pattern.slice("model:".length).trim();
    return (await allAgents(tx)).filter(({ model }) =>
      model !== null && globMatches(glob, model.toLowerCase())
    );
  }
  if (!/^(\*|[^*?@]+@\*|\*@[^*?@]+|\*@\*)$/.test(pattern)) {
    throw new BusError("invalid", `${quoted(pattern)} is not a scope. ${SCOPES}`);
  }
  const covers = (name: string) => patternCovers(pattern, name);
  // An agent that has not been addressed yet is known only to the roster. A harness with instances there is
  // left out: a queue under its bare name would take the work that is meant for them.
  const names = caller.roster.map((entry) => entry.name);
  const withInstances = new Set(names.filter(workspaceOf).map(harnessOf));
  for (const name of names.filter((name) => covers(name) && !withInstances.has(name))) {
    if (!await isRegistered(tx, name) && await resolveName(tx, caller, name)) {
      await resolveAgent(tx, caller, name);
    }
  }
  return (await allAgents(tx)).filter((agent) => covers(agent.name));
}
