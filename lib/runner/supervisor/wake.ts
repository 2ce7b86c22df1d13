// Launching one agent: all of `iab wake`, and what the supervisor does for each agent that is due.
import { hostname } from "node:os";
import { BusError, describeProblem, messageOf } from "../../base/errors.ts";
import { aborted } from "../../base/time.ts";
import { isOutage } from "../../bus/client.ts";
import type { LaunchNews, LaunchSession } from "../session.ts";
import { firstSet } from "../../project/folders.ts";
import type { WordedDecision } from "../../bus/wording/replies.ts";
import { type LaunchSite, prepareJob } from "../keeper/job.ts";
import { requireProgram } from "../process/process-tree.ts";
import { installShim, shimIn } from "../shim.ts";
import { recoverRuns } from "./recovery.ts";
import { rosterProblems } from "./roster.ts";
import { Keeper } from "./start-keeper.ts";

export interface LaunchOptions {
  host?: string;
  dryRun: boolean;
  /** Ctrl-C: stops the runs that this process started. */
  interrupt: AbortSignal;
}

export function launchSite(
  session: LaunchSession,
  { host, dryRun }: LaunchOptions,
  manual: boolean,
): LaunchSite {
  const shim = (dryRun ? shimIn : installShim)(session.project.dataDir);
  return { session, shim, host: host ?? hostOf(session), manual };
}

/** This machine's paired name, else the one that it is given, else its host name. */
export function hostOf(session: LaunchSession): string {
  return session.location.machine ?? firstSet(session.surroundings.env, "IAB_MACHINE")?.value ?? hostname();
}

/** Launches one agent if work waits for it, and waits for the run to end. */
export async function wake(
  session: LaunchSession,
  agent: string,
  options: LaunchOptions,
  tell: (news: LaunchNews) => void,
) {
  const site = launchSite(session, options, true);
  if (!options.dryRun) await recoverRuns(session, site.host);
  const query = { agent, host: site.host, manual: true, copy_budgets: true };
  const planned = await session.bus.call(options.dryRun ? "rehearseLaunches" : "planLaunches", query);
  for (const problem of rosterProblems(session, planned)) {
    tell({ kind: "warning", message: describeProblem(problem) });
  }
  await act(site, planned.decisions[0]!, options, tell);
  await recordRosterEdit(site, options, tell);
}

/**
 * Tells the bus if the roster was edited during a run, so that the edit waits for approval. Otherwise an agent's edit
 * would pass for the user's own when the user next saves the file.
 */
export async function recordRosterEdit(
  { session, host }: LaunchSite,
  { dryRun }: LaunchOptions,
  tell: (news: LaunchNews) => void,
) {
  if (dryRun || !session.rosterIsEdited()) return;
  try {
    await session.loadRoster();
    const problems = rosterProblems(
      session,
      await session.bus.call("planLaunches", { host, copy_budgets: true }),
    );
    for (const problem of problems) tell({ kind: "warning", message: describeProblem(problem) });
  } catch (error) {
    tell({ kind: "warning", message: messageOf(error) });
  }
}

/** Carries out the bus's decision about an agent. If that is to launch it, this waits for the run to end. */
export async function act(
  site: LaunchSite,
  planned: WordedDecision,
  { dryRun, interrupt }: LaunchOptions,
  tell: (news: LaunchNews) => void,
): Promise<void> {
  if (planned.verdict !== "LAUNCH") return tell({ kind: "declined", decision: planned });
  if (dryRun) {
    const job = prepareJob(site, planned);
    if (job.command.argv[0] !== site.shim.path) requireProgram(job.command);
    return tell({ kind: "dry_run", decision: planned, job });
  }
  const { job, keeper, decision } = await begin(site, planned, interrupt);
  if (decision.verdict !== "LAUNCH") return tell({ kind: "declined", decision });
  tell({ kind: "started", decision, job });
  const ended = await keeper.ended();
  await keeper.exited;
  if (!ended) await recoverRuns(site.session, site.host);
  const run = ended?.report ?? await site.session.bus.call("readRun", { id: job.id });
  if (run.outcome === "running") {
    const cause = `the keeper of run ${run.id} left without closing it`;
    throw new BusError("conflict", `${cause}. See: ${job.caller.program} runs`);
  }
  tell({ kind: "ended", run });
}

/** Starts a keeper for one run. The bus decides again when the keeper asks, and may now decline. */
async function begin(site: LaunchSite, planned: WordedDecision, interrupt: AbortSignal) {
  const { bus } = site.session;
  try {
    const job = prepareJob(site, planned);
    job.costPerRunUsd = planned.estimate_usd ?? job.costPerRunUsd;
    const keeper = new Keeper(site);
    const gone = new AbortController();
    keeper.exited.then(() => gone.abort());
    // On Windows a signal would kill the keeper outright, so it is only for when the bus cannot stop the run.
    aborted(interrupt, gone.signal)
      .then(() => bus.call("stopRun", { id: job.id, reason: "Ctrl-C stopped it" }, interrupt))
      .catch(() => keeper.child.kill("SIGTERM"));
    const begun = keeper.begin(job);
    keeper.dismiss();
    return { job, keeper, decision: (await begun).decision! };
  } catch (error) {
    if (isOutage(error) || interrupt.aborted) throw error;
    // Without this report, `iab status` would say that the agent is about to be launched.
    const problem = messageOf(error).slice(0, 1000).toWellFormed();
    await bus.call("reportLaunchFault", { agent: planned.agent, problem }, interrupt).catch(() => {});
    throw error;
  }
}
