import { describeProblem, hasCode, messageOf } from "../../base/errors.ts";
import { uniqueId } from "../../base/names.ts";
import { aborted, Alarm, SECOND, sleep } from "../../base/time.ts";
import { LISTENER_LEASE } from "../../bus/agents/presence.ts";
import { type Bus, isOutage, journalEnd, untilAvailable } from "../../connect/bus.ts";
import type { Session } from "../../connect/session.ts";
import type { ReplyOf, WordedDecision } from "../../reply/replies.ts";
import { withAlerts } from "../alerts/with-alerts.ts";
import type { LaunchSite } from "../keeper/job.ts";
import { recoverRuns } from "./recovery.ts";
import { reloadRoster, reportRoster } from "./roster-reload.ts";
import { rosterProblems } from "./roster-warnings.ts";
import { ServedPlans } from "./served-plans.ts";
import { act, type LaunchNews, type LaunchOptions, launchSite, recordRosterEdit } from "./wake.ts";

const EVENTS_AT_ONCE = 20;
/** The holds that end soon and without anyone's help, so that work behind one is not yet idle. */
const PASSING_HOLDS = ["signal", "run_open", "machine_full", "grace", "plans_turn", "budget_reserved"];

export interface SuperviseOptions extends LaunchOptions {
  /** `once` launches each agent that is due at the start. `idle` goes on until nothing runs and nothing is due. */
  until: "once" | "idle" | "stopped";
  /** The safety net: everything is looked at again this often, and a lasting error is repeated this often. */
  intervalMs: number;
  /** Ends the supervisor and leaves its runs going. */
  terminate: AbortSignal;
}

export async function supervise(
  session: Session,
  options: SuperviseOptions,
  tell: (news: LaunchNews) => void,
) {
  const supervisor = new Supervisor(launchSite(session, options, false), options, tell);
  const run = () => options.until === "stopped" ? supervisor.runUntilEnded() : supervisor.runUntilDone();
  const warn = (message: string) => tell({ kind: "warning", message });
  await (options.dryRun ? run() : withAlerts(session, { terminate: options.terminate, warn }, run));
}

/** What one look at the bus found. */
interface Round {
  /** How long nothing will change by time alone. */
  quietMs: number;
  /** There is something that a supervisor which is to exit must stay for. */
  isBusy: boolean;
  seq: number;
}

class Supervisor {
  readonly #site: LaunchSite;
  readonly #options: SuperviseOptions;
  readonly #tell: (news: LaunchNews) => void;
  /** By agent, the launches that this process has started and whose runs have not ended. */
  readonly #launches = new Map<string, Promise<void>>();
  /** The cause and facts that were last reported for an agent, so that a lasting state is reported once. */
  readonly #reported = new Map<string, string>();
  /** When an agent whose launch failed before it began is tried again. */
  readonly #retryAt = new Map<string, number>();
  readonly #alarm = new Alarm();
  readonly #runsChanged = new Alarm();
  /** Aborts, with the error, when a newer iab has upgraded the bus. */
  readonly #outdated = new AbortController();
  readonly #ending: AbortSignal;
  /** Stops repeating a call once the supervisor is to end, so that an outage does not keep it alive. */
  readonly #bus: Bus;
  readonly #plans: ServedPlans;
  /** With `once`, the agents that were due at the start and have not had their turn. */
  #awaitingTurn: Set<string> | undefined;
  #rosterIsNew = true;
  #warned: string[] = [];
  #lastFault = -Infinity;

