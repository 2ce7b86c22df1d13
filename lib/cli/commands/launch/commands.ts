import { BusError } from "../../../base/errors.ts";
import { toMs } from "../../../base/time.ts";
import * as lines from "../../../status/wording/lines.ts";
import { say, warn } from "../../output.ts";
import {
  command,
  durationOption,
  numberOption,
  option,
  optionalPositional,
  positional,
  toggle,
} from "../../parse/command.ts";

const launching = () => import("./supervise.ts");
const launchArgs = {
  "dry-run": toggle("Say what would be launched, and change nothing"),
  host: option("NAME", "This machine's name, for launch.host (default: its paired or host name)"),
};

export const commands = [
  command({
    name: "supervise",
    group: "Launch",
    summary: "Launch asleep agents whenever work arrives for them",
    example: "supervise",
    args: {
      interval: durationOption("The safety net: look at everything this often (default 60 s)"),
      once: toggle("Launch what is due, wait for those runs, and exit"),
      "until-idle": toggle("Go on until no run is open and nothing is due, and exit"),
      ...launchArgs,
    },
    async run({ interval = 60, once, "until-idle": idle, host, "dry-run": dryRun }, invocation) {
      if (once && idle) throw new BusError("usage", "give --once or --until-idle, not both.");
      const until = once || (idle && dryRun) ? "once" : idle ? "idle" : "stopped";
      if (interval <= 0) throw new BusError("usage", "--interval must be above 0.");
      await (await launching()).runSupervisor(invocation, {
        intervalMs: toMs(interval),
        until,
        host,
        dryRun,
      });
    },
  }),
  command({
    name: "wake",
    group: "Launch",
    summary: "Launch one agent if work waits for it, and wait for the run",
    example: "wake kimi --dry-run",
    args: { agent: positional("Whom to launch"), ...launchArgs },
    run: async ({ agent, host, "dry-run": dryRun }, invocation) =>
      (await launching()).runWake(invocation, agent, { host, dryRun }),
  }),
  command({
    name: "keeper",
    summary: "Attend one run; the supervisor starts it",
    example: "keeper",
    args: {},
    run: async (_args, invocation) => (await import("./keeper.ts")).runKeeper(invocation),
  }),
  command({
    name: "worker",
    group: "Launch",
    summary: "Pipe each task through a command, and publish what it prints",
    example: "worker --agent llama -- ollama run llama3",
    rest: "-- COMMAND...",
    args: {
      agent: option("AGENT", "Whose queue (default: your identity)", "a"),
      once: toggle("Take one task, and exit 1 if it fails"),
      "until-empty": toggle("Exit when the queue is empty, instead of waiting"),
      lease: durationOption("Renewed while the command runs (default 120 s)"),
      "task-timeout": durationOption("End the command after this long"),
      "max-failures": numberOption("N", "Back off after this many failures in a row (default 3)"),
      poll: durationOption("The safety-net poll while it waits (default 1 s)"),
      model: option("MODEL", "The model behind the command, for model: scopes"),
    },
    async run(
      { lease = 120, "task-timeout": timeout, "max-failures": maxFailures = 3, ...args },
      invocation,
    ) {
      const session = await invocation.session();
      const { bus, identity, surroundings: { cwd, env } } = session;
      const agent = args.agent ?? identity.name;
      if (agent === undefined) throw new BusError("usage", "--agent is missing.");
      if (invocation.rest.length === 0) throw new BusError("usage", "COMMAND is missing; put it after --.");
      if (lease <= 0 || timeout === 0 || maxFailures < 1) {
        throw new BusError("usage", "--lease, --task-timeout and --max-failures must be above 0.");
      }
      const { work } = await import("../../../runner/worker/worker.ts");
      const stop = invocation.signal("SIGINT", "SIGTERM", "SIGHUP");
      const until = args.once ? "once" : args["until-empty"] ? "empty" : "stopped";
      const end = await work(bus, {
        agent,
        command: { argv: invocation.rest, cwd, env },
        leaseSeconds: lease,
        taskTimeoutMs: timeout && toMs(timeout),
        until,
        maxFailures,
        pollSeconds: args.poll || undefined,
        enrol: async () =>
          (await import("../../../connect/enrol.ts")).enrol(session, agent, args.model ?? session.model),
        program: invocation.program,
        stop,
        onPublished: (receipt) => say(lines.published(receipt)),
        warn,
      });
      if (end === "failed") invocation.exitCode = 1;
      return end === "no_task" ? lines.NO_TASK : undefined;
    },
  }),
  command({
    name: "review",
    group: "Launch",
    summary: "Have a command review a diff, check its verdict, and publish that",
    example: "review --agent llama --staged -- ollama run llama3",
    rest: "-- COMMAND...",
    args: {
      agent: option("AGENT", "The reviewer (default: your identity)", "a"),
      staged: toggle("Review what git has staged"),
      diff: option("FILE", "Review this diff; - reads standard input"),
      "task-id": option("ID", "A new id for the review's task (default: a random one)"),
      lease: durationOption("Renewed while the command runs (default 900 s)"),
      "task-timeout": durationOption("End the command after this long"),
    },
    run: async (args, invocation) => (await import("./review.ts")).runReview(invocation, args),
  }),
  command({
    name: "pause",
    group: "Launch",
    summary: "Hold launches; open runs go on",
    example: "pause kimi",
    args: { agent: optionalPositional("Only this agent, or every instance of this harness") },
    async run(args, { call, program }) {
      const { agent } = await call("pause", args);
      if (!agent) return `OK: all launches are paused until: ${program} resume`;
      return `OK: ${agent}'s launches are paused until: ${program} resume ${agent}`;
    },
  }),
  command({
    name: "resume",
    group: "Launch",
    summary: "Allow launches again, and end any back-off",
    example: "resume kimi",
    args: { agent: optionalPositional("Only this agent") },
    async run(args, { call, program }) {
      const { agent, bus_paused } = await call("resume", args);
      if (bus_paused) {
        return `OK: ${agent}'s own hold is lifted, but all launches are paused until: ${program} resume`;
      }
      return `OK: ${agent ?? "every agent"} may be launched.`;
    },
  }),
  command({
    name: "stop",
    group: "Launch",
    summary: "Pause an agent and end its run",
    example: "stop kimi",
    args: { agent: positional("Whom to stop") },
    run: async ({ agent }, invocation) => (await import("./stop.ts")).runStop(invocation, agent),
  }),
];
