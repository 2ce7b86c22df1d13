import { Dispatcher } from "../bus/dispatcher.ts";
import type { Store } from "../store/store.ts";
import type { Connection } from "./bus.ts";

/** A connection to a database that this process has opened itself. Closing it closes the store. */
export function connectToStore(store: Store): Connection {
  return new Dispatcher(store);
}
