import * as v from "valibot";
import { BusError } from "../../base/errors.ts";
import { iso } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import { resolveAddress, resolveAgent, resolveAuthor } from "../agents/addresses.ts";
import { presenceOf } from "../agents/presence.ts";
import { journal } from "../journal.ts";
import { acceptsCaller, requireAccepted } from "../machines/senders.ts";
import { operation, requireWrite } from "../operation.ts";
import { pageInputs, readPage } from "../pages.ts";
import { agentName, filledText, flag, MAX_MESSAGE_BYTES, message, positive, sequence } from "../schemas.ts";
import { deliver, sendNotification } from "./mailbox.ts";
import { agentsInScope } from "./scope.ts";
import { noteCursors } from "./unread.ts";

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
      await tx.run(
        "UPDATE agents SET read_seq = ?, unread = unread - ? WHERE name = ?",
        last.seq,
        page.items.length,
        agent.name,
      );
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
    await journal(
      tx,
      "broadcast",
      { agent: author },
      { broadcast_id: id, recipients: recipients.length },
    );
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
