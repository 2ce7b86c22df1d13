// What will stay as it is until a person steps in, each with the command that moves it.
import { DAY, iso } from "../../base/time.ts";
import { listSome, plural } from "../../base/words.ts";
import type { Tx } from "../../store/store.ts";
import type { AgentRow } from "../agents/addresses.ts";
import { describeSpent, spentAccount, spentAccounts } from "../budgets/accounts.ts";
import type { Caller } from "../caller.ts";
import { replacementOf } from "../tasks/dependencies.ts";
import { decideLaunch } from "../runs/launch-decision.ts";
import { launchFactsOf, launchRulesOf } from "../runs/launch-facts.ts";
import { latestTasks } from "./task-list.ts";
import { headOfQueue, queueOf, type TaskRow } from "../tasks/rows.ts";
import { explainTask } from "./why.ts";

const MOST_OF_A_KIND = 5;
const MOST_READ = 200;

export interface Concern {
  kind: "dead" | "failed" | "blocked" | "unserved" | "breaker" | "budget";
  /** The task that it is about, if it is about one. */
  task_id: string | null;
  agent: string | null;
  /** A sentence without its full stop. */
  problem: string;
  next: string;
  since: string | null;
}

type Finding = Pick<Concern, "kind" | "problem" | "next"> & Partial<Concern>;

export async function needsAttention(tx: Tx, caller: Caller, agents: AgentRow[]): Promise<Concern[]> {
  const found = [...await deadTasks(tx), ...await failedTasks(tx), ...await stuckTasks(tx)];
  for (const agent of agents) found.push(...await neglectOf(tx, caller, agent));
  found.push(...await spentBudgets(tx));
  return found.map(({ kind, task_id = null, agent = null, problem, next, since = null }) => (
    { kind, task_id, agent, problem, next: `${caller.program} ${next}`, since }
  ));
}

function about(task: TaskRow) {
  return { task_id: task.id, agent: task.agent, since: iso(task.updated_at) };
}

function firstFew(findings: Finding[]): Finding[] {
  const kind = findings[MOST_OF_A_KIND]?.kind;
  if (kind === undefined) return findings;
  const rest = { kind, problem: `More tasks are ${kind}`, next: `tasks --state ${kind}` };
  return [...findings.slice(0, MOST_OF_A_KIND), rest];
}

async function deadTasks(tx: Tx): Promise<Finding[]> {
  return firstFew((await latestTasks(tx, { state: "dead" }, MOST_OF_A_KIND + 1)).map((task) => ({
    kind: "dead",
    ...about(task),
    problem: `${task.id} is dead: ${plural(task.attempts, "attempt")} by ${task.agent} ended with no result`,
    next: `requeue ${task.id}`,
  })));
}

/** A failure is a settled result, so it is news for a day or until it is replaced. What it blocks stays. */
async function failedTasks(tx: Tx): Promise<Finding[]> {
  const recent = (await latestTasks(tx, { state: "failed" }, 4 * MOST_OF_A_KIND))
    .filter((task) => task.updated_at > tx.now - DAY);
  const findings: Finding[] = [];
  for (const task of recent) {
    if (findings.length > MOST_OF_A_KIND || await replacementOf(tx, task)) continue;
    const { opening } = (await tx.get<{ opening: string }>(
      "SELECT SUBSTR(content, 1, 120) AS opening FROM results WHERE seq = ?",
      task.result_seq,
    ))!;
    const reason = opening.replace(/^\s*ERROR:\s*/, "").split(/[\r\n]/)[0];
    const problem = `${task.id} failed${reason ? `: ${reason}` : ""}`;
    findings.push({ kind: "failed", ...about(task), problem, next: `requeue ${task.id}` });
  }
  return firstFew(findings);
}

/** One finding for each task that holds others up, however many they are. */
async function stuckTasks(tx: Tx): Promise<Finding[]> {
  const edges = await tx.all<TaskRow & { need: string; need_state: string }>(
    `SELECT t.*, n.id AS need, n.state AS need_state FROM tasks t CROSS JOIN dependencies d CROSS JOIN tasks n
     WHERE t.state = 'blocked' AND d.task_seq = t.seq AND n.seq = d.needs_seq
       AND n.state || '' IN ('failed', 'dead', 'cancelled') LIMIT ${MOST_READ}`,
  );
  edges.sort((a, b) => a.seq - b.seq);
  const findings = [...new Set(edges.map((edge) => edge.need))].map((need): Finding => {
    const waiting = edges.filter((edge) => edge.need === need);
    const ids = listSome(waiting.map((task) => task.id), 3);
    const fate = { failed: "failed", dead: "is dead" }[waiting[0]!.need_state] ?? "was cancelled";
    const problem = `${ids} ${waiting.length === 1 ? "waits" : "wait"} for ${need}, which ${fate}`;
    return { kind: "blocked", ...about(waiting[0]!), since: null, problem, next: `requeue ${need}` };
  });
  const selfReviews = await tx.all<TaskRow>(
    `SELECT * FROM tasks WHERE state = 'blocked' AND blockers = 0 LIMIT ${MOST_OF_A_KIND + 1}`,
  );
  for (const task of selfReviews) {
    const problem = `${task.id} reviews ${task.agent}'s own work, so ${task.agent} may not take it`;
    findings.push({ kind: "blocked", ...about(task), problem, next: `requeue ${task.id} --to AGENT` });
  }
  return firstFew(findings);
}

async function neglectOf(tx: Tx, caller: Caller, agent: AgentRow): Promise<Finding[]> {
  const { name } = agent;
  const queue = await queueOf(tx, name);
  if ((queue.queued === 0 && agent.unread === 0) || queue.claimed > 0) return [];
  const { rules } = launchRulesOf(caller, name);
  const decision = rules && decideLaunch(await launchFactsOf(tx, agent, rules, { manual: false }));
  if (decision?.cause === "loop_breaker") {
    const problem = `${name} is not launched: ${decision.reason}`;
    return [{ kind: "breaker", agent: name, problem, next: `runs ${name}` }];
  }
  const [head] = await headOfQueue(tx, name, 1);
  // A grace ends by itself, and a spent budget has a finding of its own.
  if (!head || decision?.cause === "grace" || await spentAccount(tx, name)) return [];
  const { why, next, stalled } = await explainTask(tx, caller, head);
  if (!stalled) return [];
  const waiting = `${plural(queue.queued, "task")} ${queue.queued === 1 ? "waits" : "wait"}`;
  return [{
    kind: "unserved",
    ...about(head),
    since: iso(queue.waiting_since),
    problem: why.replace(`. Next: ${next}`, "").replace("It is queued", waiting),
    next: next.slice(caller.program.length + 1),
  }];
}

async function spentBudgets(tx: Tx): Promise<Finding[]> {
  return (await spentAccounts(tx)).map((account) => ({
    kind: "budget",
    agent: account.name,
    problem: `${account.name} takes no more work: ${describeSpent(account)}`,
    next: `budget ${account.name} --reset`,
  }));
}
