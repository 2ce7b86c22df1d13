import { SIGNAL_KINDS } from "../../bus/signals.ts";
import { choiceOption, command, durationOption, positional } from "../command.ts";

const agent = positional("Whose queue and mailbox");
const on = choiceOption(SIGNAL_KINDS, "What counts as a signal (default any)");

export const waitCommands = [
  command({
    name: "watch",
    group: "Agents",
    summary: "Block until a task or a message waits for an agent",
    example: "watch kimi --timeout 1h",
    args: {
      agent,
      on,
      timeout: durationOption("Answer signalled: false after this long (default 300 s)"),
      interval: durationOption("The safety-net poll (default 1 s)"),
    },
    async run({ agent, on, timeout, interval }, invocation) {
      const wait = { agent, on, timeout_seconds: timeout, interval_seconds: interval };
      const interruption = invocation.interruption();
      const signals = await invocation.call("waitSignal", wait, interruption);
      return interruption.aborted ? undefined : signals;
    },
  }),
  command({
    name: "signals",
    group: "Agents",
    summary: "Show what waits for an agent, without blocking",
    example: "signals kimi",
    args: { agent, on },
    run: (args, { call }) => call("signals", args),
  }),
];
