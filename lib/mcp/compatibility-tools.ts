// Tools that prompts written for inter-agent-bus call. The listed ones do the same, or the job is an operator's.
import { watch } from "../connect/watch.ts";
import * as lines from "../status/wording/lines.ts";
import { maybeNumber, text, tool } from "./tool.ts";

const aliases = { agent: ["agent_name"] };

export const compatibilityTools = {
  wait_task: tool({
    description: "As wait_signal, for tasks only.",
    unlisted: true,
    parameters: { agent: text(), timeout_seconds: maybeNumber() },
    aliases,
    run: ({ session, limits, signal }, { agent, timeout_seconds = 300 }) =>
      watch(session.bus, {
        agents: [agent],
        on: "task",
        timeout_seconds: Math.min(timeout_seconds, limits.waitSeconds),
      }, signal),
  }),
  pending_signals: tool({
    description: "As wait_signal, without waiting.",
    unlisted: true,
    parameters: { agent: text() },
    aliases,
    run: ({ session }, { agent }) => watch(session.bus, { agents: [agent], timeout_seconds: 0 }),
  }),
  rename_agent: tool({
    description: "Give an agent another name.",
    unlisted: true,
    parameters: { old: text(), new: text() },
    aliases: { old: ["old_name"], new: ["new_name"] },
    run: async ({ session }, input) =>
      lines.renamed(await session.bus.call("rename", { agent: input.old, to: input.new })),
  }),
};
