// Starting a keeper, and talking to it. keeper/keeper.ts is the other end.
import { spawn } from "node:child_process";
import { parse } from "node:path";
import { createInterface } from "node:readline";
import { BusError, messageOf, ProblemError } from "../../base/errors.ts";
import { kindAt } from "../../project/folders.ts";
import type { KeeperJob, LaunchSite } from "../keeper/job.ts";
import { type KeeperNews, toLine } from "../keeper/keeper.ts";
import { describeExit } from "../process/process-tree.ts";
import type { LaunchSession } from "../session.ts";
import { installShim, ownCommand, refreshShim, type Shim } from "../shim.ts";

/** A keeper died, or never started, before the bus had answered it. */
export class KeeperDied extends BusError {}

/** A keeper process, which takes one job at a time. */
export class Keeper {
  /** Resolves when the process is gone, to the cause in words. */
  readonly exited: Promise<string>;
  readonly child: ReturnType<typeof spawnKeeper>;
  readonly #lines: AsyncIterator<string>;

  constructor(site: LaunchSite) {
    this.child = spawnKeeper(site, ["keeper"]);
    this.child.stdin.on("error", () => {});
    const output = createInterface(this.child.stdout);
    this.#lines = output[Symbol.asyncIterator]();
    this.exited = new Promise<string>((resolve) => {
      this.child.on("error", (error) => resolve(messageOf(error)));
      this.child.on("close", (code, signal) => resolve(describeExit({ code, signal })));
    }).finally(() => output.close());
  }

  /** Hands over a job, and returns the bus's answer to the keeper. */
  async begin(job: KeeperJob) {
    this.child.stdin.write(toLine(job));
    const news = await this.#hear();
    if (news?.kind === "begun") return news;
    this.dismiss();
    if (news?.kind === "error") throw new BusError("conflict", news.message);
    const cause = `the keeper for ${job.agent ?? "a step"} ended before the run began (${await this.exited})`;
    throw new KeeperDied("conflict", `${cause}. Check: ${job.caller.program} doctor`);
  }

  /** Waits for the end of a run that has begun. Returns undefined if the keeper did not get to close it. */
  async ended() {
    const news = await this.#hear();
    if (news?.kind === "ended") return news;
    this.dismiss();
  }

  /** The keeper exits when it has finished its job. */
  dismiss(): void {
    this.child.stdin.end();
  }

  async #hear(): Promise<KeeperNews | undefined> {
    for (let line; !(line = await this.#lines.next()).done;) {
      if (line.value.startsWith("{")) return JSON.parse(line.value);
    }
  }
}

/** Starts the installed copy of iab with these arguments, detached so that it outlives this process. */
export function spawnKeeper({ session, shim }: LaunchSite, words: string[], env = session.surroundings.env) {
  restoreShim(shim, session);
  refreshShim(session.project.dataDir);
  const [runtime, ...args] = shim.argv;
  return spawn(runtime!, [...args, ...words], {
    // If this process is part of a run, the new one must not be ended with that run.
    env: { ...env, IAB_RUN: "" },
    // Windows cannot remove a folder that some process is in.
    cwd: parse(shim.dir).root,
    stdio: ["pipe", "pipe", "ignore"],
    detached: true,
    windowsHide: true,
  });
}

/** Installs iab's launcher again if it was deleted. That fails if this process was started from the deleted file. */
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
