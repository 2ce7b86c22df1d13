// "Why is this stuck?": one true sentence about a task, and the command that would move it.
import { sameHost } from "../../base/names.ts";
import { iso } from "../../base/time.ts";
import { listSome, plural } from "../../base/words.ts";
import type { Tx } from "../../store/store.ts";
import { findAgent } from "../agents/addresses.ts";
import { isListening } from "../agents/presence.ts";
import { describeSpent, spentAccount } from "../budgets/accounts.ts";
import { findFallback } from "../budgets/fallback.ts";
import type { Caller } from "../caller.ts";
import { decideLaunch } from "../runs/launch-decision.ts";
import { launchFactsOf, launchRulesOf } from "../runs/launch-facts.ts";
import { findRun, openRunOf } from "../runs/rows.ts";
import { supervisedHosts } from "../runs/supervisors.ts";
import { dependenciesOf, hasStuckDependency, replacementOf, stuckUpstream } from "../tasks/dependencies.ts";
import { reviewedWorkOf } from "../tasks/reviews.ts";
import type { TaskRow } from "../tasks/rows.ts";

export interface Explanation {
  /** The sentence, followed by the command. */
  why: string;
  /** The command alone. */
  next: string;
  /** Nobody is listening and nothing will launch the agent now, or something has failed. */
  stalled: boolean;
}

/** `command` lacks the program's name. */
interface Finding {
  sentence: string;
  command: string;
  stalled: boolean;
}

export async function explainTask(tx: Tx, caller: Caller, task: TaskRow): Promise<Explanation> {
  const { sentence, command, stalled } = await examine(tx, caller, task);
  const next = `${caller.program} ${command}`;
  return { why: `${sentence}. Next: ${next}`, next, stalled };
}

/** The explanation, if the task will not move as things stand. */
export async function warningAbout(tx: Tx, caller: Caller, task: TaskRow): Promise<string | null> {
  // Looking all the way upstream at every push would make a long chain take quadratic time.
  if (task.state === "blocked" && task.blockers > 0 && !await hasStuckDependency(tx, task)) return null;
  const { why, stalled } = await explainTask(tx, caller, task);
  return stalled ? why : null;
}

/** Whether the task will stay as it is until someone steps in. */
export async function isFinishedOrStuck(tx: Tx, task: TaskRow): Promise<boolean> {
  if (task.state === "blocked") return task.blockers === 0 || !!await stuckUpstream(tx, task);
  return task.state !== "queued" && task.state !== "claimed";
}

const moving = (sentence: string, command: string): Finding => ({ sentence, command, stalled: false });
const stalled = (sentence: string, command: string): Finding => ({ sentence, command, stalled: true });

async function examine(tx: Tx, caller: Caller, task: TaskRow): Promise<Finding> {
  const { id } = task;
  switch (task.state) {
    case "done":
      return moving("It is done", `result ${id}`);
    case "failed": {
      const successor = await replacementOf(tx, task);
      if (successor) return stalled(`It failed, and was replaced by ${successor}`, `show ${successor}`);
      return stalled("It failed, and its result says why", `requeue ${id}`);
    }
    case "cancelled": {
      const successor = await replacementOf(tx, task);
      if (successor) return stalled(`It was cancelled and replaced by ${successor}`, `show ${successor}`);
      return stalled("It was cancelled", `requeue ${id}`);
    }
    case "dead": {
      const run = task.run_id === null ? undefined : await findRun(tx, task.run_id);
      const lastRun = run ? `; the last run's log is ${run.log} on ${run.host}` : "";
      return stalled(
        `It is dead: ${plural(task.attempts, "attempt")} ended with no result${lastRun}`,
        `requeue ${id}`,
      );
    }
    case "claimed": {
      const run = task.run_id === null ? undefined : await findRun(tx, task.run_id);
      const until = run
        ? `run ${run.id} ends, which times out at ${iso(run.timeout_at)}`
        : iso(task.lease_deadline);
      return moving(
        `It is claimed by ${task.holder} (attempt ${task.attempts}) until ${until}`,
        `result ${id} --wait`,
      );
    }
    case "blocked":
      return examineBlocked(tx, task);
    case "queued":
      return examineQueued(tx, caller, task);
  }
}

async function examineBlocked(tx: Tx, task: TaskRow): Promise<Finding> {
  if (task.blockers === 0) {
    const work = await reviewedWorkOf(tx, task, task.agent);
    return stalled(
      `It is blocked because ${task.agent} wrote ${work} and may not review it`,
      `requeue ${task.id} --to AGENT`,
    );
  }
  const waiting = (await dependenciesOf(tx, task)).filter((need) => need.state !== "done");
  const stuck = await stuckUpstream(tx, task);
  if (!stuck) {
    const needs = listSome(waiting.map((need) => `${need.id} (${need.state})`));
    return moving(`It is blocked on ${needs}`, `show ${waiting[0]?.id}`);
  }
  const route = waiting.some((need) => need.seq === stuck.seq) ? "" : ", further upstream";
  const isSelfReview = stuck.state === "blocked";
  return stalled(
    `It is blocked on ${stuck.id}${route}, which is ${
      isSelfReview ? "a review in its author's queue" : stuck.state
    }`,
    `requeue ${stuck.id}${isSelfReview ? " --to AGENT" : ""}`,
  );
}

async function examineQueued(tx: Tx, caller: Caller, { id, agent }: TaskRow): Promise<Finding> {
  const queued = `It is queued for ${agent}`;
  const spent = await spentAccount(tx, agent);
  if (spent) {
    const { to, obstacle = `handing it to ${to} would be a self-review` } = await findFallback(tx, agent);
    return stalled(`${queued}, but ${describeSpent(spent)} and ${obstacle}`, `budget ${agent} --reset`);
  }
  const listening = await isListening(tx, agent);
  const { rules, problem } = launchRulesOf(caller, agent);
  const idle = `${queued}, but nobody is listening and`;
  if (!rules) {
    if (listening) return moving(`${queued}, which is listening`, `result ${id} --wait`);
    // Whoever launched it has another roster than this caller.
    const run = await openRunOf(tx, agent);
    if (run) return moving(`${queued}, which is busy: run ${run.id} is open`, `runs ${agent}`);
    if (problem) return stalled(`${idle} its roster entry is broken`, `wake ${agent} --dry-run`);
    const where = caller.roster.length > 0 ? "in the roster" : "(there is no roster here)";
    return stalled(`${idle} it has no launch block ${where}`, `claim ${agent}`);
  }
  const decision = decideLaunch(
    await launchFactsOf(tx, (await findAgent(tx, agent))!, rules, { manual: false }),
  );
  const { verdict, cause, reason, remedy = `wake ${agent}` } = decision;
  if (verdict === "BUSY") return moving(`${queued}, which is busy: ${reason}`, remedy);
  if (listening) {
    return moving(
      `${queued}, which is listening${cause === "grace" ? `: ${reason}` : ""}`,
      `result ${id} --wait`,
    );
  }
  const { host } = rules;
  const supervised = (await supervisedHosts(tx)).some((name) => host === undefined || sameHost(name, host));
  const noSupervisor = host
    ? `only ${host} launches it, where no supervisor is running`
    : "no supervisor is running";
  if (verdict !== "LAUNCH") {
    return stalled(`${idle} ${reason}${supervised ? "" : `; also, ${noSupervisor}`}`, remedy);
  }
  if (!supervised) return stalled(`${idle} ${noSupervisor}`, "supervise");
  return moving(
    `${queued}, which the supervisor${host ? ` on ${host}` : ""} is about to launch`,
    `result ${id} --wait`,
  );
}
