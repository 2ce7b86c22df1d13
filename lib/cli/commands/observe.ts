import { BusError } from "../../base/errors.ts";
import {
  command,
  jsonArg,
  numberOption,
  option,
  optionalPositional,
  positional,
  toggle,
} from "../command.ts";
import { say, warn } from "../output.ts";

export const observeCommands = [
  command({
    name: "show",
    group: "Observe",
    summary: "Show a task, its history, and why it waits",
    example: "show review-1",
    args: { id: positional("The task's id"), ...jsonArg },
    run: ({ id }, { call }) => call("show", { task_id: id }),
  }),
  command({
    name: "state",
    group: "Observe",
    summary: "Print agents, queues and the latest settled tasks as JSON",
    example: "state",
    args: jsonArg,
    run: (_args, { call }) => call("state", {}),
  }),
  command({
    name: "log",
    group: "Observe",
    summary: "Read the journal",
    example: "log -a kimi -f",
    args: {
      id: optionalPositional("Only this task"),
      agent: option("AGENT", "Only this agent", "a"),
      limit: numberOption("N", "The latest N (default 100)", "n"),
      follow: toggle("Keep printing new events, one JSON object a line", "f"),
      ...jsonArg,
    },
    async run({ id, agent, limit, follow }, { call }) {
      let { items, seq } = await call("events", { task_id: id, agent, limit });
      if (!follow) return items;
      for (;;) {
        for (const event of items) say(JSON.stringify(event));
        const next = await call("waitEvents", { task_id: id, agent, since_seq: seq, timeout_seconds: 3600 });
        [items, seq] = [next.items, next.items.at(-1)?.seq ?? next.seq];
      }
    },
  }),
  command({
    name: "presence",
    group: "Observe",
    summary: "List the agents: alive, listening, specialties, budget left",
    example: "presence",
    args: jsonArg,
    run: async (_args, invocation) => (await invocation.session()).presence(),
  }),
  command({
    name: "runs",
    group: "Observe",
    summary: "List launches with their reason and outcome, or read one's log",
    example: "runs kimi",
    args: {
      agent: optionalPositional("Only this agent"),
      limit: numberOption("N", "The latest N (default 20)", "n"),
      log: option("ID", "Print this run's log"),
      follow: toggle("With --log, keep printing until the run ends", "f"),
      ...jsonArg,
    },
    async run({ agent, limit, log, follow }, invocation) {
      if (log !== undefined) {
        return (await import("../run-log.ts")).printRunLog(await invocation.session(), log, follow);
      }
      if (follow) throw new BusError("usage", "-f follows a log; add --log ID.");
      return invocation.call("runs", { agent, limit });
    },
  }),
  command({
    name: "budget",
    group: "Observe",
    summary: "Show spending against each cap, or restart a cap",
    example: "budget claude --reset",
    args: {
      agent: optionalPositional("Only this agent"),
      reset: toggle("Count its spending from zero again"),
      ...jsonArg,
    },
    async run({ agent, reset }, invocation) {
      const { bus } = await invocation.session({ roster: "sound" });
      if (!reset) {
        const { items, not_copied } = await bus.call("budgets", { agent });
        if (not_copied.length > 0) {
          warn(`the bus keeps its own cap and fallback for ${not_copied.join(", ")}.`);
        }
        return items;
      }
      if (agent === undefined) throw new BusError("usage", "--reset needs an AGENT.");
      const { account, left_usd } = await bus.call("resetBudget", { agent });
      return `OK: ${account}'s spending counts from zero${
        left_usd === null ? "; it has no cap" : `; $${left_usd} is left`
      }.`;
    },
  }),
];
