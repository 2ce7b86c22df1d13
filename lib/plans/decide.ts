// Which step of a plan begins next, and who takes it. This is all of the policy, as a pure function:
// `state/schedule.ts` reads its input from the bus.
import { BUS_NAME } from "../base/names.ts";
import { NEVER } from "../base/time.ts";
import type { LaunchReason } from "../bus/causes.ts";
import { candidatesFor, type Team } from "./candidates.ts";
import type { PlanTerms } from "./state/inputs.ts";
import { isAgentStep, type StepKind, type TaskState } from "./task-state.ts";

export interface PlanFacts {
  terms: Pick<PlanTerms, "review" | "parallel" | "suites" | "budget_usd" | "providers">;
  /** It is paused or cancelled, or its tip fails. */
  isStopped: boolean;
  /** Not even a save or a merge can be tried until a person has repaired something. */
  isBroken: boolean;
  /** The only task that may run: the one that replays a commit, or that is to mend a failing tip. */
  soleTask?: string;
  /** What its finished steps have cost. */
  spentUsd: number;
  steps: ActiveStep[];
}

/** A step that holds a work tree: it is running, or its keeper died and left edits that are not saved yet. */
export interface ActiveStep {
  /** Null for a step of the plan itself. */
  task_id: string | null;
  kind: StepKind;
  tree: string;
  isOpen: boolean;
  /** What it has cost so far, or its estimate if that is more. */
  expectedUsd: number;
}

/** A task that waits for its next step, or with an id of null the plan itself, when it has a step of its own. */
export interface ReadyTask {
  id: string | null;
  team: Team;
  state: Pick<TaskState, "next" | "authors" | "failed_by" | "hand_over" | "landing" | "taken">;
  /** The tree of its last round of work, which may still have its build. */
  lastTree?: string;
}

/** Why an agent cannot take a step. Without a reason, it cannot be launched on the plan's machine. */
export interface AgentHold {
  agent: string;
  reason?: LaunchReason;
  until?: number;
}

export type AgentFacts =
  /** Until `turnEnds`, the agent's work outside plans goes first. */
  | { status: "free"; turnEnds?: number }
  | { status: "busy" }
  | { status: "held"; hold: AgentHold };

export interface Offer {
  task_id: string | null;
  kind: StepKind;
  /** The bus's own name for a step that needs no agent. */
  agent: string;
  tree: string;
}

/** Why a task's next step cannot begin. */
export type Delay =
  /** Something that is running has to end first. */
  | { cause: "busy"; until?: number }
  /** The plan is stopped, or another task has to go first. */
  | { cause: "plan" }
  | { cause: "budget" }
  | { cause: "held"; holds: AgentHold[] };

export interface Decision {
  offer?: Offer;
  /** For each of the tasks that cannot begin now. */
  delays: Map<string | null, Delay>;
}

/** `tasks` are in the order of their urgency. */
export function decide(
  plan: PlanFacts,
  tasks: ReadyTask[],
  agents: Map<string, AgentFacts>,
  now: number,
): Decision {
  const decision: Decision = { offer: nextSave(plan), delays: new Map() };
  for (const task of tasks) {
    const placed = place(plan, task, agents, now);
    if ("cause" in placed) decision.delays.set(task.id, placed);
    else decision.offer ??= placed;
  }
  return decision;
}

/** When a delay ends by itself: 0 if that depends on a run or on `resume`, and NEVER if it needs a repair. */
export function endOfDelay(delay: Delay): number {
  if (delay.cause === "busy") return delay.until ?? 0;
  if (delay.cause !== "held") return NEVER;
  const ends = delay.holds.map(({ reason, until = NEVER }) => {
    if (reason?.cause === "pause") return 0;
    return reason?.cause === "vendor_limit" && reason.facts.kind === "signed_out" ? NEVER : until;
  });
  return Math.min(NEVER, ...ends);
}

/** Edits that a dead keeper left are saved before anything else. */
function nextSave({ steps, isBroken }: PlanFacts): Offer | undefined {
  const isBeingSaved = ({ task_id }: ActiveStep) =>
    steps.some((step) => step.task_id === task_id && step.isOpen);
  const unsaved = isBroken ? undefined : steps.find((step) => !step.isOpen && !isBeingSaved(step));
  return unsaved && { task_id: unsaved.task_id, kind: "save", agent: BUS_NAME, tree: unsaved.tree };
}

function place(
  plan: PlanFacts,
  task: ReadyTask,
  agents: Map<string, AgentFacts>,
  now: number,
): Offer | Delay {
  const { steps, terms: { budget_usd = Infinity } } = plan;
  const { next, landing, taken } = task.state;
  const kind = taken === "returned" ? "save" : next;
  const isPaid = isAgentStep(kind);
  if (plan.isBroken) return { cause: "plan" };
  if (steps.some((step) => step.task_id === task.id)) return { cause: "busy" };
  // Even a plan that is stopped has to learn whether its last merge moved the branch.
  if (!landing && (plan.isStopped || (plan.soleTask ?? task.id) !== task.id)) return { cause: "plan" };
  if (kind === "merge" && steps.some((step) => step.kind === "merge")) return { cause: "busy" };
  if (isPaid && plan.spentUsd >= budget_usd) return { cause: "budget" };
  const agent = isPaid
    ? chooseAgent(candidatesFor(task.team, task.state, plan.terms), agents, now)
    : BUS_NAME;
  if (typeof agent !== "string") return agent;
  const tree = chooseTree(plan, kind, task);
  const expectedUsd = steps.reduce((sum, step) => sum + step.expectedUsd, plan.spentUsd);
  if (!tree || (isPaid && expectedUsd >= budget_usd)) return { cause: "busy" };
  return { task_id: task.id, kind, agent, tree };
}

/** A less wanted group of agents is asked only if nobody in a better one will be free soon. */
export function chooseAgent(
  groups: string[][],
  agents: Map<string, AgentFacts>,
  now: number,
): string | Delay {
  const holds: AgentHold[] = [];
  for (const group of groups) {
    let busy: Delay | undefined;
    for (const agent of group) {
      const facts = agents.get(agent) ?? { status: "held", hold: { agent } };
      if (facts.status === "held") holds.push(facts.hold);
      else if (facts.status === "busy") busy ??= { cause: "busy" };
      else if ((facts.turnEnds ?? 0) > now) busy = { cause: "busy", until: facts.turnEnds };
      else return agent;
    }
    if (busy) return busy;
  }
  return { cause: "held", holds };
}

/** Agents work in one set of trees, and commands are judged in another. */
function chooseTree(
  { terms, steps }: PlanFacts,
  kind: StepKind,
  { lastTree }: ReadyTask,
): string | undefined {
  const set = isAgentStep(kind) ? "agent" : "check";
  const taken = new Set(steps.map(({ tree }) => tree).filter((tree) => tree.startsWith(set)));
  // `parallel` may have been lowered while more steps were running.
  if (taken.size >= Math.min(terms.parallel, set === "check" ? terms.suites ?? Infinity : Infinity)) {
    return undefined;
  }
  const free = Array.from({ length: terms.parallel }, (_, index) => `${set}-${index + 1}`)
    .filter((tree) => !taken.has(tree));
  return free.find((tree) => tree === lastTree) ?? free[0];
}
