// A plan's way to its forge, and what this machine remembers of it.
import { join } from "node:path";
import { BusError } from "../../base/errors.ts";
import { toolFor } from "../../git/forge.ts";
import { Remote } from "../../git/remote.ts";
import { writePrivateFile } from "../../project/folders.ts";
import { secretsInRoster } from "../../project/secret-values.ts";
import type { LaunchSession } from "../../runner/session.ts";
import { type PlanFolder, readIfThere } from "../folder.ts";
import { reportOf, requireSiteOf } from "../report.ts";
import { secretsOfPlan } from "../serve/plan-secrets.ts";
import { github } from "./github.ts";
import { gitlab } from "./gitlab.ts";
import { apiOf } from "./requests.ts";

export type LocalPlan = Awaited<ReturnType<typeof localPlan>>;
export type Forge = Awaited<ReturnType<typeof forgeOf>>;

export async function localPlan(session: LaunchSession, name: string) {
  const report = await reportOf(session, name);
  const site = await requireSiteOf(session, report);
  const secrets = await secretsOfPlan(site, session.roster && secretsInRoster(session.roster));
  return { ...site, report, secrets, program: session.surroundings.program };
}

/** `request` is the open one, or else the newest. */
export async function forgeOf({ report, repository, config }: LocalPlan, given?: string) {
  const shell = { cwd: config.top, env: repository.env };
  const { source, target, base } = await Remote.choose(
    repository,
    shell,
    report.branch,
    given ?? report.base_branch,
  );
  const [from, to] = [await source.address(), await target.address()];
  if (from.host !== to.host) {
    const fix = `git config branch.${report.branch}.pushRemote ${target.name}`;
    throw new BusError(
      "conflict",
      `${source.name} and ${target.name} are on different hosts. To use one: ${fix}`,
    );
  }
  const tool = await toolFor(shell, to.host);
  const route = { branch: report.branch, source: from.path, target: to.path };
  const requests = (tool === "gh" ? github : gitlab)(apiOf(shell, tool, to.host), route);
  const all = await requests.list();
  return { source, target, base, requests, request: all.find(({ state }) => state === "open") ?? all[0] };
}

/** A set that only grows: the commits that were pushed, the lines of descriptions, or the feedback that was taken. */
export function remembered(folder: PlanFolder, what: "pushed" | "described" | "taken") {
  const path = join(folder.path, `${what}.json`);
  const known = new Set(readIfThere<string[]>(path));
  return {
    known,
    add: (items: string[]) => writePrivateFile(path, JSON.stringify([...new Set([...known, ...items])])),
  };
}
