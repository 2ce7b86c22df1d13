// Server-sent events that keep the page current.
import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { messageOf } from "../base/errors.ts";
import { aborted, SECOND } from "../base/time.ts";
import type { Session } from "../connect/session.ts";
import { describeBus } from "../project/bus-location.ts";
import type { Overview } from "../status/wording/display.ts";
import type { ReplyOf } from "../bus/operations.ts";
import { followOverview } from "./follow.ts";
import { HEADERS } from "./http.ts";

/** An update is sent this often even if nothing changed, so that the page can notice a dead connection. */
const REFRESH_SECONDS = 3;
/** A call is retried for longer than the page waits, so the page is told after this long that the bus is silent. */
const LONGEST_SILENCE = 7 * SECOND;
const PLANS_LISTED = 30;

export interface Snapshot {
  overview: Overview;
  /** Oldest first. */
  plans: ReplyOf<"plans">;
  failedAlerts: ReplyOf<"failedAlerts">;
  bus: string;
  program: string;
  mayAct: boolean;
}

/** What the page is sent, at once and after every change. */
export type Update = Snapshot | { problem: string };

export async function streamUpdates(
  session: Session,
  mayAct: boolean,
  response: ServerResponse,
  signal: AbortSignal,
): Promise<void> {
  const about = { bus: describeBus(session.location), program: session.surroundings.program, mayAct };
  const problem = (error: unknown) => ({ problem: messageOf(error) });
  const snapshot = async (overview: Overview): Promise<Snapshot> => {
    const [plans, failedAlerts] = await Promise.all([
      session.bus.call("plans", { limit: PLANS_LISTED }),
      session.bus.call("failedAlerts", {}),
    ]);
    return { overview, plans, failedAlerts, ...about };
  };
  const write = async (update: Update) => {
    // Wait for a slow browser, so that snapshots do not pile up in memory.
    if (response.write(`data: ${JSON.stringify(update)}\n\n`)) return;
    await once(response, "drain", { signal }).catch(() => {});
  };
  response.writeHead(200, { ...HEADERS, "Content-Type": "text/event-stream" });
  const silence = { problem: `The bus does not answer: ${about.bus}` };
  let latest: Update = silence;
  const reminder = setInterval(() => write("problem" in latest ? latest : silence), LONGEST_SILENCE);
  try {
    const following = { activity: true, refreshSeconds: REFRESH_SECONDS, signal };
    for await (const found of followOverview(session, following)) {
      await write(latest = found instanceof Error ? problem(found) : await snapshot(found).catch(problem));
      reminder.refresh();
    }
  } catch (error) {
    await write({ problem: `${messageOf(error)} Then start iab ui again.` });
  }
  clearInterval(reminder);
  // The page would take the end of the stream for the end of iab ui. It reconnects by itself after a silence.
  await aborted(signal);
  response.end();
}
