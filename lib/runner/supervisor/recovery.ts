// Cleans up after keepers that have died.
import { sameHost } from "../../base/names.ts";
import { SECOND } from "../../base/time.ts";
import type { RunReport } from "../../bus/runs/rows.ts";
import type { Bus } from "../../bus/client.ts";
import type { ReplyOf } from "../../bus/operations.ts";
import { entryFor, priceIn, type Roster } from "../../project/roster.ts";
import { runMarker } from "../keeper/job.ts";
import { closeRun, usageInLog } from "../keeper/run-files.ts";
import { type Fate, fateOf } from "../process/process-table.ts";
import { endTree } from "../process/process-tree.ts";

/** How often to check that this machine's keepers are alive. Except on Linux, each check starts a process. */
export const KEEPER_CHECK = process.platform === "linux" ? SECOND / 2 : 3 * SECOND;
const ORPHAN_GRACE = SECOND / 2;

type OpenRun = ReplyOf<"openRuns">[number];

export interface Recovery {
  closed: RunReport[];
  /** When to look again; Infinity if no run is open. */
  recheckMs: number;
}

/** For each open run whose keeper is gone: ends its remaining processes, and then closes it as `lost`. */
export async function recoverRuns(
  { bus, roster }: { bus: Bus; roster?: Roster },
  host: string,
): Promise<Recovery> {
  const recovery: Recovery = { closed: [], recheckMs: Infinity };
  await Promise.all((await bus.call("openRuns", {})).map(async (run) => {
    const fate = sameHost(run.host, host) ? fateOf(run.keeper_pid, run.keeper_birth) : "unseen";
    const report = await recoverRun(bus, run, fate, roster);
    // The keeper may have closed it and left since the list was read.
    if (report?.outcome === "lost") recovery.closed.push(report);
    const nextLook = fate === "unseen" ? Math.max(run.overdue_in_ms, SECOND) : KEEPER_CHECK;
    if (!report?.ended_at) recovery.recheckMs = Math.min(recovery.recheckMs, nextLook);
  }));
  return recovery;
}

async function recoverRun(
  bus: Bus,
  run: OpenRun,
  fate: Fate,
  roster?: Roster,
): Promise<RunReport | undefined> {
  const { id } = run;
  if (fate === "unseen") return run.overdue_in_ms <= 0 ? await bus.call("abandonRun", { id }) : undefined;
  // A keeper from another boot that still renews its lock is on another machine with the same name.
  if (fate === "alive" || (fate === "rebooted" && !run.lock_lapsed)) return undefined;
  if (fate === "gone") {
    await endTree({
      marker: runMarker(id),
      pid: run.agent_pid ?? undefined,
      birth: run.agent_birth ?? undefined,
    }, ORPHAN_GRACE);
  }
  const detail = fate === "gone" ? "its keeper died" : "its machine restarted";
  const price = priceIn(entryFor(roster, run.agent)?.launch);
  const { tokens, ...cost } = await usageInLog(run.log, id, { env: process.env, price });
  return closeRun(bus, run, {
    outcome: "lost",
    detail,
    ...cost,
    // A long run's log is cut short, so the keeper may have reported more tokens than it shows.
    tokens: tokens && Math.max(tokens, run.tokens ?? 0),
    shutdown: fate === "rebooted" || undefined,
  });
}
