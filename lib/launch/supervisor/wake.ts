import { hostname } from "node:os";
import { BusError } from "../../base/errors.ts";
import type { RunReport } from "../../bus/runs/rows.ts";
import type { Session } from "../../connect/session.ts";
import type { WordedDecision } from "../../reply/replies.ts";
import { type Job, type LaunchSite, prepareJob } from "../keeper/job.ts";
import { requireProgram } from "../process/process-tree.ts";
import { installShim, shimIn } from "../shim.ts";
import { recoverRuns } from "./recovery.ts";
import { startKeeper } from "./start-keeper.ts";

export interface LaunchOptions {
  host?: string;
  dryRun: boolean;
  /** Ctrl-C: stops the runs that this process started. */
  interrupt: AbortSignal;
}

/** What became of a decision about an agent. Front ends put it into words. */
export type LaunchNews =
  | { kind: "declined"; decision: WordedDecision }
  | { kind: "dry_run"; decision: WordedDecision; job: Job }
  | { kind: "started"; decision: WordedDecision; job: Job }
  | { kind: "ended"; run: RunReport }
  | { kind: "error"; error: unknown }
  | { kind: "warning"; message: string };

export function launchSite(session: Session, { host, dryRun }: LaunchOptions, manual: boolean): LaunchSite {
  const shim = (dryRun ? shimIn : installShim)(session.project.dataDir);
  return { session, shim, host: host ?? hostOf(session), manual };
}

/** This machine's paired name, else its host name. */
export function hostOf(session: Session): string {
  return session.location.machine ?? hostname();
}

/** Decides once for one agent, and waits for its run. */
export async function wake(
  session: Session,
  agent: string,
  options: LaunchOptions,
  tell: (news: LaunchNews) => void,
) {
  const site = launchSite(session, options, true);
  if (!options.dryRun) await recoverRuns(session.bus, site.host);
  const query = { agent, host: site.host, manual: true, copy_budgets: true };
  const { decisions: [decision] } = await session.bus.call(
    options.dryRun ? "rehearseLaunches" : "planLaunches",
    query,
  );
  await act(site, decision!, options, tell);
}

/** Carries out a decision, to the end of the run if there is one. */
export async function act(
  site: LaunchSite,
  planned: WordedDecision,
  { dryRun, interrupt }: LaunchOptions,
  tell: (news: LaunchNews) => void,
): Promise<void> {
  if (planned.verdict !== "LAUNCH") return tell({ kind: "declined", decision: planned });
  const job = prepareJob(site, planned);
  if (dryRun) {
    if (job.command.argv[0] !== site.shim.path) requireProgram(job.command);
    return tell({ kind: "dry_run", decision: planned, job });
  }
  const keeper = startKeeper(site, job, interrupt);
  const decision = await keeper.decision;
  tell(decision.verdict === "LAUNCH" ? { kind: "started", decision, job } : { kind: "declined", decision });
  const run = await keeper.ended();
  if (run?.outcome === "running") {
    throw new BusError(
      "conflict",
      `the keeper of run ${run.id} left without closing it. See: ${job.caller.program} runs`,
    );
  }
  if (run) tell({ kind: "ended", run });
}
