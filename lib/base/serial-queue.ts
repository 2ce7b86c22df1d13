import { monotonicMs, sleep } from "./time.ts";

/** Runs asynchronous steps one at a time, in the order in which they were added. */
export class SerialQueue {
  #last: Promise<unknown> = Promise.resolve();

  /** A step that fails rejects its own promise, and the next step still runs. */
  run<T>(step: () => T | Promise<T>): Promise<T> {
    const result = this.#last.then(step);
    this.#last = result.catch(() => {});
    return result;
  }

  /** Resolves when every step added so far has ended. */
  async idle(): Promise<void> {
    await this.#last;
  }
}

/** How many milliseconds of work earn a pause. */
const BURST = 10;
/** The length of a pause, as a share of the work before it. Other requests need several turns of the event loop. */
const PAUSE_SHARE = 0.5;

/** Runs steps one at a time and pauses after each burst, so that all of them together leave time for other work. */
export class PacedQueue {
  readonly #steps = new SerialQueue();
  #busyMs = 0;

  run<T>(step: () => Promise<T>): Promise<T> {
    return this.#steps.run(async () => {
      if (this.#busyMs >= BURST) {
        await sleep(Math.min(this.#busyMs, 10 * BURST) * PAUSE_SHARE);
        this.#busyMs = 0;
      }
      const started = monotonicMs();
      try {
        return await step();
      } finally {
        this.#busyMs += monotonicMs() - started;
      }
    });
  }
}
