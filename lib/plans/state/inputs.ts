// What a plan's machine tells the bus. The commands that a plan runs stay on that machine.
import * as v from "valibot";
import { agentName, dollars, filledText, label, MAX_TEXT_BYTES, positive, text } from "../../bus/schemas.ts";

export const MAX_PLAN_TASKS = 1000;
export const REVIEW_MODES = ["agent", "any", "human", "off"] as const;

const yes = v.optional(v.boolean("must be true or false"));
const agents = v.array(agentName);
const paths = v.array(v.string());

export const commitId = v.pipe(v.string(), v.regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/, "must be a commit's id"));

export const planTerms = v.object({
  /** Names the file, on the plan's machine, that has its commands. */
  revision: v.pipe(v.string(), v.regex(/^[0-9a-f]{1,64}$/)),
  /** What follows `plan run` in the command that resumes it. */
  source: v.array(v.string()),
  review: v.picklist(REVIEW_MODES),
  parallel: positive,
  /** How many test suites its machine can bear at once. */
  suites: v.optional(positive),
  rounds: positive,
  escalate_after: v.optional(positive),
  /** Which of its own steps the plan takes once its last task has merged. */
  final_verify: yes,
  final_review: yes,
  budget_usd: v.optional(dollars),
  /** Everyone who may take any of its steps. */
  agents,
  /** Those of them who may write a task. The bus works this out. */
  writers: v.optional(agents),
  providers: v.record(v.string(), v.string()),
});

export const planTask = v.object({
  id: label,
  title: label,
  text: filledText(MAX_TEXT_BYTES),
  /** Changes when the task is edited. */
  fingerprint: label,
  after: v.array(label),
  agents,
  reviewers: agents,
  tested: v.boolean(),
});

/** Commits of a plan's branch, each with the task that its message names. */
export const replayedCommits = v.array(
  v.object({ commit: commitId, parent: commitId, title: label, task_id: v.nullable(label) }),
);

/** A file that an author wrote, and why it is not in the commit. */
const leftOutFile = v.object({
  path: v.string(),
  reason: v.picklist(["ignored", "generated", "set_aside", "plan_file", "submodule"]),
});

/** What running the old tests on a task's code, and its tests on the old code, has shown. Null is unknown. */
const evidence = v.object({
  old_tests: v.nullable(v.picklist(["pass", "changed"])),
  new_tests: v.nullable(v.picklist(["fail_before", "pass_before"])),
  /** The end of the old tests' output, if they failed. */
  failure: v.optional(v.string()),
  /** Why something could not be found out. */
  unknown: v.optional(v.string()),
  /** The reason for which a reviewer has accepted that the old tests fail. */
  accepted: v.optional(v.string()),
});

/** The new test files with which a reviewer meant to prove a finding, and the commit that has them as written. */
const proof = v.object({
  files: paths,
  commit: commitId,
  fails: v.boolean(),
  output: v.optional(v.string()),
});

/** The session in which an author's client worked, which a later round may resume. */
export const authorSession = v.object({
  /** It becomes an argument of the client. */
  id: v.pipe(v.string(), v.regex(/^\w[\w-]{0,199}$/)),
  /** What the client has reported for the whole session, and will report again. */
  usage: v.looseObject({ cost_usd: v.optional(v.number()), tokens: v.optional(v.number()) }),
  run: label,
  tree: label,
  /** A hash of what its first prompt said about the agent, the task and the plan. */
  briefing: label,
});

export const stepResult = v.object({
  outcome: v.picklist([
    "finished",
    "question",
    "error",
    "rejected",
    "saved",
    "passed",
    "failed",
    "approved",
    "changes",
    "no_verdict",
    "conflict",
    "merged",
    "red_tip",
    "broken",
    "crashed",
    "limited",
    "unreachable",
    "interrupted",
  ]),
  /** The agent's final message, the end of a command's output, or what is wrong. */
  text: v.optional(text(MAX_TEXT_BYTES)),
  /** The command that failed. */
  command: v.optional(v.string()),
  /** A work step's tree holds no edit that is not in a commit. */
  saved: yes,
  /** The task's work after the step, if that has changed. */
  work: v.optional(v.object({ commit: commitId, base: commitId })),
  /** The agent changed something, or said that the task is finished. */
  wrote: yes,
  files: v.optional(v.object({ changed: paths, deleted: paths })),
  left_out: v.optional(v.array(leftOutFile)),
  empty: yes,
  /** A merge or a command has made the change differ from the one that was approved. */
  altered: yes,
  passed: v.optional(label),
  flaky: yes,
  /** It passed in a tree that had kept nothing. */
  cold: yes,
  timed_out: yes,
  evidence: v.optional(evidence),
  accepted: v.optional(v.string()),
  proof: v.optional(proof),
  notes: v.optional(v.array(v.string())),
  /** The commands that the agent's client refused to run. */
  refused: v.optional(v.array(v.string())),
  session: v.optional(authorSession),
  merged: v.optional(commitId),
  /** Nothing was left of a replayed change, so `merged` is the commit before it. */
  absorbed: yes,
  /** What the branch has gained since its replay began. */
  further: v.optional(v.object({ tip: commitId, commits: v.pipe(replayedCommits, v.minLength(1)) })),
});

export type PlanTerms = v.InferOutput<typeof planTerms>;
export type PlanTaskInput = v.InferOutput<typeof planTask>;
export type ReplayedCommit = v.InferOutput<typeof replayedCommits>[number];
export type AuthorSession = v.InferOutput<typeof authorSession>;
export type StepResult = v.InferOutput<typeof stepResult>;
export type StepOutcome = StepResult["outcome"];
export type LeftOutFile = v.InferOutput<typeof leftOutFile>;
export type LeftOutReason = LeftOutFile["reason"];
export type Evidence = v.InferOutput<typeof evidence>;
export type Proof = v.InferOutput<typeof proof>;
