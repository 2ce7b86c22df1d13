// What a command does while an upgrade has to wait: it lets the older iab do the job, or it waits too.
import { spawn } from "node:child_process";
import { BusError, hasCode } from "../base/errors.ts";
import { SECOND, sleep } from "../base/time.ts";
import { journalEnd } from "../bus/client.ts";
import { busExists, openStore } from "../connect/open.ts";
import type { Session } from "../connect/session.ts";
import { commandFor } from "../runner/shim.ts";
import { copyForFormat, OWN_BUILD } from "../runner/upgrade/builds.ts";
import { requireNoObstacle, UpgradeWaits } from "../runner/upgrade/obstacles.ts";
import { locateBus } from "../project/bus-location.ts";
import { dataFolder, firstSet } from "../project/folders.ts";
import { findProject } from "../project/project.ts";
import { HANDED_OVER } from "../runtime/capability.ts";
import { relay } from "../runtime/relay.ts";
import type { UpgradeGuard } from "../store/store.ts";
import type { Invocation } from "./invocation.ts";
import { warn } from "./output.ts";

/** A client does not wait long for its MCP server to start. */
const LONGEST_PROBE = 3 * SECOND;

/** Has the older iab run the command line. Throws the refusal again if the data folder has none that fits. */
export async function serveByOlderCopy(
  invocation: Invocation,
  argv: string[],
  refusal: unknown,
): Promise<void> {
  const { env } = invocation.surroundings;
  const script = refusal instanceof UpgradeWaits && copyForFormat(dataFolder(env), refusal.format);
  if (!script) throw refusal;
  // The warning says how to stop the run that is in the way, and an agent might follow it and stop its own.
  if (!firstSet(env, "IAB_RUN")) warn(`the older iab answers, since ${refusal.message}`);
  await runCopy(invocation, script, argv);
}

/**
 * A supervisor starts its keepers from the shim's copy, which may have been replaced since it started. Its jobs
 * and its bus are then those of an older iab, so that one keeps the run. False if this build is to keep it.
 */
export async function keepByOlderCopy(invocation: Invocation, starterFormat: number): Promise<boolean> {
  const script = copyForFormat(dataFolder(invocation.surroundings.env), starterFormat);
  if (script) await runCopy(invocation, script, ["keeper"]);
  return script !== undefined;
}

/** For a command that opens its bus late: throws now, while its input is unread, if the older iab has to serve it. */
export async function probeUpgrade({ surroundings, program }: Invocation): Promise<void> {
  const dataDir = dataFolder(surroundings.env);
  const olderFormats = Array.from({ length: OWN_BUILD.format - 1 }, (_, index) => index + 1);
  const olderBus: UpgradeGuard = {
    async allow(tx, upgrade) {
      await requireNoObstacle(tx, upgrade, { upgrader: "command", dataDir, program });
      throw new BusError("conflict", "a probe upgrades nothing");
    },
  };
  try {
    if (!olderFormats.some((format) => copyForFormat(dataDir, format))) return;
    const location = locateBus(surroundings, findProject(surroundings));
    if (location.kind === "hub" || !busExists(location)) return;
    const probe = openStore(location, surroundings.env, olderBus).then((store) => store.close());
    await Promise.race([probe, sleep(LONGEST_PROBE)]);
  } catch (error) {
    // The command meets any other fault itself.
    if (error instanceof UpgradeWaits && copyForFormat(dataDir, error.format)) throw error;
  }
}

/** Repeats `attempt` for as long as an upgrade waits, and says why. Undefined if `stop` aborts first. */
export async function whenUpgraded<T>(attempt: () => Promise<T>, stop: AbortSignal): Promise<T | undefined> {
  for (let said = ""; !stop.aborted; await sleep(SECOND, stop)) {
    try {
      return await attempt();
    } catch (error) {
      if (!hasCode(error, "upgrade_waits")) throw error;
      if (error.message !== said) warn(`this starts by itself later, since ${error.message}`);
      said = error.message;
    }
  }
  return undefined;
}

/** Opens the bus, which upgrades it. An outage is not waited out here, but left to the caller's own first call. */
export async function upgradeBus({ bus, location }: Session): Promise<void> {
  if (location.kind === "hub") return;
  await journalEnd(bus, AbortSignal.abort()).catch((error) => {
    if (!hasCode(error, "unavailable")) throw error;
  });
}

async function runCopy(invocation: Invocation, script: string, argv: string[]): Promise<void> {
  const { surroundings: { env }, program, inputRead } = invocation;
  const [runtime, ...args] = commandFor(script);
  const child = spawn(runtime!, [...args, ...argv], {
    // It then suggests commands as the user types them, and ends if this process is killed.
    env: { ...env, [HANDED_OVER]: `${process.pid} ${program}` },
    stdio: [inputRead === undefined ? "inherit" : "pipe", "inherit", "inherit"],
    windowsHide: true,
  });
  // The older iab drops one leading byte-order mark. Adding one protects a text that itself begins with one.
  child.stdin?.on("error", () => {}).end(`\ufeff${inputRead}`);
  invocation.exitCode = await relay(child);
}
