import { SerialQueue } from "../../base/serial-queue.ts";
import { NEVER, SECOND, startTimer } from "../../base/time.ts";
import type { Store, Tx } from "../../store/store.ts";
import { nextDeadline } from "../due.ts";
import { type JournalEvent, lastEventSeq, readEvents } from "../journal.ts";

const DEFAULT_POLL = SECOND;
const TAIL_LIMIT = 500;

export interface Subscriber {
  concerns(event: JournalEvent): boolean;
  wake(): void;
  /** How often to look for events anyway, in case the store's notification is lost. */
  pollMs?: number;
}

/** Reads new events once for the whole process, and wakes only the waits that they concern. */
export class Watcher {
  readonly #store: Store;
  readonly #read: <T>(work: (tx: Tx) => Promise<T>) => Promise<T>;
  readonly #subscribers = new Set<Subscriber>();
  /** Arming, reading and disarming happen one at a time, in order. */
  readonly #steps = new SerialQueue();
  #armed: { pollMs: number; disarm(): void } | undefined;
  #seen: number | undefined;
  #generation: number | undefined;
  #readIsQueued = false;
  #timer: ReturnType<typeof setTimeout> | undefined;

  /** `read` must apply what is due, so that a deadline turns into events. */
  constructor(store: Store, read: <T>(work: (tx: Tx) => Promise<T>) => Promise<T>) {
    this.#store = store;
    this.#read = read;
  }

  /** Once this resolves, no later event is missed. Returns the function that unsubscribes. */
  async subscribe(subscriber: Subscriber): Promise<() => void> {
    const unsubscribe = () => {
      this.#subscribers.delete(subscriber);
      this.#steps.run(() => this.#disarmIfIdle());
    };
    this.#subscribers.add(subscriber);
    await this.#steps.run(() => this.#arm(subscriber.pollMs ?? DEFAULT_POLL)).catch((error) => {
      unsubscribe();
      throw error;
    });
    return unsubscribe;
  }

  /** Resolves when no read is under way. */
  async idle(): Promise<void> {
    await this.#steps.idle();
  }

  async #arm(pollMs: number): Promise<void> {
    if (!this.#armed || pollMs < this.#armed.pollMs) {
      const disarm = await this.#store.onChange(this.#ring, pollMs);
      this.#armed?.disarm();
      this.#armed = { pollMs, disarm };
    }
    if (this.#seen === undefined) await this.#readTail();
  }

  #disarmIfIdle(): void {
    if (this.#subscribers.size > 0) return;
    this.#armed?.disarm();
    clearTimeout(this.#timer);
    this.#armed = this.#seen = undefined;
  }

  #ring = (): void => {
    if (this.#readIsQueued) return;
    this.#readIsQueued = true;
    this.#steps.run(async () => {
      this.#readIsQueued = false;
      if (this.#armed) await this.#readTail();
    });
  };

  async #readTail(): Promise<void> {
    clearTimeout(this.#timer);
    try {
      const { events, seq, quietMs } = await this.#read((tx) => this.#tail(tx));
      this.#seen = seq;
      if (quietMs !== undefined) this.#timer = startTimer(this.#ring, quietMs);
      for (const subscriber of this.#subscribers) {
        if (events === "unknown" || events.some(subscriber.concerns)) subscriber.wake();
      }
    } catch {
      // Each wait then sees the error in its own read, and either retries or reports it.
      this.#timer = startTimer(this.#ring, SECOND);
      for (const subscriber of this.#subscribers) subscriber.wake();
    }
  }

  async #tail(tx: Tx) {
    const deadline = await nextDeadline(tx);
    const quietMs = deadline === NEVER ? undefined : deadline - tx.now;
    if (this.#generation !== this.#store.generation) this.#seen = undefined;
    this.#generation = this.#store.generation;
    if (this.#seen !== undefined) {
      const events = await readEvents(tx, `WHERE seq > ? ORDER BY seq LIMIT ${TAIL_LIMIT}`, this.#seen);
      if (events.length < TAIL_LIMIT) return { events, seq: events.at(-1)?.seq ?? this.#seen, quietMs };
    }
    return { events: "unknown" as const, seq: await lastEventSeq(tx), quietMs };
  }
}
