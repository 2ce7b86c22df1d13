// `iab supervise`: runs a round of launches at each event on the bus, and cleans up after keepers that die.
import { hasCode, messageOf } from "../../base/errors.ts";
import { uniqueId } from "../../base/names.ts";
import { Alarm, monotonicMs, SECOND, sleep } from "../../base/time.ts";
import { LISTENER_LEASE } from "../../bus/agents/presence.ts";
import { type Bus, isOutage, journalEnd, untilAvailable } from "../../bus/client.ts";
import type { LaunchNews, LaunchSession } from "../session.ts";
import type { LaunchSite } from "../keeper/job.ts";
import { Launches, type PlanServing, type Round, type RoundOptions } from "./launches.ts";
import { reportRoster } from "./roster.ts";
import { launchSite, recordRosterEdit } from "./wake.ts";

const EVENTS_AT_ONCE = 20;

export interface SuperviseOptions extends RoundOptions {
  /** Ends the supervisor and leaves its runs going. */
  terminate: AbortSignal;
  /** Starts running this machine's plans, until `terminate` aborts. */
  servePlans(site: LaunchSite, terminate: AbortSignal): PlanServing;
}

export async function supervise(
  session: LaunchSession,
  options: SuperviseOptions,
  tell: (news: LaunchNews) => void,
) {
  const supervisor = new Supervisor(launchSite(session, options, false), options, tell);
  await (options.until === "stopped" ? supervisor.runUntilEnded() : supervisor.runUntilDone());
}

class Supervisor {
  readonly #site: LaunchSite;
  readonly #options: SuperviseOptions;
  readonly #tell: (news: LaunchNews) => void;
  /** Rings when a round of launches is needed. */
  readonly #alarm = new Alarm();
  /** Rings when a run may have begun, whose keeper then has to be watched. */
  readonly #runsChanged = new Alarm();
  /** Aborts, with the error, when a newer iab has upgraded the bus. */
  readonly #outdated = new AbortController();
  readonly #ending: AbortSignal;
  /** The bus, with calls that give up once the supervisor is ending, so that an outage does not keep it alive. */
  readonly #bus: Bus;
  readonly #plans: PlanServing;
  readonly #launches: Launches;
  #lastFault = -Infinity;

  constructor(site: LaunchSite, options: SuperviseOptions, tell: (news: LaunchNews) => void) {
    this.#site = site;
    this.#options = options;
    this.#tell = tell;
    this.#ending = AbortSignal.any([options.interrupt, options.terminate, this.#outdated.signal]);
    this.#bus = { call: (name, input) => site.session.bus.call(name, input, this.#ending) };
    this.#plans = options.servePlans(site, AbortSignal.any([options.terminate, this.#outdated.signal]));
    this.#launches = new Launches(site, options, {
      bus: this.#bus,
      plans: this.#plans,
      ending: this.#ending,
      tell,
      onLaunchEnd: this.#alarm.ring,
    });
  }

  /** For `--once` and `--until-idle`. */
  async runUntilDone(): Promise<void> {
    const { until, terminate, dryRun, intervalMs } = this.#options;
    reportRoster(this.#site.session.roster!, this.#tell);
    await this.#launches.recover();
    const done = new AbortController();
    const ending = AbortSignal.any([this.#ending, done.signal]);
    ending.addEventListener("abort", this.#alarm.ring);
    const helpers = [this.#announce(ending)];
    try {
      let round = await this.#launches.launchDue();
      if (!dryRun && (until === "idle" || round.isBusy)) {
        helpers.push(this.#followJournal(round.seq, ending), this.#watchKeepers(ending));
        while (!ending.aborted && !await this.#waitUnlessDone(round, Math.min(round.quietMs, intervalMs))) {
          round = await untilAvailable(() => this.#launches.launchDue(), ending, this.#fault);
        }
      }
      await Promise.all([this.#launches.ended(terminate), this.#plans.ended()]);
    } catch (error) {
      if (!this.#ending.aborted) throw error;
    } finally {
      done.abort();
      await Promise.all(helpers);
    }
    this.#outdated.signal.throwIfAborted();
    if (!terminate.aborted) await recordRosterEdit(this.#site, this.#options, this.#tell);
  }

  /** Returns true if all work is done. Otherwise waits until the next round is due. */
  async #waitUnlessDone({ isBusy, seq }: Round, quietMs: number): Promise<boolean> {
    if (!isBusy && this.#options.until === "once") return true;
    const rung = this.#alarm.wait(quietMs).then(() => false);
    if (isBusy || !await Promise.race([this.#plans.ended().then(() => true), rung])) return rung;
    this.#alarm.ring();
    await rung;
    // A plan's last step may have left work for an agent.
    return await journalEnd(this.#bus) === seq;
  }

  /** Runs until a signal comes. After the start, an error is reported and does not end it. */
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
      const quietMs = await this.#launches.launchDue().then((round) => round.quietMs, this.#fault);
      await this.#alarm.wait(Math.min(quietMs, intervalMs));
    }
    await Promise.all([...helpers, this.#plans.ended()]);
    this.#outdated.signal.throwIfAborted();
    if (interrupt.aborted) await this.#launches.ended(terminate);
  }

  /** A loop of its own, so that launches do not wait while a dead keeper's processes are being ended. */
  async #watchKeepers(ending: AbortSignal): Promise<void> {
    ending.addEventListener("abort", this.#runsChanged.ring);
    while (!ending.aborted) {
      const recheckMs = await this.#launches.recover().catch(this.#fault);
      await this.#runsChanged.wait(Math.min(recheckMs, this.#options.intervalMs));
    }
  }

  /** Reports an error at most once per interval, and returns how soon to try again. */
  #fault = (error: unknown): number => {
    if (hasCode(error, "newer_format")) this.#outdated.abort(error);
    if (!this.#ending.aborted && monotonicMs() - this.#lastFault >= this.#options.intervalMs) {
      this.#lastFault = monotonicMs();
      // An outage is only a warning here: the runs survive it, so it should not set the exit code.
      const isPassing = this.#options.until !== "stopped" && isOutage(error);
      this.#tell(isPassing ? { kind: "warning", message: messageOf(error) } : { kind: "error", error });
    }
    return SECOND;
  };

  /** Rings the alarms at every event after `seq`. */
  async #followJournal(seq: number, ending: AbortSignal): Promise<void> {
    while (!ending.aborted) {
      try {
        const query = { since_seq: seq, limit: EVENTS_AT_ONCE, timeout_seconds: 3600 };
        const news = await this.#site.session.bus.call("waitEvents", query, ending);
        // Event numbers go back when the bus is restored from a backup, which may lack the roster's caps.
        if (news.seq < seq) this.#launches.resendRoster();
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

  /** Lists this supervisor on the bus, for `iab why` and `iab status`. */
  async #announce(ending: AbortSignal): Promise<void> {
    if (this.#options.dryRun) return;
    const own = { id: uniqueId(), host: this.#site.host };
    await stayListed(
      (leaving) => this.#site.session.bus.call("reportSupervisor", { ...own, leaving }, ending),
      ending,
    );
  }
}

/** Keeps telling the bus that this process is alive, and at `until` that it is leaving. A failed report is ignored. */
export async function stayListed(report: (leaving: boolean) => Promise<unknown>, until: AbortSignal) {
  while (!until.aborted) {
    await report(false).catch(() => {});
    await sleep(LISTENER_LEASE * 2 / 3, until);
  }
  await report(true).catch(() => {});
}
