import { Dispatcher } from "../bus/dispatcher.ts";
import { wording } from "../reply/replies.ts";
import type { Store } from "../store/store.ts";
import type { Connection } from "./bus.ts";

/** A connection to a database that this process has opened itself. Closing it closes the store. */
export function connectToStore(store: Store): Connection {
  const dispatcher = new Dispatcher(store, wording);
  return { call: dispatcher.call.bind(dispatcher) as Connection["call"], close: () => dispatcher.close() };
}
