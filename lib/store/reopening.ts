import { SerialQueue } from "../base/serial-queue.ts";
import { FilesChanged, requireBusFile } from "./open-files.ts";
import type { Store } from "./store.ts";

interface Listening {
  listener(): void;
  pollMs: number;
  disarm?: () => void;
}

/** Follows a bus's name: when another file takes the place of the open one, it opens that and repeats the call. */
export class ReopeningStore implements Store {
  readonly label: string;
  generation = 0;
  readonly #open: () => Promise<Store>;
  readonly #listenings = new Set<Listening>();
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
    const listening: Listening = { listener, pollMs };
    this.#listenings.add(listening);
    listening.disarm = await this.#store?.onChange(listener, pollMs);
    return () => {
      this.#listenings.delete(listening);
      listening.disarm?.();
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
    for (const { disarm } of this.#listenings) disarm?.();
    try {
      await old?.close();
      requireBusFile(this.label);
      const store = await this.#open();
      for (const listening of this.#listenings) {
        const disarm = listening.disarm = await store.onChange(listening.listener, listening.pollMs);
        if (!this.#listenings.has(listening)) disarm();
      }
      this.generation++;
      return this.#store = store;
    } finally {
      // After a failure too: a listener's own read then meets it, and goes on trying.
      if (old || this.#store) { for (const { listener } of this.#listenings) listener(); }
    }
  }
}
