import { messageOf } from "../../base/errors.ts";
import { SECOND, sleep } from "../../base/time.ts";
import { isOutage, journalEnd, persistently } from "../../bus/client.ts";
import type { LaunchSession } from "../../runner/session.ts";
import { runAlertCommand } from "./alert-command.ts";

/** Some concerns arise by time alone, with no event. */
const QUIET_CHECK = 10 * SECOND;
/** However busy the bus is, it is looked at only this often. */
const LEAST_GAP = SECOND;
/** A process that has finished its work stays for a retry that is due within this time. */
const LAST_RETRY = 3 * SECOND;
/** How often to look whether the roster has gained an `alert`. */
const ROSTER_CHECK = 3 * SECOND;

interface AlertOptions {
  /** The process is to leave at once, so whatever is unsent is left to the next one. */
  terminate: AbortSignal;
  warn(message: string): void;
}

/** Sends each alert that is due until `done`, and then those that are left. It never throws. */
async function sendAlerts(
  session: LaunchSession,
  options: AlertOptions,
  done: AbortSignal,
): Promise<void> {
  const { terminate, warn } = options;
  let lastFault: string | undefined;
  const fault = (error: unknown) => {
    // An outage is reported by the supervisor or the plan's server in this process.
    if (!isOutage(error) && lastFault !== messageOf(error)) warn(`alerts are not sent: ${messageOf(error)}`);
    lastFault = messageOf(error);
  };
  while (!done.aborted) {
    try {
      const { seq, retry_ms } = await sendDue(session, options);
      await sleep(LEAST_GAP, done);
      const timeout_seconds = Math.max(Math.min(retry_ms ?? Infinity, QUIET_CHECK) - LEAST_GAP, 0) / SECOND;
      await session.bus.call("waitEvents", { since_seq: seq, limit: 1, timeout_seconds }, done);
    } catch (error) {
      fault(error);
      await sleep(QUIET_CHECK, done);
    }
  }
  while (!terminate.aborted) {
    const retry_ms = (await sendDue(session, options).catch(fault))?.retry_ms ?? Infinity;
    if (retry_ms > LAST_RETRY) return;
    await sleep(retry_ms, terminate);
  }
}

async function sendDue(session: LaunchSession, { terminate, warn }: AlertOptions) {
  const { bus, surroundings: { program } } = session;
  for (;;) {
    const { roster } = session;
    if (!roster?.alert || terminate.aborted) return { seq: await journalEnd(bus, terminate), retry_ms: null };
    const { alert, ...quiet } = await bus.call("takeAlert", {}, terminate);
    if (!alert) return quiet;
    const error = await runAlertCommand(roster, session.surroundings.env, alert.content);
    // Without this record, it would be sent again.
    await persistently(() => bus.call("endAlert", { id: alert.id, error }), { signal: terminate });
    if (error) {
      warn(`an alert was not sent, and will be tried again: ${error}. Check: ${program} doctor --alert`);
    }
  }
}

/** Sends alerts while `work` runs. Those that its end causes are sent before this returns. */
export async function withAlerts(session: LaunchSession, options: AlertOptions, work: () => Promise<void>) {
  const done = new AbortController();
  const sending = (async () => {
    while (!session.roster?.alert && !done.signal.aborted) await sleep(ROSTER_CHECK, done.signal);
    if (session.roster?.alert) await sendAlerts(session, options, done.signal);
  })();
  try {
    await work();
  } finally {
    done.abort();
    await sending;
  }
}
