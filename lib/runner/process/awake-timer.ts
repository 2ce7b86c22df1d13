import { monotonicMs, SECOND, sleep } from "../../base/time.ts";

const TICK = SECOND / 2;

/** A timeout that stands still while the process is stopped or the machine sleeps. */
export class AwakeTimer {
  /** Never resolves if the timer is cancelled first. */
  readonly elapsed: Promise<void>;
  hasElapsed = false;
  #remaining: number;
  #countedAt = monotonicMs();

  constructor(ms: number, cancel: AbortSignal) {
    this.#remaining = ms;
    this.elapsed = new Promise((resolve) =>
      void this.#countDown(cancel).then(() => cancel.aborted || resolve())
    );
  }

  get remainingMs(): number {
    return Math.max(Math.round(this.#remaining), 0);
  }

  restart(ms: number): void {
    [this.#remaining, this.#countedAt] = [ms, monotonicMs()];
  }

  async #countDown(cancel: AbortSignal): Promise<void> {
    while (this.#remaining > 0 && !cancel.aborted) {
      await sleep(Math.min(this.#remaining, TICK), cancel);
      this.restart(this.#remaining - Math.min(monotonicMs() - this.#countedAt, 2 * TICK));
    }
    this.hasElapsed = !cancel.aborted;
  }
}
