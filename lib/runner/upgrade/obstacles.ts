// What an upgrade waits for. An older keeper cannot use an upgraded bus, so its run would lose its result.
import { BusError } from "../../base/errors.ts";
import { sameHost } from "../../base/names.ts";
import { listSome } from "../../base/words.ts";
import { folderFor } from "../../project/folder-names.ts";
import type { Tx, Upgrade } from "../../store/store.ts";
import { fateOf } from "../process/process-table.ts";
import { buildAt, OWN_BUILD, shimCopyIn } from "./builds.ts";
import { runsOnShimCopy } from "./copy-users.ts";

/** Who upgrades. A supervisor takes over from older ones, and a hub goes on serving its older members. */
export type Upgrader = "command" | "supervisor" | "hub";

export interface UpgradeSite {
  upgrader: Upgrader;
  dataDir: string;
  /** How suggested commands begin. */
  program: string;
}

/** Nothing was changed, and an iab that knows no more than `format` can still do the job. */
export class UpgradeWaits extends BusError {
  readonly format: number;

  constructor(format: number, message: string) {
    super("upgrade_waits", message);
    this.format = format;
  }
}

/** Only columns that every format has, since the bus has not been migrated yet. */
interface OpenRun {
  id: string;
  agent: string;
  host: string;
  keeper_pid: number;
  keeper_birth: string;
  lock_until: number;
  timeout_at: number;
  log: string;
  /** The paired machine that the agent is bound to. */
  machine: string | null;
}

/** Throws `UpgradeWaits` if the upgrade would break something that is running. */
export async function requireNoObstacle(
  tx: Tx,
  { bus, from, to }: Upgrade,
  site: UpgradeSite,
): Promise<void> {
  const { upgrader, dataDir, program } = site;
  const waits = (what: string) =>
    new UpgradeWaits(from, `the upgrade of the bus ${bus} to format ${to} waits for ${what}`);
  const open = await tx.all<OpenRun>(
    `SELECT id, agent, host, keeper_pid, keeper_birth, lock_until, timeout_at, log, machine
     FROM runs LEFT JOIN agents ON agents.name = runs.agent WHERE ended_at IS NULL ORDER BY agent`,
  );
  const live = open.filter((run) =>
    !(upgrader === "hub" && isThroughHub(run, bus)) && mayBeAlive(run, tx.now)
  );
  if (live.length > 0) {
    const names = listSome(live.map(({ agent, id, host }) => `${agent}'s run ${id} on ${host}`));
    throw waits(
      `${names}, which an older iab started. Let it end, or end it with: ${program} stop ${live[0]!.agent}`,
    );
  }
  // An older copy works through a newer hub, so a hub does not need it replaced.
  if (upgrader !== "hub") requireShimCopyIsFree(dataDir, waits);
  const supervisors = upgrader === "command" ? await supervisorHosts(tx) : [];
  if (supervisors.length > 0) {
    throw waits(
      `the supervisor on ${
        listSome(supervisors)
      }, which is an older iab and could launch nothing afterwards. ` +
        `Stop it and run: ${program} supervise, or for a service: ${program} service install`,
    );
  }
}

/** Throws if the shim's copy has an older format, and cannot be replaced because runs still use it. */
export function requireShimCopyIsFree(dataDir: string, refusal: (runs: string) => Error): void {
  const copy = buildAt(shimCopyIn(dataDir));
  const runs = copy && copy.format < OWN_BUILD.format ? runsOnShimCopy(dataDir) : [];
  if (runs.length === 0) return;
  throw refusal(
    `${listSome(runs)}, which uses the older iab in ${shimCopyIn(dataDir)}. ` +
      "Let it end, or stop its agent from its project.",
  );
}

export async function supervisorHosts(tx: Tx): Promise<string[]> {
  const sql = "SELECT DISTINCT host FROM supervisors WHERE expires_at > ? ORDER BY host";
  return (await tx.all<{ host: string }>(sql, tx.now)).map(({ host }) => host);
}

/**
 * Whether a run reaches the bus through a hub. Its agent is then bound to a machine, and its log's folder is
 * named after the hub's address instead of the database's.
 */
function isThroughHub({ machine, log }: OpenRun, bus: string): boolean {
  return machine !== null && !log.includes(folderFor(bus));
}

/** A lapsed lock proves nothing, since its keeper may be suspended. These are the rules by which runs are recovered. */
function mayBeAlive(run: OpenRun, now: number): boolean {
  const fate = fateOf(run.keeper_pid, run.keeper_birth);
  if (fate === "alive") return true;
  const isHere = sameHost(run.host, process.getBuiltinModule("node:os").hostname());
  // On Linux, `gone` already means that it started on this machine, whatever name the run gives it.
  if (fate === "gone" && (isHere || process.platform === "linux")) return false;
  if (fate === "rebooted" && isHere) return run.lock_until > now;
  return Math.max(run.lock_until, run.timeout_at) > now;
}
