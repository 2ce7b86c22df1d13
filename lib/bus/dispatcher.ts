import * as v from "valibot";
import { BusError } from "../base/errors.ts";
import { sleep } from "../base/time.ts";
import type { Store, Tx } from "../store/store.ts";
import { UnknownAgent } from "./agents/addresses.ts";
import { applyFallbacks } from "./budgets/fallback.ts";
import type { Caller } from "./caller.ts";
import { applyDue } from "./due.ts";
import { watchAccess, withAccess } from "./machines/access.ts";
import { atMostOnce } from "./machines/requests.ts";
import { type Guarded, type Mode, type Operation, WRITE_NEEDED } from "./operation.ts";
import { type CallName, definitionOf, type InputOf, type OutputOf } from "./operations.ts";
import { UnknownTask } from "./tasks/rows.ts";
import { validate } from "./validate.ts";
import type { Wait } from "./waits/waits.ts";
import { Watcher } from "./waits/watcher.ts";

/** Validates a call, checks access and runs it in a transaction. One serves all the callers of a process. */
export class Dispatcher {
  readonly #store: Store;
  readonly #watcher: Watcher;
  readonly #afterReplies = new Set<Promise<unknown>>();

  constructor(store: Store) {
    this.#store = store;
    this.#watcher = new Watcher(store, (work) => this.#transact("read", work));
  }

  async call<Name extends CallName>(
    caller: Caller,
    name: Name,
    input: InputOf<Name>,
    signal?: AbortSignal,
  ): Promise<OutputOf<Name>> {
    const definition = definitionOf(name);
    if ("mode" in definition) return await this.#run(caller, definition, input) as OutputOf<Name>;
    // A wait is made of many calls, which one request key cannot stand for.
    const waiter = { ...caller, request: undefined };
    return await this.#wait(waiter, definition, validate(definition.input, input), signal) as OutputOf<Name>;
  }

  /** Waits must have ended, or been aborted and awaited, before this. */
  async close(): Promise<void> {
    await Promise.all(this.#afterReplies);
    await this.#watcher.idle();
    await this.#store.close();
  }

  #wait(caller: Caller, wait: Wait, input: unknown, signal?: AbortSignal): Promise<unknown> {
    const run = (signal?: AbortSignal) =>
      wait.run({
        call: (operation, input) => this.#run(caller, operation, input),
        afterReply: (work) => this.#afterReply(work),
        watcher: this.#watcher,
        signal,
      }, input);
    if (caller.machine === undefined) return run(signal);
    const check = () => this.#transact("read", (tx) => withAccess(tx, caller, wait, input, async () => {}));
    return watchAccess({ machine: caller.machine, watcher: this.#watcher, check, signal }, run);
  }

  async #run<Schema extends v.GenericSchema, Result>(
    caller: Caller,
    operation: Operation<Schema, Result>,
    given: unknown,
  ): Promise<Result> {
    const input = validate(operation.input, given);
    const { mode } = operation;
    const work = (tx: Tx) => {
      const run = (allowed: Caller) => operation.run(tx, allowed, input);
      return atMostOnce(tx, caller, mode, () => withAccess(tx, caller, operation as Guarded, input, run));
    };
    try {
      return await this.#transact(mode, work);
    } catch (error) {
      if (!(error instanceof UnknownAgent || error instanceof UnknownTask)) throw error;
      // The likeliest cause after a typo is that the caller is on another bus than it thinks.
      throw new BusError(error.code, `${error.message} (asked the bus ${this.#store.label})`);
    }
  }

  async #transact<T>(mode: Mode, work: (tx: Tx) => Promise<T>): Promise<T> {
    const whole = async (tx: Tx) => {
      await applyDue(tx);
      const result = await work(tx);
      if (tx.writable) await applyFallbacks(tx);
      if (mode === "dry-run") throw new DryRunResult(result);
      return result;
    };
    try {
      if (mode === "read") return await this.#store.read(whole);
      return await this.#store.write(whole, { durable: mode !== "renew" });
    } catch (error) {
      if (error === WRITE_NEEDED) return this.#store.write(whole);
      if (error instanceof DryRunResult) return error.result as T;
      throw error;
    }
  }

  #afterReply(work: () => Promise<unknown>): void {
    // A failure is harmless: deferred work only removes rows that would expire anyway.
    const done = sleep(0).then(work).catch(() => {}).finally(() => this.#afterReplies.delete(done));
    this.#afterReplies.add(done);
  }
}

/** Carries a result out of a transaction that has to roll back. */
class DryRunResult extends Error {
  readonly result: unknown;

  constructor(result: unknown) {
    super("a dry run is rolled back");
    this.result = result;
  }
}
