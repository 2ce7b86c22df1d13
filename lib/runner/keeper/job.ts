// A job is what a keeper is told about a run. It is prepared from the roster, and sent as a line of JSON.
import { delimiter, dirname, resolve } from "node:path";
import { ProblemError } from "../../base/errors.ts";
import { uniqueId, workspaceOf } from "../../base/names.ts";
import { toMs } from "../../base/time.ts";
import type { Caller } from "../../bus/caller.ts";
import { gitFolders } from "../../project/repository.ts";
import type { LaunchSession } from "../session.ts";
import { busEnvironment, busFolder, type BusLocation } from "../../project/bus-location.ts";
import { CLIENTS } from "../../clients/list.ts";
import { type Environment, kindAt, resolvePath } from "../../project/folders.ts";
import { withoutGitLocation } from "../../project/git-variables.ts";
import { pathVariable } from "../../project/programs.ts";
import { entryFor, ownEntry, priceIn, timeoutSeconds } from "../../project/roster.ts";
import type { Price } from "../../project/roster-schema.ts";
import { type Secret, secretsInRoster } from "../../project/secret-values.ts";
import type { WordedDecision } from "../../bus/wording/replies.ts";
import type { Command } from "../process/process-tree.ts";
import type { Shim } from "../shim.ts";
import { fill, promptTemplate } from "./prompt.ts";
import { logPath, promptPath } from "./run-files.ts";

/** What every job has, whether it is for an agent's queue or for a step of a plan. */
export interface KeeperJob {
  id: string;
  /** Missing for a step that iab takes itself. */
  agent?: string;
  host: string;
  location: BusLocation;
  caller: Caller;
  timeoutMs: number;
  log: string;
  /** The roster's secrets. The keeper adds those in its environment. */
  secrets: Secret[];
}

/** How to start an agent, from its `launch` block in the roster. */
export interface AgentLaunch {
  command: Command;
  /** Set if the command reads its prompt from this file, and not from standard input. */
  promptFile?: string;
  timeoutMs: number;
  idleTimeoutMs?: number;
  limitExitCodes?: number[];
  /** Replaces the list price of its tokens. Null if `cost_per_run_usd` does. */
  price?: Price | null;
}

/** The job for a run on an agent's queue. */
export interface Job extends KeeperJob, AgentLaunch {
  agent: string;
  manual: boolean;
  /** Set in worker mode: the `iab worker` command that starts `command` for each task. */
  worker?: string[];
  /** The prompt's template, and the values for it that are known before the run begins. */
  prompt: { template: string; values: Record<string, string> };
  /** Where the built-in prompt tells the agent to write its result. */
  scratchFile: string;
  costPerRunUsd?: number;
}

/** The bus, roster and machine that runs are launched from. `manual` is true for `iab wake`. */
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
  // These placeholders give an agent write access. In a step it needs none, so they name its own folder.
  const bus_dir = !step && uses("{bus_dir}") ? busFolder(location, project.dataDir) : cwd;
  const git = (!step && uses("{git_") && gitFolders(cwd)) || { git_dir: cwd, git_common_dir: cwd };
  const words = { ...shared, ...git, prompt_file: promptPath(log), bus_dir };
  // As a whole argument, {iab} is the path to start. Inside one, as in a permission rule, it is quoted for a shell.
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
    },
    promptFile: uses("{prompt_file}") ? promptPath(log) : undefined,
    scratchFile: resolve(cwd, scratch_file),
    timeoutMs: toMs(timeoutSeconds(launch)),
    idleTimeoutMs: launch.idle_timeout && toMs(launch.idle_timeout),
    limitExitCodes: launch.limit_exit_codes,
    price: priceIn(launch),
    costPerRunUsd: launch.cost_per_run_usd,
  };
}

/** The variable by which the processes of a run are recognised. */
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
    // When the agent names another without `@workspace`, it means its own workspace, not the supervisor's.
    ...(workspace && { IAB_WORKSPACE: workspace }),
    IAB_AGENT_NAME: agent,
    IAB_RUN: id,
    IAB_ROSTER: session.roster!.path,
    IAB_HOME: session.project.dataDir,
    [path]: [shim.dir, base[path]].filter(Boolean).join(delimiter),
  };
}

/**
 * The environment without what belongs to the git hook or AI client that started iab. `changes` is the launch
 * block's `env`, where null removes a variable.
 */
function inherit(env: Environment, changes: Record<string, string | null> = {}): Environment {
  const spelt = (name: string) => process.platform === "win32" ? name.toUpperCase() : name;
  const changed = Object.keys(changes).map(spelt);
  const kept = Object.entries(withoutGitLocation(env)).filter(([name]) =>
    !changed.includes(spelt(name)) && !CLIENTS.some(({ sessionVariables }) => sessionVariables?.test(name))
  );
  const set = Object.entries(changes).filter((change): change is [string, string] => change[1] !== null);
  return Object.fromEntries([...kept, ...set]);
}
