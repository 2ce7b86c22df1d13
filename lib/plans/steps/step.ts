// What every kind of step is given.
import type { Branch, Change, Repository } from "../../git/repository.ts";
import type { Secrets } from "../../project/secrets.ts";
import { workRef } from "../names.ts";
import type { StepResult } from "../state/inputs.ts";
import type { StepContext } from "../state/steps.ts";
import { branchOf } from "../state/tables.ts";
import type { TaskState } from "../task-state.ts";
import type { PlanSite, StepTree } from "./step-tree.ts";

export type Work = NonNullable<TaskState["work"]>;

export interface AgentAnswer {
  /** Missing if the agent ended as it should. */
  fault?: { outcome: "crashed" | "limited" | "unreachable" | "interrupted"; text: string };
  message: string;
}

/** What an agent's prompt has to say about the way it is launched. */
export interface AgentLaunch {
  /** A command that runs the tests, and that its client is sure to allow. */
  runAll?: string;
  /** A sentence on which commands its client lets it run. */
  mayRun?: string;
  /** It goes on in its session of the last round, and so knows the task. */
  isResumed?: boolean;
}

export interface Step extends PlanSite {
  run: string;
  context: StepContext;
  tree: StepTree;
  secrets: Secrets;
  /** Aborts when the step is to stop. */
  stopping: AbortSignal;
  askAgent(prompt: (launch: AgentLaunch) => string): Promise<AgentAnswer>;
  reportMerge(news: { checked_out?: string; landing?: string }): Promise<{ may_land: boolean }>;
}

/** Ends a step early with this result. */
export class StepEnded extends Error {
  readonly result: StepResult;

  constructor(result: StepResult) {
    super(result.outcome);
    this.result = result;
  }
}

/** The plan's command, and then the task's own. In a plan of one task, that holds for its revisions too. */
export function verifyCommands(
  { config, context }: Pick<Step, "config"> & { context: { key: string } },
): string[] {
  const key = config.titles?.length === 1 ? config.titles[0]![0] : context.key;
  return [config.verify, new Map(config.taskVerify).get(key) ?? ""].filter(Boolean);
}

/** The plan's branch. It is made when it is first needed, but never made again without its merged tasks. */
export async function planBranch(repository: Repository, name: string, known: { base: string; tip: string }) {
  const branch = branchOf(name);
  const found = await repository.branch(branch);
  if (found) return found;
  if (known.tip !== known.base) {
    const text = `the branch ${branch} is gone. To bring it back: git branch ${branch} ${known.tip}`;
    throw new StepEnded({ outcome: "broken", text });
  }
  // Another step may be making it just now.
  const error = await repository.moveRef(`refs/heads/${branch}`, known.base, "").catch((error) => error);
  return await repository.branch(branch) ?? Promise.reject(error);
}

/** What the step builds on. In a replay, that is the new branch so far. */
export async function branchOfStep({ repository, config, context }: Step): Promise<Branch> {
  const branch = await planBranch(repository, config.name, context);
  const { replay } = context;
  return replay ? { tip: replay.tip, checkedOut: replay.isLast ? branch.checkedOut : undefined } : branch;
}

/** Makes a commit of the task's work, and keeps it under the task's ref. */
export async function saveWork(
  { repository, config, context }: Step,
  tree: string,
  parents: string[],
  what: string,
) {
  const commit = await repository.commit(tree, parents, `${context.task_id}: ${what}\n`);
  await repository.moveRef(workRef(config.name, context.key), commit);
  return commit;
}

export function listFiles(changes: Change[]): NonNullable<StepResult["files"]> {
  const paths = (some: Change[]) => some.slice(0, 5000).map(({ path }) => path);
  return { changed: paths(changes), deleted: paths(changes.filter(({ kind }) => kind === "deleted")) };
}
