// What a supervisor starts at one look at the bus, and what it remembers and tells of that.
import { describeProblem, hasCode } from "../../base/errors.ts";
import { aborted, monotonicMs, SECOND } from "../../base/time.ts";
import type { Bus } from "../../bus/client.ts";
import type { ReplyOf } from "../../bus/operations.ts";
import type { WordedDecision } from "../../bus/wording/replies.ts";
import type { LaunchSite } from "../keeper/job.ts";
import { recoverRuns } from "./recovery.ts";
import { reloadRoster } from "./roster-reload.ts";
import { rosterProblems } from "./roster-warnings.ts";
import { act, type LaunchNews, type LaunchOptions } from "./wake.ts";

/** The holds that end soon and without anyone's help, so that work behind one is not yet idle. */
const PASSING_HOLDS = ["signal", "run_open", "machine_full", "grace", "plans_turn", "budget_reserved"];

export interface RoundOptions extends LaunchOptions {
  /** `once` launches each agent that is due at the start. `idle` goes on until nothing runs and nothing is due. */
  until: "once" | "idle" | "stopped";
  /** The safety net: everything is looked at again this often, and a lasting error is repeated this often. */
  intervalMs: number;
}

/** What one look at the bus found. */
export interface Round {
  /** How long nothing will change by time alone. */
  quietMs: number;
  /** There is something that a supervisor which is to exit must stay for. */
  isBusy: boolean;
  seq: number;
}

/** What the launches share with their supervisor. */
/** Starts the steps of plans, beside the supervisor's own launches. */
export interface PlanServing {
  serve(unfinished: { name: string; revision: string }[]): void;
  ended(): Promise<void>;
}

interface Supervision {
  bus: Bus;
  plans: PlanServing;
  /** Once it aborts, nothing more is started. */
  ending: AbortSignal;
  tell(news: LaunchNews): void;
  onLaunchEnd(): void;
}

export class Launches {
  readonly #site: LaunchSite;
  readonly #options: RoundOptions;
  readonly #bus: Bus;
  readonly #plans: PlanServing;
  readonly #ending: AbortSignal;
  readonly #tell: Supervision["tell"];
  readonly #onLaunchEnd: Supervision["onLaunchEnd"];
  /** By agent, the launches that this process has started and whose runs have not ended. */
  readonly #open = new Map<string, Promise<void>>();
  /** The cause and facts that were last reported for an agent, so that a lasting state is reported once. */
  readonly #reported = new Map<string, string>();
  /** When an agent whose launch failed before it began is tried again. */
  readonly #retryAt = new Map<string, number>();
  /** With `once`, the agents that were due at the start and have not had their turn. */
  #awaitingTurn: Set<string> | undefined;
  #rosterIsNew = true;
  #warned: string[] = [];

  constructor(
    site: LaunchSite,
    options: RoundOptions,
    { bus, plans, ending, tell, onLaunchEnd }: Supervision,
  ) {
    this.#site = site;
    this.#options = options;
    this.#bus = bus;
    this.#plans = plans;
    this.#ending = ending;
    this.#tell = tell;
    this.#onLaunchEnd = onLaunchEnd;
  }

