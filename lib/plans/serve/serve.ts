// Serving a plan: starting each step that the bus offers, and closing those whose keeper has died.
import { BusError, messageOf } from "../../base/errors.ts";
import { sameHost } from "../../base/names.ts";
import { monotonicMs, SECOND } from "../../base/time.ts";
import { persistently } from "../../bus/client.ts";
import type { ReplyOf } from "../../bus/operations.ts";
import { findGit } from "../../git/git.ts";
import { realPath } from "../../project/folders.ts";
import type { LaunchSite } from "../../runner/keeper/job.ts";
import { ownBirth } from "../../runner/process/process-table.ts";
import type { LaunchSession } from "../../runner/session.ts";
import { KEEPER_CHECK, recoverRuns } from "../../runner/supervisor/recovery.ts";
import { KeeperDied } from "../../runner/supervisor/start-keeper.ts";
import { stayListed } from "../../runner/supervisor/supervisor.ts";
import type { Offer } from "../decide.ts";
import { PlanFolder } from "../folder.ts";
import { KeeperPool } from "./keeper-pool.ts";
import { prepareStepJob } from "./step-job.ts";

const IDLE_CHECK = 30 * SECOND;
const MOST_FALSE_STARTS = 5;

export interface ServeOptions {
  /**
   * - `needsHuman`: nothing runs, and nothing will unless a person steps in.
   * - `idle`: it is at rest, or waits only for agents that are paused, limited or at a cap.
   * - `nothingRunning`: nothing runs now, though a hold may end later.
   * - `end`: every task is settled.
   * - `saved`: that task holds no tree any more. Nothing but a save is begun meanwhile.
   */
  until: "needsHuman" | "idle" | "nothingRunning" | "end" | { saved: string };
  /** Ends the serving, and leaves the steps going. */
  terminate: AbortSignal;
  /** Stops the steps that were started here, and waits until they have kept their work. */
  interrupt: AbortSignal;
  /** Called before each look at the bus. */
  beforeLook?(): Promise<void>;
  onOutage?(error: unknown): void;
}

/** Whether the plan was started on this machine, from this session's roster. */
export function isOwnPlan(
  session: LaunchSession,
  { name, revision }: { name: string; revision: string },
): boolean {
  const config = folderOfPlan(session, name).config(revision);
  return !!session.roster && config?.roster === realPath(session.roster.path);
}

export function folderOfPlan({ project, location }: LaunchSession, name: string): PlanFolder {
  return PlanFolder.of(project.dataDir, location, name);
}

export async function servePlan(site: LaunchSite, name: string, options: ServeOptions): Promise<void> {
  const over = new AbortController();
  const own = { name, pid: process.pid, birth: ownBirth() };
  // So that `status` and `answer` can tell whether any process runs the plan.
  const listed = stayListed(
    (leaving) => site.session.bus.call("reportPlanServer", { ...own, leaving }, over.signal),
    over.signal,
  );
  try {
    await new PlanServer(site, name, options).serve();
  } finally {
    over.abort();
    await listed;
  }
}

class PlanServer {
  readonly #site: LaunchSite;
  readonly #name: string;
  readonly #options: ServeOptions;
  readonly #folder: PlanFolder;
  readonly #keepers: KeeperPool;
  readonly #ending: AbortSignal;
  #plan: Parameters<typeof prepareStepJob>[1] | undefined;
  #falseStarts = 0;
  #recoveredAt = -Infinity;

  constructor(site: LaunchSite, name: string, options: ServeOptions) {
    this.#site = site;
    this.#name = name;
    this.#options = options;
    this.#folder = folderOfPlan(site.session, name);
    this.#keepers = new KeeperPool(site);
    this.#ending = AbortSignal.any([options.terminate, options.interrupt]);
  }

