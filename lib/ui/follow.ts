import { hasCode } from "../base/errors.ts";
import { SECOND, sleep } from "../base/time.ts";
import { isOutage } from "../bus/client.ts";
import type { Session } from "../connect/session.ts";
import { kindAt } from "../project/folders.ts";
import type { Overview } from "../status/wording/display.ts";

// However busy the bus is, a viewer costs it only a few reads a second.
const LEAST_GAP = 200;

interface Following {
  activity: boolean;
  /** Presence and supervisors lapse without a journal row, so a quiet bus is read again this often. */
  refreshSeconds: number;
  signal: AbortSignal;
}

/** An overview now and after every change, or the error while the bus is out of reach. */
export async function* followOverview(
  session: Session,
  { activity, refreshSeconds, signal }: Following,
): AsyncGenerator<Overview | Error> {
  while (!signal.aborted) {
    // An editor may have removed it for a moment.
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
      // After an upgrade too the viewer stays up, to show the reason.
      if (!isOutage(error) && !hasCode(error, "newer_format")) throw error;
      yield error as Error;
      await sleep(SECOND, signal);
    }
  }
}
