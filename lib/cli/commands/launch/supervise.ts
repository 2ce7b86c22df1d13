// `wake`, `supervise` and `stop` in words.
import { shellWord } from "../../../base/shell.ts";
import { iso, SECOND, sleep } from "../../../base/time.ts";
import type { RunReport } from "../../../bus/runs/rows.ts";
import { journalEnd } from "../../../connect/bus.ts";
import { busExists } from "../../../connect/open.ts";
import { recoverRuns } from "../../../launch/supervisor/recovery.ts";
import { supervise, type SuperviseOptions } from "../../../launch/supervisor/supervisor.ts";
import { hostOf, type LaunchNews, type LaunchOptions, wake } from "../../../launch/supervisor/wake.ts";
import { describeBus } from "../../../project/bus-location.ts";
import { errorLine } from "../../../reply/lines.ts";
import type { Invocation } from "../../invocation.ts";
import { READER_GONE, say, sayOnStderr, warn } from "../../output.ts";

const STOP_WAIT = 20 * SECOND;

export async function runWake(
  invocation: Invocation,
  agent: string,
  options: Omit<LaunchOptions, "interrupt">,
) {
  const session = await invocation.session({ roster: "required", create: !options.dryRun });
  const concernsIt = ({ name }: { name?: string }) => name === agent.trim().toLowerCase();
  // The agent's own problem is this command's error, and is said once.
  for (const problem of session.roster!.problems) if (!concernsIt(problem)) warn(problem.message);
  await wake(session, agent, { ...options, interrupt: ctrlC(invocation) }, (news) => {
    const line = describe(news, invocation.program);
    if (news.kind === "started") return sayOnStderr(line);
    say(/^(NO_SIGNAL|BUSY)/.exec(line)?.[0] ?? line);
    if (line.startsWith("ERROR")) invocation.exitCode = 1;
  });
}

export async function runSupervisor(
  invocation: Invocation,
  options: Omit<SuperviseOptions, "interrupt" | "terminate">,
) {
  const session = await invocation.session({ roster: "required", create: !options.dryRun });
  const signals = {
    interrupt: ctrlC(invocation),
    terminate: invocation.signal("SIGTERM", "SIGHUP"),
  };
  let saidAnything = false;
  const stamped = (line: string) => options.once ? line : `${line} [${iso(Date.now())}]`;
  if (!options.once) {
    sayOnStderr(stamped(`supervising ${session.roster!.path} on the bus ${describeBus(session.location)}`));
  }
  // A dry run creates no bus, and an empty stand-in would never hear of the real one.
  const ending = AbortSignal.any(Object.values(signals));
  while (options.dryRun && !options.once && !busExists(session.location)) {
    await sleep(SECOND, ending);
    if (ending.aborted) return;
  }
  await supervise(session, { ...options, ...signals }, (news) => {
    const line = stamped(describe(news, invocation.program));
    saidAnything ||= news.kind !== "warning";
    if (news.kind === "warning" || news.kind === "started") return sayOnStderr(line);
    if (options.once && line.startsWith("ERROR")) invocation.exitCode = 1;
    try {
      say(line);
    } catch (error) {
      // A full log file must not stop the launches.
      if (error === READER_GONE) process.exit(0);
    }
  });
  if (options.once && !saidAnything) say("NO_SIGNAL");
}

export async function runStop(invocation: Invocation, address: string): Promise<string> {
  const session = await invocation.session();
  const { bus } = session;
  let seq = await journalEnd(bus);
  const { agent, run: id } = await bus.call("stop", { agent: address });
  const paused = `${agent} is paused until: ${invocation.program} resume ${agent}`;
  if (id === null) return `OK: no run was open. ${paused}`;
  for (const deadline = performance.now() + STOP_WAIT; performance.now() < deadline;) {
    await recoverRuns(bus, hostOf(session));
    if ((await bus.call("readRun", { id })).ended_at) return `OK: run ${id} has ended. ${paused}`;
    ({ seq } = await bus.call("waitEvents", { since_seq: seq, agent, limit: 1, timeout_seconds: 1 }));
  }
  return `OK: run ${id} will end when its keeper, which has not answered yet, does. ${paused}`;
}

/** A second Ctrl-C leaves at once, since a keeper cannot close its run while the bus is down. */
function ctrlC(invocation: Invocation): AbortSignal {
  const signal = invocation.signal("SIGINT");
  signal.addEventListener("abort", () => {
    // Wrappers such as npx pass on the terminal's signal, so that one key press arrives twice.
    setTimeout(() => {
      process.on("SIGINT", () => process.exit(130));
      sayOnStderr("stopping the runs started here. Press Ctrl-C again to leave that to their keepers.");
    }, SECOND).unref();
  });
  return signal;
}

function describe(news: LaunchNews, program: string): string {
  switch (news.kind) {
    case "declined": {
      const { verdict, agent, reason, remedy } = news.decision;
      return `${verdict}: ${agent}: ${reason}.${remedy ? ` Next: ${program} ${remedy}` : ""}`;
    }
    case "dry_run": {
      const { agent, command: { argv, cwd } } = news.job;
      return `DRY_RUN: ${agent} would be launched for ${news.decision.reason}, in ${cwd}: ${
        argv.map(shellWord).join(" ")
      }`;
    }
    case "started":
      return `launched ${news.job.agent} for ${news.decision.reason} (run ${news.job.id})`;
    case "ended":
      return describeRun(news.run);
    case "error":
      return errorLine(news.error);
    case "warning":
      return `warning: ${news.message}`;
  }
}

function describeRun({ id, agent, outcome, detail, seconds, cost_usd, tokens, log }: RunReport): string {
  const cost = cost_usd ? `, $${cost_usd}` : tokens ? `, ${tokens} tokens, dollars unknown` : "";
  const prefix = outcome === "ok" || outcome === "stopped" ? "OK" : "ERROR";
  return `${prefix}: ${agent}'s run ${id} ended after ${
    seconds?.toFixed(1)
  } s${cost}: ${detail}. Log: ${log}`;
}