  async serve(): Promise<void> {
    try {
      const patience = { signal: this.#ending, onOutage: this.#options.onOutage };
      while (!this.#ending.aborted && await persistently(() => this.#look(), patience));
    } catch (error) {
      if (!this.#ending.aborted) throw error;
    } finally {
      if (this.#options.interrupt.aborted) await this.#stopOwnSteps().catch(() => {});
      this.#keepers.close();
    }
  }

  /** Returns whether to go on. */
  async #look(): Promise<boolean> {
    const { bus } = this.#site.session;
    await this.#options.beforeLook?.();
    const next = await bus.call("planNextStep", { name: this.#name }, this.#ending);
    const { offer, outcome, retry_ms, seq } = next;
    const { until } = this.#options;
    if (typeof until === "object") {
      if (!next.busy_tasks.includes(until.saved)) return false;
      if (offer?.kind !== "save") return this.#wait(seq, KEEPER_CHECK, this.#ending).then(() => true);
    }
    if (offer) return this.#begin(offer, next.revision).then(() => true);
    if (outcome) {
      await this.#keepers.settle();
      await this.#folder.removeTrees();
      return false;
    }
    if (await this.#isDone(next)) return false;
    // A plan that is not at rest may also be waiting for an agent whose ordinary run has lost its keeper.
    await this.#wait(
      seq,
      Math.min(retry_ms ?? Infinity, next.needs_human ? IDLE_CHECK : KEEPER_CHECK),
      this.#ending,
    );
    return true;
  }

  /** For an unfinished plan with no step to begin. */
  async #isDone({ needs_human, open_runs, holds }: ReplyOf<"planNextStep">): Promise<boolean> {
    const { until } = this.#options;
    const { session: { bus }, host } = this.#site;
    if (until === "end" || open_runs.length > 0) return false;
    if (until === "nothingRunning" || needs_human) return true;
    if (until === "needsHuman" || holds.length === 0) return false;
    // Another of its tasks may be waiting only for a run to end.
    return !(await bus.call("openRuns", {}, this.#ending)).some((run) => sameHost(run.host, host));
  }

  async #begin(offer: Offer, revision: string): Promise<void> {
    const { env, cwd, program } = this.#site.session.surroundings;
    if (this.#plan?.revision !== revision) {
      const config = this.#folder.config(revision);
      if (!config) {
        throw new BusError(
          "conflict",
          `${this.#folder.path} has lost the plan's commands. Repeat: ${program} plan run`,
        );
      }
      this.#plan = {
        folder: this.#folder,
        config,
        revision,
        git: this.#plan?.git ?? await findGit(env, cwd),
      };
    }
    try {
      if (await this.#keepers.begin(prepareStepJob(this.#site, this.#plan, offer))) {
        this.#falseStarts = 0;
      }
    } catch (error) {
      // A keeper may be killed at any moment, but one that never gets going is a fault to report.
      if (error instanceof KeeperDied) {
        if (++this.#falseStarts < MOST_FALSE_STARTS) return;
        throw error;
      }
      throw new BusError("conflict", `${messageOf(error)} Check: ${program} doctor`);
    }
  }

  async #wait(since_seq: number, ms: number, signal: AbortSignal): Promise<void> {
    const { session: { bus }, host } = this.#site;
    await bus.call("waitEvents", { since_seq, limit: 1, timeout_seconds: Math.max(ms, 1) / SECOND }, signal);
    if (monotonicMs() - this.#recoveredAt < KEEPER_CHECK || signal.aborted) return;
    this.#recoveredAt = monotonicMs();
    await recoverRuns(this.#site.session, host);
  }

  async #stopOwnSteps(): Promise<void> {
    const { session: { bus } } = this.#site;
    const { terminate } = this.#options;
    const own = this.#keepers.runs;
    for (const id of own) await bus.call("stopRun", { id, reason: "Ctrl-C stopped it" }, terminate);
    while (!terminate.aborted) {
      const { open_runs, seq } = await bus.call("planNextStep", { name: this.#name }, terminate);
      if (!open_runs.some((id) => own.includes(id))) return;
      await this.#wait(seq, KEEPER_CHECK, terminate);
    }
  }
}
