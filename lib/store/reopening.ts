import { SerialQueue } from "../base/serial-queue.ts";
import { FilesChanged, requireBusFile } from "./open-files.ts";
import type { Store } from "./store.ts";

interface Subscription {
  listener(): void;
  pollMs: number;
  stop?: () => void;
}

/** Follows a bus's name: when another file takes the place of the open one, it opens that and repeats the call. */
export class ReopeningStore implements Store {
  readonly label: string;
  generation = 0;
  readonly #open: () => Promise<Store>;
  readonly #subscriptions = new Set<Subscription>();
  readonly #reopenings = new SerialQueue();
  /** Undefined after a reopening has failed. The next call tries again. */
  #store: Store | undefined;

  constructor(store: Store, open: () => Promise<Store>) {
    this.label = store.label;
    this.#store = store;
    this.#open = open;
  }

  read: Store["read"] = (work) => this.#use((store) => store.read(work));

  write: Store["write"] = (work, options) => this.#use((store) => store.write(work, options));

  async onChange(listener: () => void, pollMs: number): Promise<() => void> {
    const subscription: Subscription = { listener, pollMs };
    this.#subscriptions.add(subscription);
    subscription.stop = await this.#store?.onChange(listener, pollMs);
    return () => {
      this.#subscriptions.delete(subscription);
      subscription.stop?.();
    };
  }

  close(): Promise<void> {
    return this.#reopenings.run(() => this.#store?.close());
  }

  async #use<T>(call: (store: Store) => Promise<T>): Promise<T> {
    const store = this.#store;
    try {
      if (store) return await call(store);
    } catch (error) {
      if (!(error instanceof FilesChanged)) throw error;
    }
    return call(await this.#reopenings.run(() => this.#successorOf(store)));
  }

  async #successorOf(old: Store | undefined): Promise<Store> {
    if (this.#store && this.#store !== old) return this.#store;
    this.#store = undefined;
    for (const { stop } of this.#subscriptions) stop?.();
    try {
      await old?.close();
      requireBusFile(this.label);
      const store = await this.#open();
      for (const subscription of this.#subscriptions) {
        const stop = subscription.stop = await store.onChange(subscription.listener, subscription.pollMs);
        if (!this.#subscriptions.has(subscription)) stop();
      }
      this.generation++;
      return this.#store = store;
    } finally {
      // Listeners are told after a failure too, so that their own reads see the error and try again.
      if (old || this.#store) { for (const { listener } of this.#subscriptions) listener(); }
    }
  }
}
