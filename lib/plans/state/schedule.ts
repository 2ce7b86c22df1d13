// Reads from the bus what `decide` needs to know of one plan.
import { sameHost } from "../../base/names.ts";
import { NEVER } from "../../base/time.ts";
import { findAgent } from "../../bus/agents/addresses.ts";
import { toUsd } from "../../bus/budgets/accounts.ts";
import { budgetLeft } from "../../bus/budgets/budgets.ts";
import { type Caller, type LaunchRules, launchRulesOf } from "../../bus/caller.ts";
import { decideLaunch, TURN } from "../../bus/runs/launch-decision.ts";
import { launchFactsOf, taskLaunchFactsOf } from "../../bus/runs/launch-facts.ts";
import { allOpenRuns, costSoFar, latestRunOf } from "../../bus/runs/rows.ts";
import { supervisedHosts } from "../../bus/runs/supervisors.ts";
import type { Tx } from "../../store/store.ts";
import { writersOf } from "../candidates.ts";
import {
  type AgentFacts,
  decide,
  type Decision,
  endOfDelay,
  type PlanFacts,
  type ReadyTask,
} from "../decide.ts";
import type { FinalStep } from "../plan-state.ts";
import type { StepKind } from "../task-state.ts";
import { serversOf } from "./servers.ts";
import {
  activeSteps,
  type Plan,
  planQueue,
  type PlanTask,
  readPlanTasks,
  type StepRow,
  tasksOfPlan,
  unfinishedPlans,
} from "./tables.ts";

/** How many of the most urgent tasks are usually enough to decide on. */
const FIRST_PAGE = 20;
/** Stands in for the rules of a roster that the caller does not have. */
const UNKNOWN_RULES: LaunchRules = { wakeOn: [], maxWakesPerHour: 0, graceSeconds: 0, timeoutSeconds: 0 };

export interface Schedule extends Decision {
  steps: StepRow[];
  /** A step holds a tree, or one will begin without a person's help. */
  canMove: boolean;
}

/** `tasks` are those whose delays are wanted too, although they have no bearing on the next step. */
export async function scheduleOf(tx: Tx, caller: Caller, plan: Plan, tasks?: PlanTask[]): Promise<Schedule> {
  const steps = await activeSteps(tx, plan.name);
  const queued = new Map([...await urgentTasks(tx, plan), ...tasks ?? []].map((entry) => [entry.key, entry]));
  const ready: ReadyTask[] = [];
  for (const entry of queued.values()) {
    if (entry.task.state === "queued") ready.push(await readyTask(tx, entry));
  }
  if (plan.state.next && !plan.state.need) ready.push(await finalStep(tx, plan, plan.state.next));
  const agents = new Map<string, AgentFacts>();
  for (const name of ready.length > 0 ? plan.terms.agents : []) {
    agents.set(name, await agentFacts(tx, caller, plan, name));
  }
  const decision = decide(await planFacts(tx, plan, steps), ready, agents, tx.now);
  const willEnd = [...decision.delays.values()].some((delay) => endOfDelay(delay) !== NEVER);
  return { ...decision, steps, canMove: steps.length > 0 || !!decision.offer || willEnd };
}

/** The lesser of what is left of the plan's budget and of the agent's cap. */
export async function leftToSpend(tx: Tx, { terms, cost_micro }: Plan, agent: string) {
  const ofPlan = (terms.budget_usd ?? Infinity) - toUsd(cost_micro ?? 0)!;
  const left = Math.min(ofPlan, await budgetLeft(tx, agent) ?? Infinity);
  return left === Infinity ? undefined : left;
}

/** Whether a plan that some process is running would give its next step to this agent now. */
export async function isWantedByPlan(tx: Tx, caller: Caller, agent: string): Promise<boolean> {
  for (const plan of await unfinishedPlans(tx)) {
    if ((await serversOf(tx, plan.name)).length === 0) continue;
    if ((await scheduleOf(tx, caller, plan)).offer?.agent === agent) return true;
  }
  return false;
}

/**
 * The queued tasks, the most urgent first. Those that have not begun come last, and all wait for a writer. So once
 * each of the plan's writers has such a task, the rest are not read, and a look costs little in a wide plan.
 */
