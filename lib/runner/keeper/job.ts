import { delimiter, dirname, resolve } from "node:path";
import { ProblemError } from "../../base/errors.ts";
import { uniqueId, workspaceOf } from "../../base/names.ts";
import { toMs } from "../../base/time.ts";
import type { Caller } from "../../bus/caller.ts";
import type { LaunchSession } from "../session.ts";
import { busEnvironment, busFolder, type BusLocation } from "../../project/bus-location.ts";
import { type Environment, kindAt, resolvePath } from "../../project/folders.ts";
import { pathVariable } from "../../project/programs.ts";
import { entryFor, ownEntry, timeoutSeconds } from "../../project/roster.ts";
import { type Secret, secretsInRoster } from "../../project/secret-values.ts";
import type { WordedDecision } from "../../bus/wording/replies.ts";
import type { Command } from "../process/process-tree.ts";
import type { Shim } from "../shim.ts";
import { gitFolders } from "./git-folders.ts";
import { inherit } from "./inherited.ts";
import { fill, promptTemplate } from "./prompt.ts";
import { logPath, promptPath } from "./run-files.ts";

/** All that a keeper needs for one run. It reaches the keeper as JSON on standard input. */
export interface Job {
  id: string;
  agent: string;
  host: string;
  manual: boolean;
  location: BusLocation;
  caller: Caller;
  command: Command;
  /** Set in worker mode: the `iab worker` command that `command` goes behind. */
  worker?: string[];
  /** The prompt's template, and the values for it that are known before the run begins. */
  prompt: { template: string; values: Record<string, string>; file?: string };
  /** Where the built-in prompt has the agent write what it sends. */
  scratchFile: string;
  timeoutMs: number;
  idleTimeoutMs?: number;
  limitExitCodes?: number[];
  costPerRunUsd?: number;
  log: string;
  /** The roster's. A keeper finds those of its environment itself. */
  secrets: Secret[];
}

export interface LaunchSite {
  session: LaunchSession;
  shim: Shim;
  host: string;
  manual: boolean;
}

/**
 * Throws, before anything is started or counted, if the folder or the prompt is missing. A step of a plan brings
 * its own folder and prompt.
 */
export function prepareJob(
  site: LaunchSite,
  decision: Pick<WordedDecision, "agent" | "cwd">,
  step?: { id: string; cwd: string; log: string },
): Job {
  const { session: { roster, location, project, caller, surroundings: { env } }, shim, host, manual } = site;
  const { agent } = decision;
  const launch = entryFor(roster, agent)!.launch!;
  const rosterDir = dirname(roster!.path);
  const inRoster = launch.cwd === undefined ? undefined : resolvePath(launch.cwd, rosterDir, env);
  const cwd = step?.cwd ?? (ownEntry(roster, agent)?.launch ? inRoster : undefined) ?? decision.cwd ??
    inRoster ??
    rosterDir;
  if (!step && kindAt(cwd) !== "folder") {
    throw new ProblemError("roster", {
      agent,
      cause: `${agent} cannot be launched: its folder ${cwd} does not exist`,
      fix: `Create it, correct launch.cwd in ${
        roster!.path
      }, or run: ${caller.program} register ${agent} --cwd DIR`,
    });
  }
  const id = step?.id ?? uniqueId();
  const log = step?.log ?? logPath(project.dataDir, location, agent, id);
  const uses = (placeholder: string) => launch.command.some((word) => word.includes(placeholder));
  const shared = { agent, cwd, iab: shim.typed };
  // In a step iab commits and reports. The agent's own folder then stands in, which allows nothing more.
  const bus_dir = !step && uses("{bus_dir}") ? busFolder(location, project.dataDir) : cwd;
  const git = (!step && uses("{git_") && gitFolders(cwd)) || { git_dir: cwd, git_common_dir: cwd };
  const words = { ...shared, ...git, prompt_file: promptPath(log), bus_dir };
  // Alone, {iab} is a program to start; inside a word it is shell text, as in a permission rule.
  const [program, ...args] = launch.command.map((word) => word === "{iab}" ? shim.path : fill(word, words));
  const isWorker = launch.mode === "worker";
  const scratch_file = `.iab-${id}/text.txt`;
  return {
    id,
    agent,
    host,
    manual,
    location,
    log,
    secrets: secretsInRoster(roster!),
    caller: { ...caller, run: undefined },
    command: {
      argv: [/^~[\\/]/.test(program!) ? resolvePath(program!, cwd, env) : program!, ...args],
      cwd,
      env: runEnvironment(site, { ...inherit(env, launch.env), PWD: cwd }, agent, id),
    },
    worker: isWorker ? [...shim.argv, "worker", "--agent", agent, "--until-empty"] : undefined,
    prompt: {
      template: isWorker || step ? "" : promptTemplate(launch.prompt, roster!.path, env),
      values: { ...shared, lease: String(launch.lease_seconds), scratch_file },
      file: uses("{prompt_file}") ? promptPath(log) : undefined,
    },
    scratchFile: resolve(cwd, scratch_file),
    timeoutMs: toMs(timeoutSeconds(launch)),
    idleTimeoutMs: launch.idle_timeout && toMs(launch.idle_timeout),
    limitExitCodes: launch.limit_exit_codes,
    costPerRunUsd: launch.cost_per_run_usd,
  };
}

export function runMarker(id: string): string {
  return `IAB_RUN=${id}`;
}

function runEnvironment(
  { session, shim }: LaunchSite,
  base: Environment,
  agent: string,
  id: string,
): Environment {
  const path = pathVariable(base);
  const workspace = workspaceOf(agent);
  return {
    ...base,
    ...busEnvironment(session.location),
    // Bare names that the agent addresses mean its own workspace, not the supervisor's.
    ...(workspace && { IAB_WORKSPACE: workspace }),
    IAB_AGENT_NAME: agent,
    IAB_RUN: id,
    IAB_ROSTER: session.roster!.path,
    IAB_HOME: session.project.dataDir,
    [path]: [shim.dir, base[path]].filter(Boolean).join(delimiter),
  };
}