  constructor(site: LaunchSite, options: SuperviseOptions, tell: (news: LaunchNews) => void) {
    this.#site = site;
    this.#options = options;
    this.#tell = tell;
    this.#ending = AbortSignal.any([options.interrupt, options.terminate, this.#outdated.signal]);
    this.#bus = { call: (name, input) => site.session.bus.call(name, input, this.#ending) };
    const terminate = AbortSignal.any([options.terminate, this.#outdated.signal]);
    const serving = {
      until: ({ once: "lull", idle: "rest", stopped: "end" } as const)[options.until],
      interrupt: options.interrupt,
      terminate,
    } as const;
    this.#plans = new ServedPlans(
      site,
      serving,
      options.intervalMs,
      (error) => tell({ kind: "error", error }),
    );
  }

  async runUntilDone(): Promise<void> {
    const { until, terminate, dryRun, intervalMs } = this.#options;
    reportRoster(this.#site.session.roster!, this.#tell);
    await this.#recover();
    const done = new AbortController();
    const ending = AbortSignal.any([this.#ending, done.signal]);
    ending.addEventListener("abort", this.#alarm.ring);
    const helpers = [this.#announce(ending)];
    try {
      let round = await this.#launchDue();
      if (!dryRun && (until === "idle" || round.isBusy)) {
        helpers.push(this.#followJournal(round.seq, ending), this.#watchKeepers(ending));
        while (!ending.aborted && !await this.#waitUnlessDone(round, Math.min(round.quietMs, intervalMs))) {
          round = await untilAvailable(() => this.#launchDue(), ending, this.#fault);
        }
      }
      await Promise.all([this.#launchesEnded(terminate), this.#plans.ended()]);
    } catch (error) {
      if (!this.#ending.aborted) throw error;
    } finally {
      done.abort();
      await Promise.all(helpers);
    }
    this.#outdated.signal.throwIfAborted();
    if (!terminate.aborted) await recordRosterEdit(this.#site, this.#options, this.#tell);
  }

  /** Says whether there is nothing more to start. If there may be, it first waits for the time to look again. */
  async #waitUnlessDone({ isBusy, seq }: Round, quietMs: number): Promise<boolean> {
    if (!isBusy && this.#options.until === "once") return true;
    const rung = this.#alarm.wait(quietMs).then(() => false);
    if (isBusy || !await Promise.race([this.#plans.ended().then(() => true), rung])) return rung;
    this.#alarm.ring();
    await rung;
    // A plan's last step may have left work for an agent.
    return await journalEnd(this.#bus) === seq;
  }

  async runUntilEnded(): Promise<void> {
    const { interrupt, terminate, intervalMs } = this.#options;
    const ending = this.#ending;
    const { session } = this.#site;
    reportRoster(session.roster!, this.#tell);
    const rosterCheck = setInterval(() => session.rosterIsEdited() && this.#alarm.ring(), SECOND);
    ending.addEventListener("abort", () => clearInterval(rosterCheck));
    ending.addEventListener("abort", this.#alarm.ring);
    // The first call is outside the loop, so that a bus that needs a repair ends the supervisor.
    const start = await untilAvailable(() => journalEnd(this.#bus), ending, this.#fault)
      .catch((error) => ending.aborted ? undefined : Promise.reject(error));
    if (start === undefined) return;
    const helpers = [
      this.#announce(ending),
      this.#followJournal(start, ending),
      this.#watchKeepers(ending),
    ];
    while (!ending.aborted) {
      const quietMs = await this.#launchDue().then((round) => round.quietMs, this.#fault);
      await this.#alarm.wait(Math.min(quietMs, intervalMs));
    }
    await Promise.all([...helpers, this.#plans.ended()]);
    this.#outdated.signal.throwIfAborted();
    if (interrupt.aborted) await this.#launchesEnded(terminate);
  }

  /** A loop of its own, so that launches do not wait while a dead keeper's processes are being ended. */
  async #watchKeepers(ending: AbortSignal): Promise<void> {
    ending.addEventListener("abort", this.#runsChanged.ring);
    while (!ending.aborted) {
      const recheckMs = await this.#recover().catch(this.#fault);
      await this.#runsChanged.wait(Math.min(recheckMs, this.#options.intervalMs));
    }
  }

  /** Tells of a fault at most once per interval, and returns how soon to try again. */
  #fault = (error: unknown): number => {
    if (hasCode(error, "newer_format")) this.#outdated.abort(error);
    if (!this.#ending.aborted && performance.now() - this.#lastFault >= this.#options.intervalMs) {
      this.#lastFault = performance.now();
      // An error would set the exit code, although the runs outlast an outage.
      const isPassing = this.#options.until !== "stopped" && isOutage(error);
      this.#tell(isPassing ? { kind: "warning", message: messageOf(error) } : { kind: "error", error });
    }
    return SECOND;
  };

  async #launchDue(): Promise<Round> {
    const { decisions, plans, room = Infinity, seq } = await this.#askBus();
    const { until, dryRun } = this.#options;
    // A hub of the first release has no plans.
    if (!dryRun && !this.#ending.aborted && !this.#awaitingTurn) this.#plans.serve(plans ?? []);
    const considered = decisions.filter(({ agent }) => this.#awaitingTurn?.has(agent) ?? true);
    const round = { quietMs: Infinity, isBusy: until === "idle" && this.#launches.size > 0, seq };
    if (until === "once") this.#awaitingTurn = new Set();
    // A keeper that has been started, and has not yet begun its run, will take up room too.
    let free = room -
      decisions.filter(({ agent, verdict }) => verdict === "LAUNCH" && this.#launches.has(agent)).length;
    for (const decision of considered.sort((a, b) => (a.due_since ?? 0) - (b.due_since ?? 0))) {
      const { agent, cause } = decision;
      const heldMs = (this.#retryAt.get(agent) ?? 0) - performance.now();
      const isDue = heldMs <= 0 && (decision.verdict === "LAUNCH" || cause === "machine_full");
      if (isDue) this.#awaitingTurn?.add(agent);
      round.isBusy ||= until === "once" ? isDue : heldMs <= 0 && PASSING_HOLDS.includes(cause);
      if (this.#launches.has(agent)) continue;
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
      this.#retryAt.set(agent, performance.now() + pauseMs);
      this.#tell({ kind: "error", error });
    }).finally(() => {
      this.#launches.delete(agent);
      if (!this.#options.dryRun) this.#alarm.ring();
    });
    this.#launches.set(agent, launch);
  }

  async #recover(): Promise<number> {
    if (this.#options.dryRun) return Infinity;
    const { closed, recheckMs } = await recoverRuns(this.#bus, this.#site.host);
    // The end of a run that this process started is reported by its launch.
    for (const run of closed) if (!this.#launches.has(run.agent)) this.#report({ kind: "ended", run });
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

  async #launchesEnded(unless: AbortSignal): Promise<void> {
    await Promise.race([Promise.all(this.#launches.values()), aborted(unless)]);
  }

  /** Rings the alarms at every event after `seq`. */
  async #followJournal(seq: number, ending: AbortSignal): Promise<void> {
    while (!ending.aborted) {
      try {
        const query = { since_seq: seq, limit: EVENTS_AT_ONCE, timeout_seconds: 3600 };
        const news = await this.#site.session.bus.call("waitEvents", query, ending);
        // A journal that has gone back is that of a restored bus, which may lack the roster's caps.
        if (news.seq < seq) this.#rosterIsNew = true;
        seq = news.seq;
        const mayHoldWake = news.items.length === EVENTS_AT_ONCE;
        if (mayHoldWake || news.items.some(({ event }) => event === "wake")) this.#runsChanged.ring();
      } catch {
        // The other loops meet the same fault, and report it.
        await sleep(SECOND, ending);
        this.#runsChanged.ring();
      }
      this.#alarm.ring();
    }
  }

  /** Keeps this supervisor on the bus's list until `ending`. */
  async #announce(ending: AbortSignal): Promise<void> {
    if (this.#options.dryRun) return;
    const { host } = this.#site;
    const id = uniqueId();
    // Only `why` and `status` read the list, so a failure here stops nothing.
    const report = (leaving: boolean) =>
      this.#site.session.bus.call("reportSupervisor", { id, host, leaving }, ending).catch(() => {});
    while (!ending.aborted) {
      await report(false);
      await sleep(LISTENER_LEASE * 2 / 3, ending);
    }
    await report(true);
  }
}