async function urgentTasks(tx: Tx, { name, terms, red, replay }: Plan): Promise<PlanTask[]> {
  const clauses = "t.state = 'queued' AND t.agent = ? ORDER BY t.priority DESC, t.seq";
  const page = await readPlanTasks(tx, `${clauses} LIMIT ${FIRST_PAGE}`, planQueue(name));
  const asked = page.flatMap(({ spec, started_at }) =>
    started_at === null ? writersOf(spec, terms.review) : []
  );
  const isEnough = !red && !replay &&
    (terms.writers ?? terms.agents).every((writer) => asked.includes(writer));
  return page.length < FIRST_PAGE || isEnough ? page : readPlanTasks(tx, clauses, planQueue(name));
}

async function readyTask(tx: Tx, { task, spec, taskState }: PlanTask): Promise<ReadyTask> {
  const query = "SELECT tree FROM steps WHERE task_seq = ? AND kind = 'work' ORDER BY seq DESC LIMIT 1";
  const last = taskState.next === "work" && taskState.work
    ? await tx.get<{ tree: string }>(query, task.seq)
    : undefined;
  return { id: task.id, team: spec, state: taskState, lastTree: last?.tree };
}

/** Any of the plan's reviewers may review the whole branch, and the one who wrote least of it goes first. */
async function finalStep(tx: Tx, { name, state, terms }: Plan, next: FinalStep): Promise<ReadyTask> {
  const tasks = (await tasksOfPlan(tx, name)).filter(({ spec }) => !spec.original);
  const written = (agent: string) =>
    tasks.filter(({ taskState }) => taskState.authors.includes(agent)).length;
  const allowed = tasks.flatMap(({ spec }) => spec.reviewers).filter((agent) => terms.agents.includes(agent));
  const reviewers = [...new Set(allowed)].sort((a, b) => written(a) - written(b));
  return {
    id: null,
    team: { agents: [], reviewers },
    state: { next, authors: [], failed_by: state.failed_by },
  };
}

async function planFacts(tx: Tx, plan: Plan, steps: StepRow[]): Promise<PlanFacts> {
  const unsettled = "t.agent = ? AND t.state IN ('queued', 'claimed', 'dead') ORDER BY p.ordinal LIMIT 1";
  const [mender] = plan.red ? await readPlanTasks(tx, unsettled, planQueue(plan.name)) : [];
  const runs = steps.length > 0 ? await allOpenRuns(tx) : [];
  return {
    terms: plan.terms,
    isStopped: !!(plan.paused || plan.cancelled || plan.hold),
    isBroken: plan.hold?.cause === "broken",
    soleTask: plan.replay?.tasks.at(-1) ?? mender?.task.id,
    spentUsd: toUsd(plan.cost_micro) ?? 0,
    steps: steps.map(({ task_id, kind, tree, ended_at, run_id }) => {
      const run = runs.find(({ id }) => id === run_id);
      const expectedUsd = toUsd(run ? Math.max(costSoFar(run) ?? 0, run.estimate_micro ?? 0) : 0)!;
      return { task_id, kind: kind as StepKind, tree: tree!, isOpen: ended_at === null, expectedUsd };
    }),
  };
}

export async function agentFacts(
  tx: Tx,
  caller: Caller,
  { host, owner }: Pick<Plan, "host" | "owner">,
  name: string,
): Promise<AgentFacts> {
  const agent = (await findAgent(tx, name))!;
  const rules = caller.rosterOwner === owner ? launchRulesOf(caller, name).rules : UNKNOWN_RULES;
  const isElsewhere = agent.machine !== null && !sameHost(agent.machine, host);
  if (!rules || isElsewhere) return { status: "held", hold: { agent: name } };
  const asker = { host, manual: false };
  const { verdict, until, action: _, ...reason } = decideLaunch(
    await taskLaunchFactsOf(tx, agent, rules, asker),
  );
  if (verdict === "BUSY" || reason.cause === "budget_reserved") return { status: "busy" };
  if (verdict !== "LAUNCH") return { status: "held", hold: { agent: name, reason, until } };
  const last = await latestRunOf(tx, name);
  const turnEnds = (last?.ended_at ?? 0) + TURN;
  if (!last?.task_id || turnEnds <= tx.now) return { status: "free" };
  const isDue = decideLaunch(await launchFactsOf(tx, agent, rules, asker)).verdict === "LAUNCH";
  const isSupervised = isDue && (await supervisedHosts(tx)).some((other) => sameHost(other, host));
  return { status: "free", turnEnds: isSupervised ? turnEnds : undefined };
}
