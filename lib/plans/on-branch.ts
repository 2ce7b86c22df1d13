// Finds tasks on a plan's branch, which the user may have rebased, signed, squashed or reset since they were merged.
import { titleOf } from "../base/words.ts";
import { rethrowIfKilled } from "../git/git.ts";
import type { Repository } from "../git/repository.ts";

export interface BranchCommit {
  id: string;
  subject: string;
  /** The tasks that its message names. A commit of the user's own has none. */
  tasks: string[];
}

export async function commitsOnBranch(
  repository: Repository,
  base: string,
  tip: string,
): Promise<BranchCommit[]> {
  const query = ["rev-list", "--ignore-missing", "--format=%B%x00", tip, `^${base}`, "--"];
  const log = await repository.ask(query);
  return log.split("\0").slice(0, -1).map((entry) => ({
    id: /commit (\w+)/.exec(entry)![1]!,
    subject: /commit \w+\n(.*)/.exec(entry)![1]!,
    tasks: tasksNamedIn(entry),
  }));
}

/** The commit that stands for a task now, given the one that iab made for it. */
export function presentCommit(commits: BranchCommit[], task: string, made: string): string | undefined {
  return (commits.find(({ id }) => id === made) ?? commits.find(({ tasks }) => tasks.includes(task)))?.id;
}

/** Whether a task that no commit names is in one of the user's, in whole or in part. It is applied again to see. */
export async function isAbsorbed(
  repository: Repository,
  commits: BranchCommit[],
  made: string,
): Promise<boolean> {
  if (commits.every(({ tasks }) => tasks.length > 0)) return false;
  const tip = commits[0]!.id;
  const again = await repository.replay({ base: `${made}^`, commit: made }, tip).catch(rethrowIfKilled);
  // The commit is gone once the plan has been cleaned, and then nothing can be told.
  if (!again || again.conflicts.length > 0) return true;
  const [missing, whole] = [
    await repository.changes(tip, again.tree),
    await repository.changes(`${made}^`, made),
  ];
  return missing.length === 0 || missing.length < whole.length;
}

/** The commits of `tip` that none of `others` has, oldest first. As in a rebase, merge commits are left out. */
export async function commitsToReplay(repository: Repository, tip: string, others: string[]) {
  const range = [tip, ...others.map((other) => `^${other}`), "--"];
  const query = ["rev-list", "--reverse", "--topo-order", "--format=%P%n%B%x00", ...range];
  const log = await repository.ask(query);
  const entries = log.split("\0").slice(0, -1).map((entry) => {
    const [, commit = "", parent = "", message = ""] = /commit (\w+)\n(.*)\n([^]*)/.exec(entry)!;
    const [task_id = null, ...squashed] = tasksNamedIn(message);
    return {
      commit,
      parent,
      title: titleOf(message) || commit,
      task_id: squashed.length > 0 ? null : task_id,
    };
  });
  const commits = entries.filter(({ parent }) => !parent.includes(" "));
  const hasMerge = commits.length < entries.length;
  const merges = ["log", "--merges", "--remerge-diff", "--no-show-signature", "--format=%x00%H", ...range];
  /** A merge commit that holds more than git would have merged by itself. */
  const editedMerge = hasMerge ? /\0(\w+)\n+diff /.exec(await repository.ask(merges))?.[1] : undefined;
  return { commits, hasMerge, editedMerge };
}

/** Whether `onto` has a change that is not empty, by a merge or as a squashed or rebased copy. */
export async function hasChange(repository: Repository, onto: string, base: string, commit: string) {
  if ((await repository.changes(base, commit)).length === 0) return false;
  if (await repository.contains(onto, commit)) return true;
  const { tree, conflicts } = await repository.replay({ base, commit }, onto);
  return conflicts.length === 0 && tree === await repository.treeOf(onto);
}

function tasksNamedIn(message: string): string[] {
  return [...message.matchAll(/^\s*Iab-Task: (\S+)$/gm)].map(([, task]) => task!);
}
