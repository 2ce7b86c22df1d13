import { dirname, resolve } from "node:path";
import { uniqueId } from "../../base/names.ts";
import { toMs } from "../../base/time.ts";
import { resolvePath } from "../../project/folders.ts";
import { entryFor } from "../../project/roster.ts";
import { secretsInRoster } from "../../project/secret-values.ts";
import { type Job, type LaunchSite, prepareJob } from "../../runner/keeper/job.ts";
import type { Offer } from "../decide.ts";
import type { PlanConfig, PlanFolder } from "../folder.ts";
import { isAgentStep } from "../task-state.ts";

/** All that a keeper needs for one step of a plan. It reaches the keeper as a line of JSON. */
export interface StepJob extends Pick<Job, "id" | "host" | "location" | "caller" | "log" | "secrets"> {
  name: string;
  folder: string;
  revision: string;
  offer: Offer;
  git: string;
  timeoutMs: number;
  /** Missing for a step that needs no agent. */
  launch?: Pick<Job, "command" | "idleTimeoutMs" | "limitExitCodes"> & {
    promptFile?: string;
    /** Where the agent's ordinary runs start, and so what its command's relative paths mean. */
    home: string;
  };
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
  const { command, prompt, idleTimeoutMs, limitExitCodes } = prepareJob(site, { agent: offer.agent, cwd }, {
    ...job,
    cwd,
  });
  const launch = entryFor(roster, offer.agent)!.launch!;
  const home = resolvePath(launch.cwd ?? ".", dirname(roster!.path), env);
  return {
    ...job,
    timeoutMs: toMs(Math.min(config.timeoutSeconds, launch.timeout ?? Infinity)),
    launch: { command, promptFile: prompt.file, idleTimeoutMs, limitExitCodes, home },
  };
}
