import { dirname, resolve } from "node:path";
import { uniqueId } from "../../base/names.ts";
import { toMs } from "../../base/time.ts";
import { resolvePath } from "../../project/folders.ts";
import { entryFor } from "../../project/roster.ts";
import { secretsInRoster } from "../../project/secret-values.ts";
import { type AgentLaunch, type KeeperJob, type LaunchSite, prepareJob } from "../../runner/keeper/job.ts";
import type { Offer } from "../decide.ts";
import type { PlanConfig, PlanFolder } from "../folder.ts";
import { isAgentStep } from "../task-state.ts";

/** What a keeper is told about one step of a plan. */
export interface StepJob extends KeeperJob {
  name: string;
  folder: string;
  revision: string;
  offer: Offer;
  git: string;
  /** Missing for a step that needs no agent. `home` is the folder that relative paths in the command start from. */
  launch?: Omit<AgentLaunch, "timeoutMs"> & { home: string };
}

export function prepareStepJob(
  site: LaunchSite,
  plan: { folder: PlanFolder; config: PlanConfig; revision: string; git: string },
  offer: Offer,
): StepJob {
  const { session: { roster, location, caller, surroundings: { env } }, host } = site;
  const { folder, config, revision, git } = plan;
  const id = uniqueId();
  const job = {
    id,
    host,
    location,
    caller: { ...caller, run: undefined },
    log: folder.log(id),
    secrets: secretsInRoster(roster!),
    name: config.name,
    folder: folder.path,
    revision,
    offer,
    git,
  };
  if (!isAgentStep(offer.kind)) return { ...job, timeoutMs: toMs(config.verifyTimeoutSeconds) };
  const cwd = resolve(folder.trees, offer.tree, config.prefix);
  const { agent } = offer;
  const { command, promptFile, idleTimeoutMs, limitExitCodes, price } = prepareJob(site, { agent, cwd }, {
    ...job,
    cwd,
  });
  const launch = entryFor(roster, agent)!.launch!;
  const home = resolvePath(launch.cwd ?? ".", dirname(roster!.path), env);
  return {
    ...job,
    agent,
    timeoutMs: toMs(Math.min(config.timeoutSeconds, launch.timeout ?? Infinity)),
    launch: { command, promptFile, idleTimeoutMs, limitExitCodes, price, home },
  };
}