  /** Looks at the bus once, and starts what is due. */
  async launchDue(): Promise<Round> {
    const { decisions, plans, room = Infinity, seq } = await this.#askBus();
    const { until, dryRun } = this.#options;
    // A hub of the first release has no plans.
    if (!dryRun && !this.#ending.aborted && !this.#awaitingTurn) this.#plans.serve(plans ?? []);
    const considered = decisions.filter(({ agent }) => this.#awaitingTurn?.has(agent) ?? true);
    const round = { quietMs: Infinity, isBusy: until === "idle" && this.#open.size > 0, seq };
    if (until === "once") this.#awaitingTurn = new Set();
    // A keeper that has been started, and has not yet begun its run, will take up room too.
    let free = room -
      decisions.filter(({ agent, verdict }) => verdict === "LAUNCH" && this.#open.has(agent)).length;
    for (const decision of considered.sort((a, b) => (a.due_since ?? 0) - (b.due_since ?? 0))) {
      const { agent, cause } = decision;
      const heldMs = (this.#retryAt.get(agent) ?? 0) - monotonicMs();
      const isDue = heldMs <= 0 && (decision.verdict === "LAUNCH" || cause === "machine_full");
      if (isDue) this.#awaitingTurn?.add(agent);
      round.isBusy ||= until === "once" ? isDue : heldMs <= 0 && PASSING_HOLDS.includes(cause);
      if (this.#open.has(agent)) continue;
      round.quietMs = Math.min(round.quietMs, heldMs > 0 ? heldMs : decision.retry_ms ?? Infinity);
      if (heldMs > 0 || this.#ending.aborted) continue;
      if (decision.verdict !== "LAUNCH") this.#report({ kind: "declined", decision });
      else if (dryRun || free-- > 0) this.#launch(decision);
    }
    return round;
  }

  /** Reads the roster again if it was edited, and then puts it on the bus. */
  async #askBus(): Promise<ReplyOf<"planLaunches">> {
    const { session, host } = this.#site;
    if (session.rosterIsEdited()) {
      await reloadRoster(session, this.#tell);
      this.#rosterIsNew = true;
      this.#retryAt.clear();
    }
    const plan = this.#options.dryRun ? "rehearseLaunches" : "planLaunches";
    const planned = await this.#bus.call(plan, { host, copy_budgets: this.#rosterIsNew });
    // A dry run's copy is rolled back each time.
    this.#rosterIsNew = this.#options.dryRun;
    if (!planned.roster) return planned;
    const warnings = rosterProblems(session, planned).map(describeProblem);
    for (const message of warnings) {
      if (!this.#warned.includes(message)) this.#tell({ kind: "warning", message });
    }
    this.#warned = warnings;
    return planned;
  }

  #launch(decision: WordedDecision): void {
    const { agent } = decision;
    const launch = act(this.#site, decision, this.#options, (news) => this.#report(news)).catch((error) => {
      const pauseMs = hasCode(error, "unavailable") ? SECOND : this.#options.intervalMs;
      this.#retryAt.set(agent, monotonicMs() + pauseMs);
      this.#tell({ kind: "error", error });
    }).finally(() => {
      this.#open.delete(agent);
      if (!this.#options.dryRun) this.#onLaunchEnd();
    });
    this.#open.set(agent, launch);
  }

  /** Closes the runs whose keeper has died, and returns how soon to look again. */
  async recover(): Promise<number> {
    if (this.#options.dryRun) return Infinity;
    const { closed, recheckMs } = await recoverRuns(this.#bus, this.#site.host);
    // The end of a run that this process started is reported by its launch.
    for (const run of closed) if (!this.#open.has(run.agent)) this.#report({ kind: "ended", run });
    return recheckMs;
  }

  #report(news: LaunchNews): void {
    if (news.kind === "declined" || news.kind === "dry_run") {
      const { agent, verdict, cause, facts } = news.decision;
      const state = JSON.stringify([cause, facts]);
      if (this.#reported.get(agent) === state) return;
      this.#reported.set(agent, state);
      if (
        verdict === "NO_SIGNAL" ||
        (verdict === "BUSY" && (this.#options.until !== "once" || cause === "machine_full"))
      ) return;
    } else if (news.kind === "started") {
      this.#reported.delete(news.decision.agent);
      this.#awaitingTurn?.delete(news.decision.agent);
    }
    this.#tell(news);
  }

  /** For a bus that may have lost the roster's terms. */
  resendRoster(): void {
    this.#rosterIsNew = true;
  }

  async ended(unless: AbortSignal): Promise<void> {
    await Promise.race([Promise.all(this.#open.values()), aborted(unless)]);
  }
}
