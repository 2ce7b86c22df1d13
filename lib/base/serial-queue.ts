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
