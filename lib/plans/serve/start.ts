// From a loaded plan to one that is on the bus and has its branch.
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { BusError, describeProblem, hasCode } from "../../base/errors.ts";
import { listSome, quoted } from "../../base/words.ts";
import { kindAt } from "../../project/folders.ts";
import { secretsInRoster } from "../../project/secret-values.ts";
import { findSandbox } from "../../runner/sandbox.ts";
import type { LaunchSession } from "../../runner/session.ts";
import { warningsFor } from "../file/checks.ts";
import { type LoadedPlan, resolveBase } from "../file/load.ts";
import { type PlanConfig, revisionOf } from "../folder.ts";
import { draftsOf } from "../names.ts";
import type { PlanTerms } from "../state/inputs.ts";
import { branchOf } from "../state/tables.ts";
import { trySigning } from "../steps/commit.ts";
import { COMMIT_MSG, findHooks, PRE_COMMIT } from "../steps/hooks.ts";
import { planBranch } from "../steps/step.ts";
import { testBase } from "./base.ts";
import { refuseOldBranch, tasksToPush } from "./earlier-plan.ts";
import { secretsOfPlan } from "./plan-secrets.ts";
import { folderOfPlan } from "./serve.ts";

/** A suite often uses several cores. One that is slow, or a merge that waits, must not hold up all the others. */
const SUITES = Math.max(2, Math.floor(availableParallelism() / 2));

export interface StartOptions {
  redBase: boolean;
  /** Test the base, and push nothing. */
  onlyTest?: boolean;
  /** A commit on which the plan's commands have just passed. */
  passed?: string;
  interrupt: AbortSignal;
  note(message: string): void;
}

type Preview = Awaited<ReturnType<typeof previewPlan>>;

/**
 * What pushing the plan would do. It throws what pushing it would throw, and changes nothing. There are no `changes`
 * if every task is marked as done.
 */
export async function previewPlan(
  session: LaunchSession,
  host: string,
  plan: LoadedPlan,
  warn: (message: string) => void,
) {
  const { name, repository, config } = plan;
  // In this order, a branch that another `plan run` has just made is never taken for the user's.
  const branches = await repository.branches("iab");
  const earlier = await session.bus.call("showPlan", { name })
    .catch((error) => hasCode(error, "not_found") ? undefined : Promise.reject(error));
  const ownTip = branches.get(branchOf(name))?.tip;
  const isMoved = earlier && ownTip && !kindAt(earlier.repository) &&
    await repository.contains(ownTip, earlier.tip);
  const { tasks, done } = tasksToPush(plan, earlier, warn);
  const input = {
    moved_from: isMoved ? earlier.repository : undefined,
    name,
    host,
    repository: config.gitDir,
    tasks,
    base: earlier?.base ?? await resolveBase(plan),
    base_branch: await plan.checkout.branchNamed(plan.settings.base),
    branch_tip: ownTip,
    terms: termsOf(plan, tasks.length),
  };
  if (tasks.length === 0) return { input, earlier, done };
  const changes = await session.bus.call("checkPlan", input);
  if (earlier) await refuseOldBranch(plan, earlier, ownTip, changes.added, warn);
  const branch = branchOf(name);
  const inTheWay = [...branches.keys()].find((other) =>
    other === "iab" || other.startsWith(`${branch}/`) ||
    (!earlier && other.toLowerCase() === branch.toLowerCase())
  );
  if (inTheWay !== undefined) {
    throw new BusError(
      "conflict",
      `the branch ${inTheWay} is in the way of the plan's branch ${branch}, and this plan did not make it. ` +
        `Rename it${inTheWay === "iab" ? "" : ", or give the plan another name with --name"}.`,
    );
  }
  if (!changes.outcome) {
    (await warningsFor(plan, session.surroundings.env)).forEach((message) => warn(message));
  }
  if (!earlier) await mentionUncommitted(plan, warn);
  return { input, earlier, done, changes };
}

function termsOf({ settings, config, agents, providers, resumeWords }: LoadedPlan, tasks: number): PlanTerms {
  const { review, parallel, rounds, budget_usd, escalate_after } = settings;
  return {
    revision: revisionOf(config),
    source: resumeWords,
    review,
    parallel,
    suites: SUITES,
    rounds,
    escalate_after,
    budget_usd,
    agents,
    providers,
    final_verify: !!config.verify,
    final_review: settings.final_review === "on" && tasks > 1 && (review === "agent" || review === "any"),
  };
}

