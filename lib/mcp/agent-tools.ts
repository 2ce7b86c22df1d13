import * as v from "valibot";
import { fitItems } from "../bus/pages.ts";
import { resolvePath } from "../project/folders.ts";
import { parseCapabilities } from "../bus/schemas.ts";
import * as lines from "../status/wording/lines.ts";
import { listTexts, roomForList, statePage, withoutData } from "./pages.ts";
import { maybeNumber, maybeText, text, tool } from "./tool.ts";

export const agentTools = {
  whoami: tool({
    description: "Your agent name and roster entry. If the name is null, ask the operator; never guess.",
    readOnly: true,
    parameters: {},
    run: ({ session }) => session.whoami(),
  }),
  register_agent: tool({
    description: "Register an agent (harness or harness@workspace). Safe to repeat.",
    idempotent: true,
    parameters: {
      name: text(),
      description: maybeText(),
      cwd: maybeText("The folder it works in"),
      model: maybeText(),
    },
    async run({ session: { bus, surroundings: { cwd, env } } }, input) {
      return lines.registered(
        await bus.call("register", { ...input, cwd: input.cwd && resolvePath(input.cwd, cwd, env) }),
      );
    },
  }),
  heartbeat: tool({
    description: "Say that you are alive, and optionally what you can do.",
    parameters: {
      agent: text(),
      ttl_seconds: maybeNumber("Default 120"),
      capabilities: v.optional(v.union([v.string(), v.looseObject({}), v.array(v.string())], "must be JSON")),
      model: maybeText(),
    },
    run: ({ session }, { capabilities: card, ...input }) =>
      session.bus.call("heartbeat", {
        ...input,
        capabilities: typeof card === "string" ? parseCapabilities(card) : card,
      }),
  }),
  list_presence: tool({
    description: "Every agent: alive or asleep, specialties, notes and budget left.",
    readOnly: true,
    parameters: {},
    run: async ({ session, limits }) => ({
      texts: listTexts(
        fitItems(await session.presence(), roomForList(limits)),
        "For all of it, run: iab presence",
      ),
    }),
  }),
  get_system_state: tool({
    description: "Agents, task counts per queue, and the latest settled tasks.",
    readOnly: true,
    parameters: {},
    run: async ({ session, limits }) => statePage(await session.bus.call("state", {}), limits.chars),
  }),
  get_events: tool({
    description: "The journal's latest events, oldest first.",
    readOnly: true,
    parameters: { task_id: maybeText(), agent: maybeText(), limit: maybeNumber() },
    async run({ session, limits }, input) {
      const { items } = await session.bus.call("events", input);
      const { items: newest, more } = fitItems(items.map(withoutData).reverse(), roomForList(limits));
      return {
        texts: listTexts(
          { items: newest.reverse(), more },
          "Older events are left out; filter by task_id or agent.",
        ),
      };
    },
  }),
};
