// Alerts beside other work. The code that sends them is loaded only once the roster has an `alert`.
import { SECOND, sleep } from "../../base/time.ts";
import type { LaunchSession } from "../../runner/session.ts";
import type { AlertOptions } from "./send-alerts.ts";

const ROSTER_CHECK = 3 * SECOND;

/** Sends alerts while `work` runs. Those that its end causes are sent before this returns. */
export async function withAlerts(session: LaunchSession, options: AlertOptions, work: () => Promise<void>) {
  const done = new AbortController();
  const sending = (async () => {
    while (!session.roster?.alert && !done.signal.aborted) await sleep(ROSTER_CHECK, done.signal);
    if (session.roster?.alert) {
      await (await import("./send-alerts.ts")).sendAlerts(session, options, done.signal);
    }
  })();
  try {
    await work();
  } finally {
    done.abort();
    await sending;
  }
}
