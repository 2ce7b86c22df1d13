// Following the server's stream, and knowing when it has gone quiet.
import { useLayoutEffect, useState } from "preact/hooks";
import { SECOND } from "../../base/time.ts";
import * as words from "../../status/wording/display.ts";
import type { Snapshot, Update } from "../updates.ts";

/** The server sends something every 3 s. */
const STALE_AFTER = 7 * SECOND;
const RECONNECT_AFTER = 10 * SECOND;
const DISCONNECTED = "Disconnected. Is iab ui still running?";
const RESTARTED = "iab ui was started again, with a new key. Open the new address that it printed.";

interface Connection {
  snapshot?: Snapshot;
  /** By this machine's clock, which also runs while it sleeps. */
  receivedAt: number;
  problem?: string;
  /** Counts the times that the stream was opened. Requests from before may hang for ever. */
  epoch: number;
}

export function useConnection(): Connection {
  const [connection, setConnection] = useState<Connection>({ receivedAt: Date.now(), epoch: 0 });
  useLayoutEffect(() => follow(setConnection), []);
  return connection;
}

/** Why what the page shows may not be true any more, and how old it is. */
export function staleness({ snapshot, receivedAt, problem }: Connection): string | undefined {
  const age = Date.now() - receivedAt;
  if (problem === undefined && age < STALE_AFTER) return undefined;
  const cause = problem ?? "iab ui, or the bus behind it, does not answer.";
  return snapshot ? `Not live: this is ${words.span(age)} old. ${cause}` : cause;
}

function follow(change: (update: (before: Connection) => Connection) => void): void {
  let stream: EventSource | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;
  const report = (problem: string) => change((before) => ({ ...before, problem }));
  const reconnectIn = (ms: number) => {
    clearTimeout(timer);
    timer = setTimeout(connect, ms);
  };
  function connect(): void {
    clearTimeout(timer);
    stream?.close();
    // A hidden tab stays disconnected, to spare the bus its reads and the browser one of its six connections.
    if (document.hidden && stream) return;
    let isNew = stream !== undefined;
    stream = new EventSource("updates");
    reconnectIn(RECONNECT_AFTER);
    stream.onmessage = ({ data }) => {
      const update: Update = JSON.parse(data);
      reconnectIn(RECONNECT_AFTER);
      if ("problem" in update) return report(update.problem);
      const step = Number(isNew);
      isNew = false;
      change(({ epoch }) => ({ snapshot: update, receivedAt: Date.now(), epoch: epoch + step }));
    };
    stream.onerror = () => {
      // The browser gives a stream up only when the server has refused it.
      report(stream!.readyState === EventSource.CLOSED ? RESTARTED : DISCONNECTED);
      stream!.close();
      reconnectIn(SECOND);
    };
  }
  document.addEventListener("visibilitychange", connect);
  connect();
}
