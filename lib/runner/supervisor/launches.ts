// One round of the supervisor: ask the bus which agents are due, launch them, and report what has changed.
import { describeProblem, hasCode } from "../../base/errors.ts";
import { aborted, monotonicMs, SECOND } from "../../base/time.ts";
import type { Bus } from "../../bus/client.ts";
import type { ReplyOf } from "../../bus/operations.ts";
import type { WordedDecision } from "../../bus/wording/replies.ts";
import type { LaunchSite } from "../keeper/job.ts";
import type { LaunchNews } from "../session.ts";
import { recoverRuns } from "./recovery.ts";
import { reloadRoster, rosterProblems } from "./roster.ts";
import { act, type LaunchOptions } from "./wake.ts";

/** Reasons for not launching an agent that pass by themselves. `--until-idle` waits them out. */
const PASSING_HOLDS = ["signal", "run_open", "machine_full", "grace", "plans_turn", "budget_reserved"];

export interface RoundOptions extends LaunchOptions {
  /** `once` launches each agent that is due at the start. `idle` goes on until nothing runs and nothing is due. */
  until: "once" | "idle" | "stopped";
  /** How often to ask the bus even if no event came, and to repeat an error that lasts. */
  intervalMs: number;
}

/** What a round found. */
export interface Round {
  /** How soon the next round is needed if no event comes. */
  quietMs: number;
  /** Whether work is left, so that `--once` or `--until-idle` may not exit yet. */
  isBusy: boolean;
  /** The number of the bus's latest event. */
  seq: number;
}

/** Starts the steps of plans, beside the supervisor's own launches. */
export interface PlanServing {
  serve(unfinished: { name: string; revision: string }[]): void;
  ended(): Promise<void>;
}

/** What the supervisor shares with its launches. */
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
  readonly #supervisor: Supervision;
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

  constructor(site: LaunchSite, options: RoundOptions, supervisor: Supervision) {
    this.#site = site;
    this.#options = options;
    this.#supervisor = supervisor;
  }

  /** Looks at the bus once, and starts what is due. */
  async launchDue(): Promise<Round> {
    const { decisions, plans, room = Infinity, seq } = await this.#askBus();
    const { until, dryRun } = this.#options;
    if (!dryRun && !this.#supervisor.ending.aborted && !this.#awaitingTurn) {
      this.#supervisor.plans.serve(plans);
    }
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
      if (heldMs > 0 || this.#supervisor.ending.aborted) continue;
      if (decision.verdict !== "LAUNCH") this.#report({ kind: "declined", decision });
      else if (dryRun || free-- > 0) this.#launch(decision);
    }
    return round;
  }

  /** Reads the roster again if it was edited, and then puts it on the bus. */
  async #askBus(): Promise<ReplyOf<"planLaunches">> {
    const { session, host } = this.#site;
    if (session.rosterIsEdited()) {
      await reloadRoster(session, this.#supervisor.tell);
      this.#rosterIsNew = true;
      this.#retryAt.clear();
    }
    const plan = this.#options.dryRun ? "rehearseLaunches" : "planLaunches";
    const planned = await this.#supervisor.bus.call(plan, { host, copy_budgets: this.#rosterIsNew });
    // The bus forgets what a dry run sent, so that sends the roster every time.
    this.#rosterIsNew = this.#options.dryRun;
    if (!planned.roster) return planned;
    const warnings = rosterProblems(session, planned).map(describeProblem);
    for (const message of warnings) {
      if (!this.#warned.includes(message)) this.#supervisor.tell({ kind: "warning", message });
    }
    this.#warned = warnings;
    return planned;
  }

  #launch(decision: WordedDecision): void {
    const { agent } = decision;
    const launch = act(this.#site, decision, this.#options, (news) => this.#report(news)).catch((error) => {
      const pauseMs = hasCode(error, "unavailable") ? SECOND : this.#options.intervalMs;
      this.#retryAt.set(agent, monotonicMs() + pauseMs);
      this.#supervisor.tell({ kind: "error", error });
    }).finally(() => {
      this.#open.delete(agent);
      if (!this.#options.dryRun) this.#supervisor.onLaunchEnd();
    });
    this.#open.set(agent, launch);
  }

  /** Closes the runs whose keeper has died, and returns how soon to look again. */
  async recover(): Promise<number> {
    if (this.#options.dryRun) return Infinity;
    const { session: { roster }, host } = this.#site;
    const { closed, recheckMs } = await recoverRuns({ bus: this.#supervisor.bus, roster }, host);
    // The end of a run that this process started is reported by its launch.
    for (const run of closed) if (!this.#open.has(run.agent)) this.#report({ kind: "ended", run });
    return recheckMs;
  }

  /** Passes news on, except for a decision that is routine or was already reported. */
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
    this.#supervisor.tell(news);
  }

  /** Has the next round send the roster's caps and limits again. */
  resendRoster(): void {
    this.#rosterIsNew = true;
  }

  async ended(unless: AbortSignal): Promise<void> {
    await Promise.race([Promise.all(this.#open.values()), aborted(unless)]);
  }
}
