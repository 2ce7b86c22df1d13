import * as v from "valibot";
import { BusError } from "../base/errors.ts";
import { sleep } from "../base/time.ts";
import type { Store, Tx } from "../store/store.ts";
import { watchAccess, withAccess } from "./access.ts";
import { UnknownAgent } from "./agents.ts";
import type { Caller } from "./caller.ts";
import { applyDue } from "./due.ts";
import { handOver } from "./handover.ts";
import { type Mode, type Operation, WRITE_NEEDED } from "./operation.ts";
import { type CallName, type InputOf, operations, type OutputOf, waits } from "./operations.ts";
import { atMostOnce } from "./requests.ts";
import { UnknownTask } from "./task-rows.ts";
import type { Wait } from "./waits.ts";
import { Watcher } from "./watcher.ts";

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
    if (Object.hasOwn(operations, name)) {
      const operation = operations[name as keyof typeof operations] as unknown as Operation;
      return await this.#run(caller, operation, input) as OutputOf<Name>;
    }
    if (!Object.hasOwn(waits, name)) {
      throw new BusError("usage", `the bus has no operation ${name}. Upgrade iab.`);
    }
    const wait = waits[name as keyof typeof waits] as Wait;
    // A wait is made of many calls, which one request key cannot stand for.
    const waiter = { ...caller, request: undefined };
    return await this.#wait(waiter, wait, validate(wait.input, input), signal) as OutputOf<Name>;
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
    try {
      return await this.#transact(
        operation.mode,
        (tx) =>
          atMostOnce(
            tx,
            caller,
            operation.mode,
            () => withAccess(tx, caller, operation, input, (allowed) => operation.run(tx, allowed, input)),
          ),
      );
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
      if (tx.writable) await handOver(tx);
      if (mode === "rehearse") throw new Rehearsed(result);
      return result;
    };
    try {
      if (mode === "read") return await this.#store.read(whole);
      return await this.#store.write(whole, { durable: mode !== "renew" });
    } catch (error) {
      if (error === WRITE_NEEDED) return this.#store.write(whole);
      if (error instanceof Rehearsed) return error.result as T;
      throw error;
    }
  }

  #afterReply(work: () => Promise<unknown>): void {
    // What is deferred only tidies up what would lapse by itself.
    const done = sleep(0).then(work).catch(() => {}).finally(() => this.#afterReplies.delete(done));
    this.#afterReplies.add(done);
  }
}

/** Carries a result out of a transaction that has to roll back. */
class Rehearsed extends Error {
  readonly result: unknown;

  constructor(result: unknown) {
    super("rehearsed");
    this.result = result;
  }
}

export function validate<Schema extends v.GenericSchema>(
  schema: Schema,
  input: unknown,
): v.InferOutput<Schema> {
  const parsed = v.safeParse(schema, input, { abortEarly: true });
  if (parsed.success) return parsed.output;
  const [issue] = parsed.issues;
  const field = v.getDotPath(issue) ?? "the input";
  const isBadOption = typeof issue.input === "number" || issue.type === "picklist";
  const problem = issue.input === undefined ? "is missing" : issue.message;
  throw new BusError(isBadOption ? "usage" : "invalid", `${field} ${problem}.`);
}
