// What happens around the upgrade of a bus. An older iab cannot use an upgraded bus, so a run that it started would
// lose its result. The bus is not migrated yet when it is read here, so only columns of format 1 or 2 are used.
import { hostname } from "node:os";
import { BusError, messageOf } from "../../base/errors.ts";
import { BUS_NAME, sameHost } from "../../base/names.ts";
import { listSome } from "../../base/words.ts";
import { dataFolder, type Environment, firstSet } from "../../project/folders.ts";
import { calledAs } from "../../runtime/called-as.ts";
import type { Tx, Upgrade } from "../../store/store.ts";
import { fateOf } from "../process/process-table.ts";
import { refreshShim, requireShimIsFree, shimIn } from "../shim.ts";
import { shimCopyIsOlder } from "./builds.ts";

/** A process of an older iab that is using the bus. */
interface Holder {
  name: string;
  /** How to end it, as a sentence. */
  wayOut: string;
}

interface OpenRun {
  id: string;
  agent: string;
  host: string;
  keeper_pid: number;
  keeper_birth: string;
  lock_until: number;
  timeout_at: number;
}

/** Throws `upgrade_waits` while an older iab has a run, a supervisor or a plan going. */
export async function requireNoOlderProcess(tx: Tx, { bus, from }: Upgrade, env: Environment): Promise<void> {
  const dataDir = dataFolder(env);
  const olderIab = shimCopyIsOlder(dataDir) ? shimIn(dataDir).typed : "iab";
  const holders = [
    ...await supervisors(tx),
    ...from >= 2 ? await planServers(tx) : [],
    ...await liveRuns(tx, olderIab),
  ];
  if (holders.length === 0) return requireShimIsFree(dataDir);
  // An agent that was told how to stop the run might stop its own.
  const waysOut = firstSet(env, "IAB_RUN")
    ? [`Inside this run, use the older iab: ${olderIab}`]
    : new Set(holders.map(({ wayOut }) => wayOut));
  throw new BusError(
    "upgrade_waits",
    `an older iab is still using the bus ${bus}, so it cannot be upgraded yet: ` +
      `${listSome(holders.map(({ name }) => name))}. Nothing was changed. ${[...waysOut].join(" ")}`,
  );
}

/** Tells the user, whichever command opened the bus, and replaces the shim's copy, which clients and hooks start. */
export function finishUpgrade({ bus, from, to }: Upgrade, backup: string | undefined, env: Environment) {
  console.warn(
    `warning: upgraded the bus ${bus} from format ${from} to ${to}. ` +
      (backup ? `It was backed up to ${backup} first. ` : "") +
      "Restart any older iab that has it open, such as a client's MCP server.",
  );
  try {
    refreshShim(dataFolder(env));
  } catch (error) {
    console.warn(`warning: the launcher was not upgraded (${messageOf(error)}). Run: ${calledAs()} install`);
  }
}

async function supervisors(tx: Tx): Promise<Holder[]> {
  const sql = "SELECT DISTINCT host FROM supervisors WHERE expires_at > ? ORDER BY host";
  return (await tx.all<{ host: string }>(sql, tx.now)).map(({ host }) => ({
    name: `the supervisor on ${host}`,
    wayOut: `End the supervisor (a service: ${calledAs()} service uninstall); a killed one counts for 30 s.`,
  }));
}

async function planServers(tx: Tx): Promise<Holder[]> {
  const servers = await tx.all<
    { plan: string; host: string; pid: number; birth: string; expires_at: number }
  >(
    "SELECT plan, host, pid, birth, expires_at FROM plan_servers JOIN plans ON name = plan ORDER BY plan",
  );
  return servers.filter(({ host, pid, birth, expires_at }) =>
    mayBeAlive(host, pid, birth, expires_at > tx.now)
  )
    .map(({ plan, host, pid }) => ({
      name: `the plan ${plan} (process ${pid} on ${host})`,
      wayOut: "Let the plan finish, or end its process and run the plan again with this iab.",
    }));
}

async function liveRuns(tx: Tx, olderIab: string): Promise<Holder[]> {
  const open = await tx.all<OpenRun>(
    `SELECT id, agent, host, keeper_pid, keeper_birth, lock_until, timeout_at FROM runs
     WHERE ended_at IS NULL ORDER BY agent`,
  );
  const live = open.filter((run) => {
    const isRebooted = sameHost(run.host, hostname()) &&
      fateOf(run.keeper_pid, run.keeper_birth) === "rebooted";
    // A lapsed lock alone proves nothing, since the keeper may be suspended.
    const heldUntil = isRebooted ? run.lock_until : Math.max(run.lock_until, run.timeout_at);
    return mayBeAlive(run.host, run.keeper_pid, run.keeper_birth, heldUntil > tx.now);
  });
  const agent = live.find((run) => run.agent !== BUS_NAME)?.agent;
  return live.map((run) => ({
    name: `${run.agent}'s run ${run.id} on ${run.host}`,
    wayOut: `Let the run end${agent ? `, or stop it with the older iab: ${olderIab} stop ${agent}` : "."}`,
  }));
}

/** A process that this machine cannot see counts as alive while its lease lasts. */
function mayBeAlive(host: string, pid: number, birth: string, hasLease: boolean): boolean {
  const fate = fateOf(pid, birth);
  // On Linux, `gone` already means that it started on this machine, whatever name it gave the machine.
  if (fate === "gone" && (process.platform === "linux" || sameHost(host, hostname()))) return false;
  return fate === "alive" || hasLease;
}
