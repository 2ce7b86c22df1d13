// A client drops the reply to a call that it has cancelled, also when the reply was already on its way. What the
// call took from the bus is then put back, or nobody would ever see it.
import { monotonicMs, SECOND } from "../base/time.ts";

/** Some clients cancel a call long after they have used its reply, so a cancellation counts only this long. */
const CROSSING_TIME = 5 * SECOND;

export type Undo = () => Promise<unknown>;

export class Cancellations {
  readonly #answered = new Map<unknown, { undo: Undo; at: number }>();
  readonly #onFailure: (error: unknown) => void;
  #undoing: Promise<unknown> = Promise.resolve();

  constructor(onFailure: (error: unknown) => void) {
    this.#onFailure = onFailure;
  }

  /** Records how to undo a call. `signal` says whether the client has cancelled it already. */
  remember(requestId: unknown, undo: Undo, signal: AbortSignal): void {
    this.#forgetOld();
    this.#answered.set(requestId, { undo, at: monotonicMs() });
    if (signal.aborted) this.cancel(requestId);
  }

  cancel(requestId: unknown): void {
    this.#forgetOld();
    const call = this.#answered.get(requestId);
    this.#answered.delete(requestId);
    if (call) this.#undoing = this.#undoing.then(call.undo).catch(this.#onFailure);
  }

  /** Resolves when everything that was cancelled so far has been put back. */
  async settled(): Promise<void> {
    await this.#undoing;
  }

  #forgetOld(): void {
    for (const [id, { at }] of this.#answered) {
      if (monotonicMs() - at > CROSSING_TIME) this.#answered.delete(id);
    }
  }
}
