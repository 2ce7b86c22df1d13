// `wake` and `supervise`.
import { describeProblem } from "../../../base/errors.ts";
import { iso, SECOND, sleep } from "../../../base/time.ts";

import { formerBusProblems } from "../../../connect/former-buses.ts";
import { busExists } from "../../../connect/open.ts";
import { withAlerts } from "../../../status/alerts/send-alerts.ts";
import { ServedPlans } from "../../../plans/serve/served-plans.ts";
import { supervise, type SuperviseOptions } from "../../../runner/supervisor/supervisor.ts";
import type { LaunchNews } from "../../../runner/session.ts";
import { type LaunchOptions, wake } from "../../../runner/supervisor/wake.ts";
import { describeBus } from "../../../project/bus-location.ts";
import type { Invocation } from "../../invocation.ts";
import { READER_GONE, say, sayOnStderr, warn } from "../../output.ts";
import { describeNews, isFailure } from "./news.ts";

export async function runWake(
  invocation: Invocation,
  agent: string,
  options: Omit<LaunchOptions, "interrupt">,
) {
  const session = await invocation.session({ roster: "required", create: !options.dryRun });
  const concernsIt = ({ name }: { name?: string }) => name === agent.trim().toLowerCase();
  // The agent's own problem is this command's error, and is said once.
  for (const problem of session.roster!.problems) if (!concernsIt(problem)) warn(problem.message);
  await session.requireCurrentFormat();
  await wake(session, agent, { ...options, interrupt: ctrlC(invocation) }, (news) => {
    const line = describeNews(news, invocation.program);
    if (news.kind === "started" || news.kind === "warning") return sayOnStderr(line);
    const verdict = news.kind === "declined" ? news.decision.verdict : undefined;
    say(verdict === "NO_SIGNAL" || verdict === "BUSY" ? verdict : line);
    if (isFailure(news)) invocation.exitCode = 1;
  });
}

export async function runSupervisor(
  invocation: Invocation,
  options: Omit<SuperviseOptions, "servePlans" | "interrupt" | "terminate">,
) {
  const staysUp = options.until === "stopped";
  const session = await invocation.session({ roster: "required", create: !options.dryRun });
  const signals = {
    interrupt: ctrlC(invocation),
    terminate: invocation.signal("SIGTERM", "SIGHUP"),
  };
  let saidAnything = false;
  const stamped = (line: string) => staysUp ? `${line} [${iso(Date.now())}]` : line;
  if (busExists(session.location)) await session.requireCurrentFormat();
  if (staysUp) {
    sayOnStderr(stamped(`supervising ${session.roster!.path} on the bus ${describeBus(session.location)}`));
  }
  // A dry run creates no bus, so it waits here until another process has created it.
  const ending = AbortSignal.any(Object.values(signals));
  while (options.dryRun && staysUp && !busExists(session.location)) {
    await sleep(SECOND, ending);
    if (ending.aborted) return;
  }
  // If the bus does not exist yet, the session gives this warning when its first call creates it.
  if (session.location.source === "project" && busExists(session.location)) {
    for (const problem of formerBusProblems(session.project, invocation.program)) {
      warn(describeProblem(problem));
    }
  }
  const tell = (news: LaunchNews) => {
    const line = stamped(describeNews(news, invocation.program));
    saidAnything ||= news.kind !== "warning";
    if (news.kind === "warning" || news.kind === "started") return sayOnStderr(line);
    if (!staysUp && isFailure(news)) invocation.exitCode = 1;
    try {
      say(line);
    } catch (error) {
      // A full log file must not stop the launches.
      if (error === READER_GONE) process.exit(0);
    }
  };
  const until = ({ once: "nothingRunning", idle: "idle", stopped: "end" } as const)[options.until];
  const servePlans: SuperviseOptions["servePlans"] = (site, terminate) =>
    new ServedPlans(
      site,
      { ...signals, until, terminate },
      options.intervalMs,
      (error) => tell({ kind: "error", error }),
    );
  const run = () => supervise(session, { ...options, ...signals, servePlans }, tell);
  const alerts = {
    terminate: signals.terminate,
    warn: (message: string) => tell({ kind: "warning", message }),
  };
  await (options.dryRun ? run() : withAlerts(session, alerts, run));
  if (!staysUp && !saidAnything) say("NO_SIGNAL");
}

/** A second Ctrl-C leaves at once, since a keeper cannot close its run while the bus is down. */
export function ctrlC(invocation: Invocation): AbortSignal {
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
