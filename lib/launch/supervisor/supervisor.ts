import { hasCode } from "../../base/errors.ts";
import { uniqueId } from "../../base/names.ts";
import { aborted, Alarm, SECOND, sleep } from "../../base/time.ts";
import { LISTENER_LEASE } from "../../bus/agents/presence.ts";
import { type Bus, journalEnd, untilAvailable } from "../../connect/bus.ts";
import type { Session } from "../../connect/session.ts";
import type { WordedDecision } from "../../reply/replies.ts";
import type { LaunchSite } from "../keeper/job.ts";
import { recoverRuns } from "./recovery.ts";
import { reloadRoster, reportRoster } from "./roster-reload.ts";
import { ServedPlans } from "./served-plans.ts";
import { act, type LaunchNews, type LaunchOptions, launchSite } from "./wake.ts";

const EVENTS_AT_ONCE = 20;

export interface SuperviseOptions extends LaunchOptions {
  once: boolean;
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
  await (options.once ? supervisor.runOnce() : supervisor.runUntilEnded());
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
  #rosterIsNew = true;
  #lastFault = -Infinity;

  constructor(site: LaunchSite, options: SuperviseOptions, tell: (news: LaunchNews) => void) {
    this.#site = site;
    this.#options = options;
    this.#tell = tell;
    this.#ending = AbortSignal.any([options.interrupt, options.terminate, this.#outdated.signal]);
    this.#bus = { call: (name, input) => site.session.bus.call(name, input, this.#ending) };
    const terminate = AbortSignal.any([options.terminate, this.#outdated.signal]);
    const serving = {
      until: options.once ? "lull" : "end",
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

  async runOnce(): Promise<void> {
    reportRoster(this.#site.session.roster!, this.#tell);
    await this.#recover();
    await this.#launchDue();
    await Promise.all([this.#launchesEnded(this.#options.terminate), this.#plans.ended()]);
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
      if (session.rosterIsEdited()) {
        await reloadRoster(session, this.#tell);
        this.#rosterIsNew = true;
        this.#retryAt.clear();
      }
      await this.#alarm.wait(Math.min(await this.#launchDue().catch(this.#fault), intervalMs));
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
      this.#tell({ kind: "error", error });
    }
    return SECOND;
  };

  /** Returns how long nothing will change by time alone. */
  async #launchDue(): Promise<number> {
    const { host } = this.#site;
    const plan = this.#options.dryRun ? "rehearseLaunches" : "planLaunches";
    const { decisions, plans } = await this.#bus.call(plan, { host, copy_budgets: this.#rosterIsNew });
    // A hub of the first release has no plans.
    if (!this.#options.dryRun && !this.#ending.aborted) this.#plans.serve(plans ?? []);
    // A dry run's copy is rolled back each time.
    this.#rosterIsNew = this.#options.dryRun;
    let quietMs = Infinity;
    for (const decision of decisions.filter(({ agent }) => !this.#launches.has(agent))) {
      const heldMs = (this.#retryAt.get(decision.agent) ?? 0) - performance.now();
      quietMs = Math.min(quietMs, heldMs > 0 ? heldMs : decision.retry_ms ?? Infinity);
      if (heldMs > 0 || this.#ending.aborted) continue;
      if (decision.verdict === "LAUNCH") this.#launch(decision);
      else this.#report({ kind: "declined", decision });
    }
    return quietMs;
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
      if (verdict === "NO_SIGNAL" || (verdict === "BUSY" && !this.#options.once)) return;
    } else if (news.kind === "started") this.#reported.delete(news.decision.agent);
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
        const news = await this.#bus.call("waitEvents", query);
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
      this.#bus.call("reportSupervisor", { id, host, leaving }).catch(() => {});
    while (!ending.aborted) {
      await report(false);
      await sleep(LISTENER_LEASE * 2 / 3, ending);
    }
    await report(true);
  }
}
