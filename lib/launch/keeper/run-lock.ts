import { messageOf } from "../../base/errors.ts";
import { SECOND, sleep } from "../../base/time.ts";
import { LOCK_LEASE, type RunReport } from "../../bus/runs/rows.ts";
import { type Bus, isOutage, journalEnd } from "../../connect/bus.ts";
import { AwakeTimer } from "../process/awake-timer.ts";
import type { Tree } from "../process/process-tree.ts";
import type { Job } from "./job.ts";

/** Holds a run's wake lock from its construction until `release`, and hears when the run is to end early. */
export class RunLock {
  /** Aborts, with the cause in words as its reason, when the bus or a signal asks the run to end. */
  readonly stopping: AbortSignal;
  readonly #bus: Bus;
  readonly #job: Job;
  readonly #stop = new AbortController();
  readonly #released = new AbortController();
  readonly #held: Promise<void>;
  #running: { tree: Tree; timer: AwakeTimer } | undefined;

  constructor(bus: Bus, job: Job, signal: AbortSignal) {
    this.#bus = bus;
    this.#job = job;
    this.stopping = this.#stop.signal;
    const stopAtSignal = () => this.#stop.abort("its keeper was told to end");
    if (signal.aborted) stopAtSignal();
    signal.addEventListener("abort", stopAtSignal);
    this.#held = this.#hold();
  }

  /** Puts the process on record, so that it can be ended if this keeper dies. An outage only delays that. */
  async record(tree: Tree, timer: AwakeTimer): Promise<void> {
    this.#running = { tree, timer };
    await this.#renew().catch(() => {});
  }

  /** Only when every process of the run is gone: another host may free a lock that is no longer renewed. */
  async release(): Promise<void> {
    this.#released.abort();
    await this.#held;
  }

  #renew(): Promise<RunReport> {
    const { tree, timer } = this.#running ?? {};
    const remaining_ms = timer?.remainingMs ?? this.#job.timeoutMs;
    const renewal = { id: this.#job.id, remaining_ms, agent_pid: tree?.pid, agent_birth: tree?.birth };
    return this.#bus.call("renewRun", renewal, this.#released.signal);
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
          return this.#stop.abort(`the bus refused its keeper: ${messageOf(error)}`.slice(0, 1000));
        }
        await sleep(SECOND, released);
      }
    }
  }
}
