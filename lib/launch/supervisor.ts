import { unwatchFile, watchFile } from "node:fs";
import { uniqueId } from "../base/names.ts";
import { aborted, Alarm, SECOND, sleep } from "../base/time.ts";
import type { AgentDecision } from "../bus/launches.ts";
import { LISTENER_LEASE } from "../bus/presence.ts";
import type { Session } from "../connect/session.ts";
import type { LaunchSite } from "./job.ts";
import { recoverRuns } from "./recovery.ts";
import { reloadRoster, reportRoster } from "./roster-watch.ts";
import { act, type LaunchNews, type LaunchOptions, launchSite } from "./wake.ts";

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
  reportRoster(session.roster!, tell);
  const supervisor = new Supervisor(launchSite(session, options, false), options, tell);
  await (options.once ? supervisor.runOnce() : supervisor.runUntilEnded());
}

class Supervisor {
  readonly #site: LaunchSite;
  readonly #options: SuperviseOptions;
  readonly #tell: (news: LaunchNews) => void;
  /** The agents whose keeper this process has started and still hears from. */
  readonly #turns = new Map<string, Promise<void>>();
  /** What was last said about an agent, so that a lasting state is said once. */
  readonly #said = new Map<string, string>();
  /** When an agent whose launch failed before it began is tried again. */
  readonly #retryAt = new Map<string, number>();
  readonly #alarm = new Alarm();
  #rosterIsNew = true;

  constructor(site: LaunchSite, options: SuperviseOptions, tell: (news: LaunchNews) => void) {
    this.#site = site;
    this.#options = options;
    this.#tell = tell;
  }

  async runOnce(): Promise<void> {
    await this.#recover();
    await this.#launchDue();
    await this.#turnsEnded(this.#options.terminate);
  }

  async runUntilEnded(): Promise<void> {
    const { interrupt, terminate, intervalMs } = this.#options;
    const ending = AbortSignal.any([interrupt, terminate]);
    const { session } = this.#site;
    let rosterWasEdited = false;
    const onEdit = () => {
      rosterWasEdited = true;
      this.#alarm.ring();
    };
    watchFile(session.roster!.path, { interval: SECOND }, onEdit);
    ending.addEventListener("abort", this.#alarm.ring);
    // The first round is outside the loop, so that a bus that was never usable ends the supervisor.
    await this.#recover();
    const helpers = [await this.#announce(ending), await this.#followJournal(ending)];
    let lastFault = -Infinity;
    while (!ending.aborted) {
      let quietMs = SECOND;
      try {
        if (rosterWasEdited) {
          rosterWasEdited = false;
          await reloadRoster(session, this.#tell);
          this.#rosterIsNew = true;
          this.#retryAt.clear();
        }
        quietMs = Math.min(await this.#launchDue(), await this.#recover(), intervalMs);
      } catch (error) {
        if (performance.now() - lastFault >= intervalMs) {
          lastFault = performance.now();
          this.#tell({ kind: "error", error });
        }
      }
      await this.#alarm.wait(quietMs);
    }
    unwatchFile(session.roster!.path, onEdit);
    await Promise.all(helpers.map((helper) => helper.done));
    if (interrupt.aborted) await this.#turnsEnded(terminate);
  }

  /** Returns how long nothing will change by time alone. */
  async #launchDue(): Promise<number> {
    const { session, host } = this.#site;
    const plan = this.#options.dryRun ? "rehearseLaunches" : "planLaunches";
    const { decisions } = await session.bus.call(plan, { host, copy_budgets: this.#rosterIsNew });
    // A rehearsal's copy is rolled back each time.
    this.#rosterIsNew = this.#options.dryRun;
    let quietMs = Infinity;
    for (const decision of decisions.filter(({ agent }) => !this.#turns.has(agent))) {
      const heldMs = (this.#retryAt.get(decision.agent) ?? 0) - performance.now();
      quietMs = Math.min(quietMs, heldMs > 0 ? heldMs : decision.retry_ms ?? Infinity);
      if (heldMs > 0) continue;
      if (decision.verdict === "LAUNCH") this.#takeTurn(decision);
      else this.#report({ kind: "declined", decision });
    }
    return quietMs;
  }

  #takeTurn(decision: AgentDecision): void {
    const { agent } = decision;
    const turn = act(this.#site, decision, this.#options, (news) => this.#report(news)).catch((error) => {
      this.#retryAt.set(agent, performance.now() + this.#options.intervalMs);
      this.#tell({ kind: "error", error });
    }).finally(() => {
      this.#turns.delete(agent);
      if (!this.#options.dryRun) this.#alarm.ring();
    });
    this.#turns.set(agent, turn);
  }

  async #recover(): Promise<number> {
    if (this.#options.dryRun) return Infinity;
    const { closed, recheckMs } = await recoverRuns(this.#site.session.bus, this.#site.host);
    // The end of a run that this process started is told by its own turn.
    for (const run of closed) if (!this.#turns.has(run.agent)) this.#report({ kind: "ended", run });
    return recheckMs;
  }

  #report(news: LaunchNews): void {
    if (news.kind === "declined" || news.kind === "rehearsed") {
      const { agent, verdict, reason } = news.decision;
      if (this.#said.get(agent) === reason) return;
      this.#said.set(agent, reason);
      if (verdict === "NO_SIGNAL" || (verdict === "BUSY" && !this.#options.once)) return;
    } else if (news.kind === "started") this.#said.delete(news.decision.agent);
    this.#tell(news);
  }

  async #turnsEnded(unless: AbortSignal): Promise<void> {
    await Promise.race([Promise.all(this.#turns.values()), aborted(unless)]);
  }

  /** Rings the alarm at every new event. Resolves once none can be missed. */
  async #followJournal(ending: AbortSignal): Promise<{ done: Promise<void> }> {
    const { bus } = this.#site.session;
    let { seq } = await bus.call("events", { limit: 1 });
    const follow = async () => {
      while (!ending.aborted) {
        try {
          const news = await bus.call(
            "waitEvents",
            { since_seq: seq, limit: 1, timeout_seconds: 3600 },
            ending,
          );
          seq = news.seq;
        } catch {
          // The main loop meets the same fault, and reports it.
          await sleep(SECOND, ending);
        }
        this.#alarm.ring();
      }
    };
    return { done: follow() };
  }

  /** Keeps this supervisor on the bus's list until `ending`. */
  async #announce(ending: AbortSignal): Promise<{ done: Promise<void> }> {
    const { session: { bus }, host } = this.#site;
    const id = uniqueId();
    // Only `why` and `status` read the list, so a failure here stops nothing.
    const report = () => bus.call("reportSupervisor", { id, host, leaving: ending.aborted }).catch(() => {});
    const renew = async () => {
      do {
        await sleep(LISTENER_LEASE * 2 / 3, ending);
        await report();
      } while (!ending.aborted);
    };
    if (this.#options.dryRun) return { done: Promise.resolve() };
    await report();
    return { done: renew() };
  }
}
