import { messageOf } from "../../base/errors.ts";
import { SECOND, sleep } from "../../base/time.ts";
import { beginningOf } from "../../base/words.ts";
import type { InputOf } from "../../bus/operations.ts";
import { LOCK_LEASE, type RunReport } from "../../bus/runs/rows.ts";
import { type Bus, isOutage, journalEnd } from "../../bus/client.ts";
import type { AwakeTimer } from "../process/awake-timer.ts";
import type { Tree } from "../process/process-tree.ts";
import type { KeeperJob } from "./job.ts";

/** The least time between extra renewals, in ms, however often the agent reports a new cost. */
const RENEWAL_GAP = 25;

export type Progress = Omit<InputOf<"renewRun">, "id" | "remaining_ms" | "agent_pid" | "agent_birth">;
type LockedJob = Pick<KeeperJob, "id" | "agent" | "timeoutMs">;

/** A run's lock on the bus. It is renewed until `release`, and each renewal learns whether the run should stop. */
export class RunLock {
  /** Aborts, with the cause in words as its reason, when the bus or a signal asks the run to end. */
  readonly stopping: AbortSignal;
  /** The agent's cost and activity, which each renewal reports. */
  progress: () => Progress = () => ({});
  readonly #bus: Bus;
  readonly #job: LockedJob;
  readonly #stop = new AbortController();
  readonly #released = new AbortController();
  readonly #held: Promise<void>;
  #running: { tree: Tree; timer: AwakeTimer } | undefined;
  #extraRenewals = Promise.resolve();
  #renewalWaits = false;

  constructor(bus: Bus, job: LockedJob, signal: AbortSignal) {
    this.#bus = bus;
    this.#job = job;
    this.stopping = this.#stop.signal;
    const stopAtSignal = () => this.#stop.abort("its keeper was told to end");
    if (signal.aborted) stopAtSignal();
    signal.addEventListener("abort", stopAtSignal, { signal: this.#released.signal });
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

  /** Stops renewing. The run's processes must be gone by now, since another machine may then free the lock. */
  async release(): Promise<void> {
    this.#released.abort();
    await Promise.all([this.#held, this.#extraRenewals]);
  }

  async #renew(): Promise<RunReport> {
    const { tree, timer } = this.#running ?? {};
    const remaining_ms = timer?.remainingMs ?? this.#job.timeoutMs;
    const renewal = { id: this.#job.id, remaining_ms, agent_pid: tree?.pid, agent_birth: tree?.birth };
    return await this.#bus.call("renewRun", { ...renewal, ...this.progress() }, this.#released.signal);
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
        // An outage does not stop the run: the bus does not free a lock only because a renewal is late.
        if (!isOutage(error)) {
          return this.#stop.abort(beginningOf(`the bus refused its keeper: ${messageOf(error)}`, 1000));
        }
        await sleep(SECOND, released);
      }
    }
  }
}
