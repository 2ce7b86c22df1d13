// The channel is one list of announcements that every agent can read.
import * as v from "valibot";
import { iso } from "../../base/time.ts";
import { insertInto } from "../../store/statements.ts";
import { identityOf, resolveAgent, resolveAuthor, updateAgent } from "../agents/addresses.ts";
import { journal } from "../journal.ts";
import { acceptedBy } from "../machines/senders.ts";
import { operation, requireWrite } from "../operation.ts";
import { pageInputs, readPage } from "../pages.ts";
import { agentName, label, message, sequence } from "../schemas.ts";
import { noteCursors } from "./mailbox.ts";

interface AnnouncementRow {
  seq: number;
  author: string;
  at: number;
  topic: string;
  message: string;
}

export const announce = operation({
  input: v.object({ author: agentName, topic: label, message }),
  access: { actsAs: "author" },
  mode: "write",
  async run(tx, caller, input) {
    const author = await resolveAuthor(tx, caller, input.author);
    const seq = await tx.insert(...insertInto("announcements", { ...input, author, at: tx.now }));
    await journal(tx, "announce", { agent: author }, { announcement: seq });
    return { seq };
  },
});

export const channel = operation({
  input: v.object({
    agent: v.optional(agentName),
    since_seq: v.optional(sequence),
    topic: v.optional(label),
    ...pageInputs,
  }),
  access: (input) => movesCursor(input) ? { actsAs: "agent" } : "paired",
  mode: "read",
  async run(tx, caller, input) {
    const reader = input.agent === undefined ? undefined : await resolveAgent(tx, caller, input.agent);
    const after = input.since_seq ?? (movesCursor(input) ? reader?.channel_seq : 0) ?? 0;
    const topics = input.topic === undefined ? [] : [input.topic];
    const onTopic = topics.length > 0 ? "AND topic = ?" : "";
    const page = await readPage(
      tx,
      [`SELECT * FROM announcements WHERE seq > ? ${onTopic} ORDER BY seq`, after, ...topics],
      input,
      (row: AnnouncementRow) => ({ ...row, at: iso(row.at) }),
    );
    const last = page.items.at(-1);
    if (reader && last && movesCursor(input)) {
      requireWrite(tx);
      await noteCursors(tx, caller, reader.name, { channel: reader.channel_seq });
      await updateAgent(tx, reader.name, { channel_seq: last.seq });
    }
    const readBy = caller.checksSenders ? reader?.name ?? await identityOf(tx, caller) : undefined;
    return readBy === undefined ? page : { ...page, items: await acceptedBy(tx, readBy, page.items) };
  },
});

function movesCursor(input: { agent?: string; since_seq?: number; topic?: string }): boolean {
  return input.agent !== undefined && input.since_seq === undefined && input.topic === undefined;
}
