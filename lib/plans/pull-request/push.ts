// Pushing a plan's branch, so that nobody's commit is lost and none is published by surprise.
import { BusError } from "../../base/errors.ts";
import { shellWord } from "../../base/shell.ts";
import { plural, shortCommit } from "../../base/words.ts";
import { commitsOnBranch } from "../on-branch.ts";
import { type Forge, type LocalPlan, remembered } from "./site.ts";

/** The tip of the request's base, once it is clear that the branch has something for it, and nothing private. */
export async function checkBase(plan: LocalPlan, { source, target, request }: Forge, base: string) {
  const { repository, report: { name, branch, tip, ...report } } = plan;
  const refuse = (message: string) => new BusError("conflict", message);
  const baseTip = await target.tipOf(base);
  if (!baseTip) throw refuse(`${target.name} has no branch ${base}. Push it, or name another with --base.`);
  if (await repository.contains(baseTip, tip) || (request?.state === "merged" && request.head === tip)) {
    throw refuse(`${branch} has nothing that is not merged into ${base} already.`);
  }
  const isSquashed = request?.state === "merged" && await repository.contains(tip, request.head) &&
    !await repository.contains(baseTip, request.head);
  if (isSquashed) {
    throw refuse(
      `${request.url} is merged, and would be repeated. Pull ${base}, and then: ${plan.program} plan update ${name}`,
    );
  }
  const published = [baseTip, `--remotes=${source.name}`, `--remotes=${target.name}`];
  const earlier = new Set(await revList(plan, report.base, `refs/heads/${base}`, "--not", ...published));
  const unpushed = (await commitsOnBranch(repository, baseTip, tip))
    .filter(({ id, tasks }) => earlier.has(id) && !tasks.some((task) => task.startsWith(`${name}/`)));
  if (unpushed.length === 0) return baseTip;
  const push = `${shellWord(source.name)} ${shellWord(`${shortCommit(unpushed[0]!.id)}:refs/heads/${base}`)}`;
  throw refuse(
    `${branch} starts from ${
      plural(unpushed.length, "commit")
    } that you have not pushed, so nothing was sent. ` +
      `To publish that too, first push it to any branch, as with: git push ${push}`,
  );
}

export async function pushBranch(plan: LocalPlan, { source }: Forge, baseTip: string): Promise<void> {
  const { repository, report: { branch, tip } } = plan;
  const pushed = remembered(plan.folder, "pushed");
  const theirs = await source.tipOf(branch);
  if (theirs === tip) return pushed.add([tip]);
  const unseen = theirs ? await unseenCommits(plan, theirs, baseTip, pushed.known) : [];
  if (unseen.length > 0) {
    // A merge would bring back the commits that a rewritten branch has replaced.
    const take = await repository.contains(tip, `${unseen[0]}^`)
      ? `merge --no-edit ${shortCommit(theirs!)}`
      : `cherry-pick -x -m 1 --keep-redundant-commits ${unseen.map(shortCommit).join(" ")}`;
    throw new BusError(
      "conflict",
      `${branch} on ${source.name} has ${
        plural(unseen.length, "commit")
      } that yours never had, so nothing was sent. ` +
        `Read and take that work first: git switch ${branch} && git ${take} && git switch -`,
    );
  }
  pushed.add([tip]);
  await source.push(tip, branch, theirs);
}

/** Oldest first: those that were never pushed from here, nor on the local branch, nor copied to it with `-x`. */
async function unseenCommits(plan: LocalPlan, theirs: string, baseTip: string, pushed: Set<string>) {
  const { repository, report: { branch, tip } } = plan;
  const seen = [tip, ...pushed, ...await revList(plan, "--walk-reflogs", `refs/heads/${branch}`)];
  const read = (revisions: string[], ...flags: string[]) =>
    repository.ask(["rev-list", "--ignore-missing", "--stdin", ...flags], {
      input: `${revisions.join("\n")}\n`,
    });
  const messages = await read([...seen, `^${baseTip}`], "--format=%B");
  // Without `--ignore-missing`, since a tip that cannot be read must not pass for a branch with nothing on it.
  await repository.treeOf(theirs);
  const others = await read(
    [theirs, ...[...seen, baseTip].map((id) => `^${id}`)],
    "--first-parent",
    "--reverse",
  );
  return others.split("\n").filter((id) => id && !messages.includes(`(cherry picked from commit ${id})`));
}

async function revList({ repository }: LocalPlan, ...args: string[]): Promise<string[]> {
  return (await repository.ask(["rev-list", "--ignore-missing", ...args, "--"])).split("\n").filter(Boolean);
}
