// Runs the user's pre-commit and commit-msg hooks in a tree, as `git commit` would with a task's change staged.
// They may run an agent's code, so they get the shell that `verify` gets.
import { cpSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { splitAtNul } from "../../git/git.ts";
import { removeFolder } from "../../git/work-tree.ts";
import { kindAt, linkTarget, realPath, resolvePath } from "../../project/folders.ts";
import { isInside } from "../serve/environment.ts";
import type { StepResult } from "../state/inputs.ts";
import type { StepContext } from "../state/steps.ts";
import { type CommandFailure, conclusive, type PlanSite, type StepTree } from "./step-tree.ts";
import type { Work } from "./step.ts";

const MESSAGE_FILE = ".git/COMMIT_EDITMSG";
export const PRE_COMMIT = "git hook run --ignore-missing pre-commit";
export const COMMIT_MSG = `git hook run --ignore-missing commit-msg -- ${MESSAGE_FILE}`;
/** The files from which the usual hook tools take their rules. */
const RULE_FILES = [
  ...[".commitlintrc*", "commitlint.config.*", ".gitlint", ".lintstagedrc*", "lint-staged.config.*"],
  ...[".pre-commit-config.yaml", "lefthook.*", ".lefthook.*"],
].map((name) => `**/${name}`);

/** A step, or the test of the base. */
export interface HookSite extends PlanSite {
  tree: StepTree;
  context: Pick<StepContext, "base" | "original">;
}

/** The folder of the user's hooks, if it has one of these and the plan honours them. */
export async function findHooks({ config, repository }: Omit<PlanSite, "folder">, ...names: string[]) {
  if (!config.hooks) return undefined;
  // The last value is iab's own, which keeps hooks out of its other calls.
  const path = (await repository.settings()).filter(({ key }) => key === "core.hookspath").at(-2)?.value;
  const folder = path ? resolvePath(path, config.top, repository.env) : join(config.gitDir, "hooks");
  return names.some((name) => kindAt(join(folder, name))) ? folder : undefined;
}

/** `changes` are what the hook did to the staged files, as a formatter does. */
export async function runPreCommit(site: HookSite, work: Work) {
  const { repository, tree: { files } } = site;
  return await withStaged(site, work, "pre-commit", async (given, usersOwn) => {
    const failure = conclusive(await site.tree.verify([PRE_COMMIT]));
    const area = { dir: files.dir, index: join(files.scratch.git.gitDir, "index") };
    const query = ["diff-index", "--cached", "--name-only", "-z", work.base];
    const staged = new Set(splitAtNul(await repository.ask(query, { area })));
    const { tree } = await files.snapshot((path) => staged.has(path));
    const changes = await repository.changes(given, tree, usersOwn.map((glob) => `:(glob,exclude)${glob}`));
    return { failure, changes: changes.filter(({ path }) => staged.has(path)) };
  }) ?? { failure: undefined, changes: [] };
}

/** Gives the message back as the hook has left it. */
export async function runCommitMsg(site: HookSite, work: Work, message: string) {
  const { tree } = site;
  const path = join(tree.files.dir, MESSAGE_FILE);
  return await withStaged(site, work, "commit-msg", async () => {
    writeFileSync(path, message);
    const failure = conclusive(await tree.verify([COMMIT_MSG]));
    return { failure, message: failure ? message : readFileSync(requireInTree(tree, path), "utf8") };
  }) ?? { failure: undefined, message };
}

/** A hook's failure as a step's result. */
export function refusal({ command, text, timed_out }: CommandFailure, what: string): StepResult {
  if (timed_out) return { outcome: "failed", command, text, timed_out };
  const name = command === PRE_COMMIT ? "pre-commit" : "commit-msg";
  return { outcome: "rejected", command, text: `The ${name} hook refused ${what}:\n${text}` };
}

/**
 * For the time of `run`, the tree has the work staged, apart from its changes to the hooks and their rules. The
 * hooks are copied in, since many find the repository from their own path.
 */
async function withStaged<Result>(
  site: HookSite,
  work: Work,
  name: string,
  run: (staged: string, usersOwn: string[]) => Promise<Result>,
): Promise<Result | undefined> {
  const { config, repository, context, tree, tree: { files } } = site;
  const hooks = await findHooks(site, name);
  // As in a rebase, a commit of the user's own is taken as it is.
  if (!hooks || context.original?.task_id === null) return undefined;
  const setupFailure = !tree.isPrepared && await tree.test(work.commit, []);
  if (setupFailure) throw new Error(`setup failed before the ${name} hook:\n${setupFailure.text}`);

  const path = pathInTree(config, hooks);
  // Husky's hooks are in `.husky/_`, and run the scripts in the folder above.
  const folder = path?.replace(/\/_$/, "");
  const usersOwn = [...RULE_FILES, ...folder ? [`${folder}/**`] : []];
  const pathspecs = usersOwn.map((glob) => `:(glob)${glob}`);
  const staged = await files.apply(
    work.commit,
    await repository.changes(work.commit, context.base, pathspecs),
  );
  const [copy, aside] = [join(files.dir, folder ?? ".git/hooks"), `${files.dir}.hooks`];
  await removeFolder(aside);
  // What `setup` has installed there is put back afterwards, so that the tree stays warm.
  if (kindAt(copy)) renameSync(requireInTree(tree, copy), aside);
  try {
    await files.moveTo(staged);
    await removeFolder(files.scratch.git.gitDir);
    await files.scratch.create(work.base, files.index);
    await files.scratch.git.run(["config", "core.hooksPath", path ?? hooks]);
    await removeFolder(requireInTree(tree, copy));
    if (path) cpSync(realPath(folder === path ? hooks : dirname(hooks)), copy, { recursive: true });
    return await run(staged, usersOwn);
  } finally {
    await removeFolder(requireInTree(tree, copy));
    if (kindAt(aside)) renameSync(aside, copy);
    await files.moveTo(work.commit);
  }
}

/** Undefined for hooks that are outside the repository, and run where they are. */
function pathInTree({ gitDir, top }: PlanSite["config"], hooks: string): string | undefined {
  const path = hooks === join(gitDir, "hooks") ? ".git/hooks" : relative(top, hooks).replaceAll(sep, "/");
  return path && !/^(\.\.\/|\w:)/.test(path) ? path : undefined;
}

/** A command may have left a link there, and iab itself is not confined. */
function requireInTree({ files }: StepTree, path: string): string {
  if (isInside(linkTarget(path), files.dir)) return path;
  throw new Error(`${path} leads out of its work tree`);
}
