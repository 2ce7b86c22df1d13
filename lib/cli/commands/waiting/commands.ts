import { BusError } from "../../../base/errors.ts";
import { plural } from "../../../base/words.ts";
import { SIGNAL_KINDS } from "../../../bus/waits/signals.ts";
import { watch } from "../../../connect/watch.ts";
import { isTerminal, sayOnStderr, STDIN, warn } from "../../output.ts";
import { choiceOption, command, durationOption, option, positional, toggle } from "../../parse/command.ts";

const MAX_HOOK_INPUT = 64 * 1024 * 1024;
/** The exit code with which a background hook wakes Claude Code. */
const WAKE = 2;

const agent = positional("Whose queue and mailbox");
const on = choiceOption(SIGNAL_KINDS, "What counts as a signal (default any)");

export const commands = [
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
      new: toggle("Ignore what waits already"),
      since: option("MARK", "Count only what has come after the since of an earlier reply"),
      exec: toggle("Keep watching, and run COMMAND once per burst of new signals; no timeout by default"),
    },
    rest: "[AGENT...] [-- COMMAND...]",
    async run({ agent, on, timeout, interval, exec, ...marks }, invocation) {
      const { rest: argv, surroundings: { cwd, env } } = invocation;
      if (exec ? argv.length === 0 : invocation.wordsAfterDashes > 0) {
        throw new BusError("usage", "--exec and a command go together: watch AGENT --exec -- COMMAND...");
      }
      if (exec && (marks.new || marks.since !== undefined)) {
        throw new BusError("usage", "--exec keeps its own marks, so leave out --new and --since.");
      }
      const interruption = invocation.interruption();
      if (exec) {
        const { watchAndRun } = await import("../../hooks/watch-exec.ts");
        const limits = { timeoutSeconds: timeout, intervalSeconds: interval, stop: interruption };
        const runs = await watchAndRun(invocation, { argv, cwd, env }, { agent, on, warn, ...limits });
        return interruption.aborted
          ? undefined
          : `OK: the time is up. The command ran ${plural(runs, "time")}.`;
      }
      const wait = {
        agents: [agent, ...argv],
        on,
        ...marks,
        timeout_seconds: timeout,
        interval_seconds: interval,
      };
      const signals = await watch(invocation, wait, interruption);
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
  command({
    name: "hook",
    group: "Agents",
    summary: "Tell a client, at the end of its turn, that a new signal waits",
    example: "hook --agent claude --wait",
    args: {
      agent: { ...option("NAME", "The identity, unless IAB_AGENT_NAME is set"), required: true },
      wait: toggle("Block until there is one, then exit 2, which wakes an idle Claude Code"),
    },
    async run({ agent, wait }, invocation) {
      invocation.errorsToStderr = true;
      const { runHook } = await import("../../hooks/hook.ts");
      const input = isTerminal(STDIN) ? "" : invocation.text({}, MAX_HOOK_INPUT);
      const stop = invocation.signal("SIGINT", "SIGTERM", "SIGHUP");
      const reason = await runHook(invocation.surroundings, { agent: agent!, input, wait, stop });
      if (reason === undefined) return;
      if (!wait) return { decision: "block", reason };
      sayOnStderr(reason);
      invocation.exitCode = WAKE;
    },
  }),
];
