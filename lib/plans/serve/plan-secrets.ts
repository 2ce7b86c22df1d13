import { spawnSync } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { Checkout } from "../../git/checkout.ts";
import { withoutGitLocation } from "../../project/git-variables.ts";
import {
  type Secret,
  secretsInFile,
  secretsInText,
  secretsInVariables,
} from "../../project/secret-values.ts";
import { Secrets } from "../../project/secrets.ts";
import type { PlanSite } from "../steps/step-tree.ts";

const MAX_SETTINGS_BYTES = 256 * 1024;
const DEPENDENCY = /(^|\/)(node_modules|site-packages|vendor)\//;

type Site = Pick<PlanSite, "config" | "repository">;

/** The secrets in a plan's environment, commands and `copy` files, together with `others`. */
export async function secretsOfPlan(site: Site, others: Secret[] = []): Promise<Secrets> {
  const { config: { setup, verify, taskVerify }, repository } = site;
  const commands = [setup, verify, ...taskVerify.map(([, command]) => command)];
  const secrets = [
    ...secretsInVariables(repository.env),
    ...others,
    ...commands.flatMap((command) => secretsInText("a password in the plan's commands", command)),
    ...await secretsInCopies(site),
  ];
  return new Secrets(secrets, (value) => isTracked(site, value));
}

async function secretsInCopies({ config, repository }: Site): Promise<Secret[]> {
  if (config.copy.length === 0) return [];
  const paths = await new Checkout(config, repository.program, repository.env).untrackedMatching(config.copy);
  return paths.filter((path) => !DEPENDENCY.test(path)).flatMap((path) => {
    const file = join(config.top, path);
    const stats = statSync(file, { throwIfNoEntry: false });
    return stats?.isFile() && stats.size <= MAX_SETTINGS_BYTES
      ? secretsInFile(path, readFileSync(file, "utf8"))
      : [];
  });
}

/** Whether a file in git has the value too, as when `.env` was made from `.env.example`. */
function isTracked({ config, repository }: Site, value: string): boolean {
  const options = {
    cwd: config.top,
    env: withoutGitLocation(repository.env),
    input: value,
    windowsHide: true,
  };
  const search = ["-c", "core.fsmonitor=false", "grep", "--cached", "-qFf", "-"];
  return !value.includes("\n") && spawnSync(repository.program, search, options).status === 0;
}
