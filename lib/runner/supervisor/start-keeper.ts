import { spawn } from "node:child_process";
import { parse } from "node:path";
import { BusError, messageOf, ProblemError } from "../../base/errors.ts";
import { aborted } from "../../base/time.ts";
import type { RunReport } from "../../bus/runs/rows.ts";
import type { LaunchSession } from "../session.ts";
import { kindAt } from "../../project/folders.ts";
import type { WordedDecision } from "../../bus/wording/replies.ts";
import { isDeno } from "../../runtime/capability.ts";
import type { Job, LaunchSite } from "../keeper/job.ts";
import type { KeeperNews } from "../keeper/keeper.ts";
import { withSmallHeap } from "../keeper/small-heap.ts";
import { installShim, ownCommand, refreshShim, type Shim } from "../shim.ts";
import { recoverRuns } from "./recovery.ts";

export interface KeeperHandle {
  /** The bus's answer to the keeper, which may differ from the one that led to starting it. */
  decision: Promise<WordedDecision>;
  /** How the run ended, or undefined if there was none. It settles after `decision`. */
  ended(): Promise<RunReport | undefined>;
}

/** Starts a keeper in a session of its own. `interrupt` stops its run; this process's death does not. */
export function startKeeper(
  { session, shim, host }: LaunchSite,
  job: Job,
  interrupt: AbortSignal,
): KeeperHandle {
  const child = spawnKeeper({ session, shim }, ["keeper"]);
  child.stdin.on("error", () => {}).end(JSON.stringify(job));

  const decided = Promise.withResolvers<WordedDecision>();
  const gone = new AbortController();
  let report: RunReport | undefined;
  let unread = "";
  child.stdout.setEncoding("utf8").on("data", (text: string) => {
    const lines = (unread + text).split("\n");
    unread = lines.pop()!;
    for (
      const news of lines.filter((line) => line.startsWith("{")).map((line): KeeperNews => JSON.parse(line))
    ) {
      if ("decision" in news) decided.resolve(news.decision);
      else if ("ended" in news) report = news.ended;
      else decided.reject(new BusError("conflict", news.error));
    }
  });
  const fail = (cause: string) => {
    decided.reject(
      new BusError("conflict", `the keeper for ${job.agent} ${cause}. Check: ${job.caller.program} doctor`),
    );
    gone.abort();
  };
  child.on("error", (error) => fail(`did not start (${messageOf(error)})`));
  child.on("close", (code, signal) => fail(`ended before the run began (${signal ?? `exit ${code}`})`));

  const stopAtInterrupt = async () => {
    await Promise.race([aborted(gone.signal), aborted(interrupt, gone.signal)]);
    if (gone.signal.aborted) return;
    // The bus is asked first, since on Windows a signal would kill the keeper outright. It fails before the
    // run has begun and in an outage.
    await session.bus.call("stopRun", { id: job.id, reason: "Ctrl-C stopped it" }, interrupt)
      .catch(() => child.kill("SIGTERM"));
    await aborted(gone.signal);
  };
  const left = stopAtInterrupt();

  return {
    decision: decided.promise,
    async ended() {
      if ((await decided.promise).verdict !== "LAUNCH") return undefined;
      await left;
      if (report) return report;
      await recoverRuns(session.bus, host);
      return session.bus.call("readRun", { id: job.id });
    },
  };
}

/** Starts the stable copy of iab with these words, so that it outlives this process. */
export function spawnKeeper(
  { session, shim }: Pick<LaunchSite, "session" | "shim">,
  words: string[],
  env = session.surroundings.env,
) {
  restoreShim(shim, session);
  refreshShim(session.project.dataDir);
  const { argv } = shim;
  // The flags are spelt for this process's runtime, and Deno may have taken a lost Node's place, or the reverse.
  const [runtime, ...args] = isDeno(argv[0]!) === !!process.versions.deno ? withSmallHeap(argv) : argv;
  return spawn(runtime!, [...args, ...words], {
    // Started from inside a run, it must not be taken for a part of that run.
    env: { ...env, IAB_RUN: "" },
    // Windows cannot remove a folder that some process is in.
    cwd: parse(shim.dir).root,
    stdio: ["pipe", "pipe", "ignore"],
    detached: true,
    windowsHide: true,
  });
}

/** A supervisor that runs from the removed copy has nothing to restore it from. */
function restoreShim(shim: Shim, { project, surroundings }: LaunchSession): void {
  const script = shim.argv.at(-1)!;
  if (kindAt(shim.path) && kindAt(script)) return;
  if (!kindAt(script) && !kindAt(ownCommand().at(-1)!)) {
    throw new ProblemError("roster", {
      cause: `the launcher ${script} was removed`,
      fix: `Put it back with: ${surroundings.program} install`,
    });
  }
  installShim(project.dataDir);
}
