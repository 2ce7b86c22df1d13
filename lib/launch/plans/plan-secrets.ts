import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { Checkout } from "../../git/checkout.ts";
import { runGit } from "../../git/git.ts";
import type { PlanSite } from "../../plan/steps/step-tree.ts";
import {
  isHarmless,
  type Secret,
  secretsInFile,
  secretsInText,
  secretsInVariables,
} from "../../project/secret-values.ts";
import { Secrets } from "../../project/secrets.ts";
import { withoutGitLocation } from "../../project/git-variables.ts";

const MAX_SETTINGS_BYTES = 256 * 1024;
const DEPENDENCY = /(^|\/)(node_modules|site-packages|vendor)\//;

type Site = Pick<PlanSite, "recipe" | "repository">;

/** The secrets in a plan's environment, commands and `copy` files, together with `others`. */
export async function secretsOfPlan(site: Site, others: Secret[] = []): Promise<Secrets> {
  const { recipe: { setup, verify, taskVerify }, repository } = site;
  const commands = [setup, verify, ...taskVerify.map(([, command]) => command)];
  const written = [
    ...others,
    ...commands.flatMap((command) => secretsInText("a password in the plan's commands", command)),
    ...await secretsInCopies(site),
  ];
  return new Secrets([...secretsInVariables(repository.env), ...written], await trackedValues(site, written));
}

async function secretsInCopies({ recipe, repository }: Site): Promise<Secret[]> {
  if (recipe.copy.length === 0) return [];
  const paths = await new Checkout(recipe, repository.program, repository.env).untrackedMatching(recipe.copy);
  return paths.filter((path) => !DEPENDENCY.test(path)).flatMap((path) => {
    const file = join(recipe.top, path);
    const stats = statSync(file, { throwIfNoEntry: false });
    return stats?.isFile() && stats.size <= MAX_SETTINGS_BYTES
      ? secretsInFile(path, readFileSync(file, "utf8"))
      : [];
  });
}

/** The values that files in git have too, as when `.env` was made from `.env.example`. */
async function trackedValues({ recipe, repository }: Site, secrets: Secret[]): Promise<string[]> {
  const values = secrets.map(({ value }) => value).filter((value) =>
    !isHarmless(value) && !value.includes("\n")
  );
  if (values.length === 0) return [];
  const search = ["grep", "-IFoh", "--no-color", "--no-line-number", "--no-column", "-f", "-"];
  const place = { cwd: recipe.top, env: withoutGitLocation(repository.env) };
  const { output } = await runGit(repository.program, search, {
    ...place,
    input: values.join("\n"),
    answers: [1],
  });
  return String(output).split("\n");
}
