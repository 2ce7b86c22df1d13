// The page's state, which the server sends as a stream of snapshots.
import { createContext } from "preact";
import { useContext, useLayoutEffect, useState } from "preact/hooks";
import { SECOND } from "../../base/time.ts";
import * as words from "../../status/wording/display.ts";
import type { Snapshot, Update } from "../updates.ts";
import type { Address } from "./address.ts";

/** The server sends something every 3 s. */
const STALE_AFTER = 7 * SECOND;
const RECONNECT_AFTER = 10 * SECOND;
const DISCONNECTED = "Disconnected: iab ui has stopped. Start it again, and open the address that it prints.";
const RESTARTED = "iab ui was started again, with a new key. Open the new address that it printed.";

interface Connection {
  snapshot?: Snapshot;
  /** When the snapshot arrived, by the wall clock, so that time spent suspended counts towards its age. */
  receivedAt: number;
  problem?: string;
  /** Goes up at each reconnection. Open requests are then sent again, since they may never be answered. */
  reconnections: number;
}

interface PageState extends Snapshot {
  /** The time by the bus's clock, which may differ from the browser's. */
  now: number;
  address: Address;
  reconnections: number;
}

export const PageContext = createContext<PageState | undefined>(undefined);

export function usePage(): PageState {
  return useContext(PageContext)!;
}

export function useConnection(): Connection {
  const [connection, setConnection] = useState<Connection>({ receivedAt: Date.now(), reconnections: 0 });
  useLayoutEffect(() => follow(setConnection), []);
  return connection;
}

/** The warning to show when updates have stopped: how old the data is, and why. */
export function staleWarning({ snapshot, receivedAt, problem }: Connection): string | undefined {
  const age = Date.now() - receivedAt;
  if (problem === undefined && age < STALE_AFTER) return undefined;
  const cause = problem ?? "iab ui, or the bus behind it, does not answer.";
  return snapshot ? `Not live: this is ${words.span(age)} old. ${cause}` : cause;
}

function follow(change: (update: (before: Connection) => Connection) => void): void {
  let stream: EventSource | undefined;
  let reconnections = 0;
  let timer: ReturnType<typeof setTimeout> | undefined;
  const report = (problem: string) => change((before) => ({ ...before, problem }));
  const reconnectIn = (ms: number) => {
    clearTimeout(timer);
    timer = setTimeout(connect, ms);
  };
  function connect(): void {
    clearTimeout(timer);
    stream?.close();
    if (stream) reconnections++;
    stream = new EventSource("updates");
    reconnectIn(RECONNECT_AFTER);
    stream.onmessage = ({ data }) => {
      const update: Update = JSON.parse(data);
      reconnectIn(RECONNECT_AFTER);
      // A hidden tab takes one update at each reconnection, to leave the browser's six connections to the others.
      if (document.hidden) stream!.close();
      if ("problem" in update) return report(update.problem);
      change(() => ({ snapshot: update, receivedAt: Date.now(), reconnections }));
    };
    stream.onerror = () => {
      // CLOSED means that the server refused the stream, as it does when the key is wrong.
      report(stream!.readyState === EventSource.CLOSED ? RESTARTED : DISCONNECTED);
      stream!.close();
      reconnectIn(SECOND);
    };
  }
  document.addEventListener("visibilitychange", connect);
  connect();
}
