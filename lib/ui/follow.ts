// Watches the bus for changes, for the page and for the live status in a terminal.
import { hasCode } from "../base/errors.ts";
import { SECOND, sleep } from "../base/time.ts";
import { isOutage } from "../bus/client.ts";
import type { Session } from "../connect/session.ts";
import { kindAt } from "../project/folders.ts";
import type { Overview } from "../status/wording/display.ts";

/** The shortest time between two reads, in milliseconds, however busy the bus is. */
const LEAST_GAP = 200;

interface Following {
  activity: boolean;
  /** How often a quiet bus is read again. No event marks that an agent or a supervisor has gone silent. */
  refreshSeconds: number;
  signal: AbortSignal;
}

/** An overview now and after every change, or the error while the bus is out of reach. */
export async function* followOverview(
  session: Session,
  { activity, refreshSeconds, signal }: Following,
): AsyncGenerator<Overview | Error> {
  while (!signal.aborted) {
    // Reload an edited roster, unless it is missing, as it can be while an editor saves it.
    if (session.rosterIsEdited() && kindAt(session.project.rosterPath!)) await session.loadRoster();
    try {
      const overview = await session.bus.call("overview", { activity }, signal);
      yield overview;
      await sleep(LEAST_GAP, signal);
      if (signal.aborted) return;
      const change = { since_seq: overview.seq, limit: 1, timeout_seconds: refreshSeconds };
      await session.bus.call("waitEvents", change, signal);
    } catch (error) {
      if (signal.aborted) return;
      // Keep running and show the error if the bus is unreachable, or a newer iab has migrated it.
      if (!isOutage(error) && !hasCode(error, "newer_format")) throw error;
      yield error as Error;
      await sleep(SECOND, signal);
    }
  }
}
