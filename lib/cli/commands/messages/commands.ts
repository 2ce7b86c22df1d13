import { BusError } from "../../../base/errors.ts";
import { quoted } from "../../../base/words.ts";
import { MAX_MESSAGE_BYTES } from "../../../bus/schemas.ts";
import type { Page } from "../../../bus/pages.ts";
import {
  command,
  numberOption,
  option,
  parseNumber,
  positional,
  textArgs,
  toggle,
} from "../../parse/command.ts";
import { warn } from "../../output.ts";

const author = positional("Who sends it");
const wake = toggle("Let it launch a recipient whose wake_on allows that");
const limit = numberOption("N", "At most this many (default 1000)");
const since = numberOption("SEQ", "Read after this number, moving no cursor");

export const commands = [
  command({
    name: "notify",
    group: "Messages",
    summary: "Send a message to one agent",
    example: 'notify claude kimi "main is green again"',
    args: {
      author,
      agent: positional("Who gets it"),
      ...textArgs,
      "reply-to": numberOption("ID", "The broadcast that this answers"),
      wake,
    },
    run({ author, agent, wake, ...args }, invocation) {
      const message = invocation.text(args, MAX_MESSAGE_BYTES);
      return invocation.call("notify", { author, agent, message, wake, reply_to: args["reply-to"] });
    },
  }),
  command({
    name: "poll",
    group: "Messages",
    summary: "Read an agent's unread messages",
    example: "poll kimi",
    args: { agent: positional("Whose mailbox"), limit, since },
    run: async ({ agent, limit, since }, { call }) =>
      itemsOf(await call("poll", { agent, limit, since_seq: since }), limit),
  }),
  command({
    name: "broadcast",
    group: "Messages",
    summary: "Send a message to many agents",
    example: 'broadcast claude "*" "Who is editing the parser?"',
    args: {
      author,
      scope: positional("*, harness@*, *@workspace, model:GLOB, or a comma list"),
      ...textArgs,
      wake,
      "alive-only": toggle("Leave out agents that are not alive"),
    },
    run({ author, scope, wake, ...args }, invocation) {
      const message = invocation.text(args, MAX_MESSAGE_BYTES);
      return invocation.call("broadcast", { author, scope, message, wake, alive_only: args["alive-only"] });
    },
  }),
  command({
    name: "replies",
    group: "Messages",
    summary: "Collect the answers to a broadcast",
    example: "replies 7",
    args: { id: positional("The broadcast_id"), since },
    async run({ id, since }, { call }) {
      const broadcast_id = parseNumber(id);
      if (broadcast_id === undefined) {
        throw new BusError("usage", `ID is a broadcast's number, not ${quoted(id)}.`);
      }
      return itemsOf(await call("replies", { broadcast_id, since_seq: since }));
    },
  }),
  command({
    name: "announce",
    group: "Messages",
    summary: "Post to the global channel, which wakes nobody",
    example: 'announce claude schema "users.email is now unique"',
    args: { author, topic: positional("A word to file it under"), ...textArgs },
    run: ({ author, topic, ...args }, invocation) =>
      invocation.call("announce", { author, topic, message: invocation.text(args, MAX_MESSAGE_BYTES) }),
  }),
  command({
    name: "channel",
    group: "Messages",
    summary: "Read the global channel",
    example: "channel --agent kimi",
    args: {
      agent: option("AGENT", "Read from this agent's cursor, and move it", "a"),
      since,
      topic: option("TOPIC", "Only this topic, moving no cursor"),
      limit,
    },
    run: async ({ since, ...args }, { call }) =>
      itemsOf(await call("channel", { ...args, since_seq: since }), args.limit),
  }),
];

function itemsOf({ items, more }: Page<{ seq: number }>, askedLimit?: number): object {
  if (more && askedLimit === undefined) warn(`there are more messages after seq ${items.at(-1)?.seq}.`);
  return items;
}
