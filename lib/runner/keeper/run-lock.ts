import { hasCode, messageOf } from "../../base/errors.ts";
import { SECOND, sleep } from "../../base/time.ts";
import { beginningOf } from "../../base/words.ts";
import type { InputOf } from "../../bus/operations.ts";
import { LOCK_LEASE, type RunReport } from "../../bus/runs/rows.ts";
import { type Bus, isOutage, journalEnd } from "../../bus/client.ts";
import type { AwakeTimer } from "../process/awake-timer.ts";
import type { Tree } from "../process/process-tree.ts";
import type { Job } from "./job.ts";

/** The pause between renewals that a flood of costs asks for. */
const RENEWAL_GAP = 25;

export type Progress = Omit<InputOf<"renewRun">, "id" | "remaining_ms" | "agent_pid" | "agent_birth">;
/** A step that iab takes itself has no agent. */
type LockedJob = Pick<Job, "id" | "timeoutMs"> & { agent?: string };

/** Holds a run's wake lock from its construction until `release`, and hears when the run is to end early. */
export class RunLock {
  /** Aborts, with the cause in words as its reason, when the bus or a signal asks the run to end. */
  readonly stopping: AbortSignal;
  /** Asked at each renewal. */
  progress: () => Progress = () => ({});
  readonly #bus: Bus;
  readonly #job: LockedJob;
  readonly #stop = new AbortController();
  readonly #released = new AbortController();
  readonly #held: Promise<void>;
  #running: { tree: Tree; timer: AwakeTimer } | undefined;
  #extraRenewals = Promise.resolve();
  #renewalWaits = false;
  #hubTakesProgress = true;

  constructor(bus: Bus, job: LockedJob, signal: AbortSignal) {
    this.#bus = bus;
    this.#job = job;
    this.stopping = this.#stop.signal;
    const stopAtSignal = () => this.#stop.abort("its keeper was told to end");
    if (signal.aborted) stopAtSignal();
    signal.addEventListener("abort", stopAtSignal);
    // A plan's keeper has one signal for all its steps, which must not keep each of them in memory.
    this.#released.signal.addEventListener("abort", () => signal.removeEventListener("abort", stopAtSignal));
    this.#held = this.#hold();
  }

  /** Puts the process on record, so that it can be ended if this keeper dies. An outage only delays that. */
  async record(tree: Tree, timer: AwakeTimer): Promise<void> {
    this.#running = { tree, timer };
    await this.#renew().catch(() => {});
  }

  /** Reports the progress now, or right after the report that is under way. */
  renewSoon(): void {
    if (this.#renewalWaits) return;
    this.#renewalWaits = true;
    this.#extraRenewals = this.#extraRenewals.then(async () => {
      this.#renewalWaits = false;
      await this.#renew().catch(() => {});
      await sleep(RENEWAL_GAP, this.#released.signal);
    });
  }

  /** Only when every process of the run is gone: another host may free a lock that is no longer renewed. */
  async release(): Promise<void> {
    this.#released.abort();
    await Promise.all([this.#held, this.#extraRenewals]);
  }

  async #renew(): Promise<RunReport> {
    const { tree, timer } = this.#running ?? {};
    const remaining_ms = timer?.remainingMs ?? this.#job.timeoutMs;
    const renewal = { id: this.#job.id, remaining_ms, agent_pid: tree?.pid, agent_birth: tree?.birth };
    const renew = (progress: Progress) =>
      this.#bus.call("renewRun", { ...renewal, ...progress }, this.#released.signal);
    try {
      return await renew(this.#hubTakesProgress ? this.progress() : {});
    } catch (error) {
      if (!hasCode(error, "unsupported")) throw error;
      this.#hubTakesProgress = false;
      return renew({});
    }
  }

  async #hold(): Promise<void> {
    const released = this.#released.signal;
    let since_seq: number | undefined;
    // The lock has only just been taken, so starting the agent comes first.
    await sleep(0, released);
    while (!released.aborted) {
      try {
        since_seq ??= await journalEnd(this.#bus, released);
        const run = await this.#renew();
        if (run.ended_at !== null) return this.#stop.abort("the bus had already closed it");
        if (run.stop_reason !== null) this.#stop.abort(run.stop_reason);
        const query = {
          since_seq,
          agent: this.#job.agent,
          limit: 1,
          timeout_seconds: LOCK_LEASE / 3 / SECOND,
        };
        since_seq = (await this.#bus.call("waitEvents", query, released)).seq;
      } catch (error) {
        // The run goes on through an outage: its lock is not freed merely by lapsing.
        if (!isOutage(error)) {
          return this.#stop.abort(beginningOf(`the bus refused its keeper: ${messageOf(error)}`, 1000));
        }
        await sleep(SECOND, released);
      }
    }
  }
}
