import { Dispatcher } from "../bus/dispatcher.ts";
import { planQueueOwner } from "../plans/queue-owner.ts";
import { wording } from "../status/wording/replies.ts";
import type { Store } from "../store/store.ts";
import type { Connection } from "../bus/client.ts";
import { definitionOf } from "./calls.ts";

/** A connection to a database that this process has opened itself. Closing it closes the store. */
export function connectToStore(store: Store): Connection {
  const dispatcher = new Dispatcher(store, { definitionOf, wording, queueOwner: planQueueOwner });
  return { call: dispatcher.call.bind(dispatcher) as Connection["call"], close: () => dispatcher.close() };
}
