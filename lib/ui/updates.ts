// Server-sent events that keep the page current.
import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { messageOf } from "../base/errors.ts";
import type { Session } from "../connect/session.ts";
import { describeBus } from "../project/bus-location.ts";
import type { Overview } from "../status/wording/display.ts";
import type { ReplyOf } from "../bus/operations.ts";
import { followOverview } from "./follow.ts";
import { HEADERS } from "./http.ts";

/** An update is sent this often even if nothing changed, so that the page can notice a dead connection. */
const REFRESH_SECONDS = 3;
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
  try {
    const following = { activity: true, refreshSeconds: REFRESH_SECONDS, signal };
    for await (const found of followOverview(session, following)) {
      await write(found instanceof Error ? problem(found) : await snapshot(found).catch(problem));
    }
  } catch (error) {
    await write(problem(error));
  }
  response.end();
}