/** Returns undefined if it was interrupted before anything was pushed. */
export async function startPlan(
  session: LaunchSession,
  plan: LoadedPlan,
  preview: Preview,
  options: StartOptions,
) {
  const { name, repository, config } = plan;
  const folder = folderOfPlan(session, name);
  const { input, earlier, changes } = preview;
  const wasOver = earlier?.state === "done" || earlier?.state === "cancelled";
  // A finished plan still takes new settings, for its revisions and updates.
  const isAsBefore = earlier?.revision === input.terms.revision && changes?.removed.length === 0;
  if (!changes || (wasOver && changes.outcome && isAsBefore)) return changes;

  const before = earlier && folder.config(earlier.revision);
  const isProven = before && commandSettings(before) === commandSettings(config) && !earlier!.red &&
    earlier!.need?.cause !== "red_tip";
  const secrets = await secretsOfPlan(plan, secretsInRoster(session.roster!));
  const { env } = session.surroundings;
  if (!changes.outcome) {
    await trySigning({ config, repository, secrets, stopping: options.interrupt }, input.base);
  }
  if (options.interrupt.aborted) return undefined;
  const testsBase = config.setup || config.verify || await findHooks(plan, "pre-commit", "commit-msg");
  const hasCommands = testsBase || config.taskVerify.length > 0;
  const problem = !earlier && !options.passed && hasCommands && config.sandbox && findSandbox(env).problem;
  if (problem) options.note(`setup and verify run with your rights, since ${describeProblem(problem)}`);
  let red = false;
  if (!isProven && options.passed !== input.base && !changes.outcome && testsBase) {
    const tip = (earlier && (await repository.branch(branchOf(name)))?.tip) ?? earlier?.tip ?? input.base;
    const isBase = tip === input.base;
    const subject = isBase ? `the base (${tip.slice(0, 7)})` : `the tip of ${branchOf(name)}`;
    options.note(`testing ${subject} before any agent is paid`);
    const test = { ...options, site: { folder, config, repository }, bus: session.location, secrets, env };
    const found = await testBase(test, tip, input.base)
      .catch((error) => options.interrupt.aborted ? undefined : Promise.reject(error));
    if (options.interrupt.aborted) return undefined;
    red = !!found;
    if (found && (found.remedy || (!options.redBase && !earlier?.red))) {
      const { failure, remedy } = found;
      const command = secrets.mask(failure.command);
      options.note(`$ ${command}\n${failure.text}`);
      const end = failure.text.split("\n").slice(-6).join("\n").slice(-600).toWellFormed();
      const wayOut = remedy ??
        ([PRE_COMMIT, COMMIT_MSG].includes(failure.command)
          ? 'Mend the hook, have "setup" install what it needs, or write "hooks: off" in the plan\'s front matter.'
          : "Mend it and commit, or add --red-base if mending it is the first task.");
      const hint = isBase ? "" : ' If it passes in your terminal, it may need the key "env" or "writable".';
      throw new BusError(
        "conflict",
        `${quoted(command)} fails on ${subject}, so no agent was started: ${end} ${wayOut}${hint}`,
      );
    }
  }
  if (options.onlyTest) return undefined;
  folder.saveConfig(config);
  folder.saveSource(plan.source);
  const pushed = await session.bus.call("pushPlan", {
    ...input,
    tasks: secrets.maskFields(input.tasks),
    red,
    drafts: draftsOf(plan.resumeWords[0]!, config.shared),
  });
  if (!earlier) await planBranch(repository, name, { base: input.base, tip: input.base });
  return pushed;
}

async function mentionUncommitted(
  { checkout, config }: LoadedPlan,
  note: StartOptions["note"],
): Promise<void> {
  const paths = (await checkout.uncommittedPaths())
    .filter((path) => path !== config.planFile && join(config.top, path) !== config.roster);
  if (paths.length > 0) note(`uncommitted changes are not included in the plan: ${listSome(paths, 5)}`);
}

function commandSettings({ setup, verify, env, sandbox, writable, hooks }: PlanConfig): string {
  return JSON.stringify([setup, verify, env, sandbox, writable, hooks]);
}
