import * as v from "valibot";
import { BusError } from "../base/errors.ts";
import { PacedQueue } from "../base/serial-queue.ts";
import { sleep } from "../base/time.ts";
import type { Store, Tx } from "../store/store.ts";
import { UnknownAgent } from "./agents/addresses.ts";
import { applyFallbacks } from "./budgets/fallback.ts";
import type { Caller } from "./caller.ts";
import { applyDue } from "./due.ts";
import { watchAccess, withAccess } from "./machines/access.ts";
import { atMostOnce } from "./machines/requests.ts";
import {
  type Guarded,
  type Mode,
  type Operation,
  type Scan,
  type ScanTurns,
  WRITE_NEEDED,
} from "./operation.ts";
import type { CallName } from "./operations.ts";
import type { QueueOwner } from "./queue-owner.ts";
import { UnknownTask } from "./tasks/rows.ts";
import { Refusal } from "./tasks/why.ts";
import { validate } from "./validate.ts";
import type { Wait } from "./waits/waits.ts";
import { Watcher } from "./waits/watcher.ts";

/** Adds sentences and shell commands to the bus's data. `program` is how those commands begin. */
export interface Wording {
  reply(name: CallName, output: unknown, program: string): unknown;
  refusal(reason: Refusal["reason"], program: string): string;
}

/** What the layers above the bus give it. */
export interface Extensions {
  definitionOf(name: string): Operation | Scan | Wait;
  wording: Wording;
  queueOwner(caller: Caller): QueueOwner;
}

/** Validates a call, checks access and runs it in a transaction. One serves all the callers of a process. */
export class Dispatcher {
  readonly #store: Store;
  readonly #extensions: Extensions;
  readonly #scans = new PacedQueue();
  readonly #afterReplies = new Set<Promise<unknown>>();
  #watcher: Watcher | undefined;

  constructor(store: Store, extensions: Extensions) {
    this.#store = store;
    this.#extensions = extensions;
  }

  async call(given: Caller, name: CallName, input: unknown, signal?: AbortSignal): Promise<unknown> {
    const definition = this.#extensions.definitionOf(name);
    const caller: Caller = { ...given, rosterOwner: `${given.machine ?? ""}:${given.projectDir ?? ""}` };
    caller.queueOwner = this.#extensions.queueOwner(caller);
    const word = (output: unknown) => this.#extensions.wording.reply(name, output, caller.program);
    if ("mode" in definition && definition.mode !== "scan") {
      return await this.#run(caller, definition, input, word);
    }
    // A wait or a scan is made of many calls, which one request key cannot stand for.
    const [unkeyed, valid] = [{ ...caller, request: undefined }, validate(definition.input, input)];
    if ("mode" in definition) return word(await this.#scan(unkeyed, definition, valid, signal));
    return word(await this.#wait(unkeyed, definition, valid, signal));
  }

  /** Waits must have ended, or been aborted and awaited, before this. */
  async close(): Promise<void> {
    await Promise.all(this.#afterReplies);
    await this.#watcher?.idle();
    await this.#store.close();
  }

  #wait(caller: Caller, wait: Wait, input: unknown, signal?: AbortSignal): Promise<unknown> {
    const watcher = this.#watcher ??= new Watcher(this.#store, (work) => this.#transact("read", work));
    const run = (signal?: AbortSignal) =>
      wait.run({
        call: (operation, input) => this.#run(caller, operation, input, (output) => output),
        afterReply: (work) => this.#afterReply(work),
        watcher,
        signal,
      }, input);
    if (caller.machine === undefined) return run(signal);
    const check = () => this.#transact("read", (tx) => withAccess(tx, caller, wait, input, async () => {}));
    return watchAccess({ machine: caller.machine, watcher, check, signal }, run);
  }

  #scan(caller: Caller, scan: Scan, input: unknown, signal?: AbortSignal): Promise<unknown> {
    const compute = <T>(work: () => T) =>
      this.#scans.run(async (): Promise<Awaited<T>> => {
        if (signal?.aborted) throw new BusError("unavailable", "the search was interrupted.");
        return await work();
      });
    const read: ScanTurns["read"] = (run) =>
      compute(() => this.#run(caller, { ...scan, mode: "read", run }, input, (output) => output));
    return scan.run({ read, compute }, input);
  }

  async #run<Schema extends v.GenericSchema, Output, Result>(
    caller: Caller,
    operation: Operation<Schema, Output>,
    given: unknown,
    word: (output: Output) => Result,
  ): Promise<Result> {
    const input = validate(operation.input, given);
    const { mode } = operation;
    // Sentences are added inside the transaction, so that the reply stored for a retry has them too.
    const run = async (tx: Tx, allowed: Caller) => word(await operation.run(tx, allowed, input));
    const work = (tx: Tx) =>
      atMostOnce(
        tx,
        caller,
        mode,
        () => withAccess(tx, caller, operation as Guarded, input, (allowed) => run(tx, allowed)),
      );
    try {
      return await this.#transact(mode, work);
    } catch (error) {
      if (error instanceof Refusal) {
        throw new BusError("conflict", this.#extensions.wording.refusal(error.reason, caller.program));
      }
      if (!(error instanceof UnknownAgent || error instanceof UnknownTask)) throw error;
      // The likeliest cause after a typo is that the caller is on another bus than it thinks.
      error.message += ` (asked the bus ${this.#store.label})`;
      throw error;
    }
  }

  async #transact<T>(mode: Mode, work: (tx: Tx) => Promise<T>): Promise<T> {
    const whole = async (tx: Tx) => {
      await applyDue(tx);
      const result = await work(tx);
      if (tx.writable) await applyFallbacks(tx);
      return result;
    };
    try {
      if (mode === "read") return await this.#store.read(whole);
      return await this.#store.write(whole, { durable: mode !== "renew", dryRun: mode === "dry-run" });
    } catch (error) {
      if (error === WRITE_NEEDED) return this.#store.write(whole);
      throw error;
    }
  }

  #afterReply(work: () => Promise<unknown>): void {
    // A failure is harmless: deferred work only removes rows that would expire anyway.
    const done = sleep(0).then(work).catch(() => {}).finally(() => this.#afterReplies.delete(done));
    this.#afterReplies.add(done);
  }
}
