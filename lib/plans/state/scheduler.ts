// Which step of a plan begins next, and who takes it.
import { BUS_NAME, sameHost } from "../../base/names.ts";
import { NEVER } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import { findAgent } from "../../bus/agents/addresses.ts";
import { toMicro } from "../../bus/budgets/accounts.ts";
import type { Caller, LaunchRules } from "../../bus/caller.ts";
import type { LaunchReason } from "../../bus/causes.ts";
import { decideLaunch, TURN } from "../../bus/runs/launch-decision.ts";
import { launchFactsOf, launchRulesOf, taskLaunchFactsOf } from "../../bus/runs/launch-facts.ts";
import { allOpenRuns, costSoFar, latestRunOf } from "../../bus/runs/rows.ts";
import { supervisedHosts } from "../../bus/runs/supervisors.ts";
import type { TaskRow } from "../../bus/tasks/rows.ts";
import { candidatesFor } from "../candidates.ts";
import type { StepKind } from "../task-state.ts";
import {
  activeSteps,
  isAgentStep,
  type Plan,
  planQueue,
  type PlanTask,
  planTaskOf,
  readPlanTasks,
  type StepRow,
  unfinishedPlans,
} from "./tables.ts";
import { serversOf } from "./servers.ts";

const FIRST_PAGE = 20;
/** Each is a further condition in the query. */
const MOST_TEAMS_SKIPPED = 16;

/** Stands in for the rules of a roster that the caller does not have. */
const UNKNOWN_RULES: LaunchRules = { wakeOn: [], maxWakesPerHour: 0, graceSeconds: 0, timeoutSeconds: 0 };

export interface Offer {
  task_id: string;
  kind: StepKind;
  /** The bus's own name for a step that needs no agent. */
  agent: string;
  tree: string;
}

/** Why an agent cannot take a step. Without a reason, it cannot be launched on the plan's machine. */
export interface AgentHold {
  agent: string;
  reason?: LaunchReason;
  until?: number;
}

/** Why a task's next step cannot begin. */
export type Delay =
  /** Something that is running has to end first. */
  | { cause: "busy"; until?: number }
  /** The plan is paused or held, or another task has to mend the tip. */
  | { cause: "plan" }
  | { cause: "budget" }
  | { cause: "held"; holds: AgentHold[] };

type Availability = "free" | Extract<Delay, { cause: "busy" }> | AgentHold;

/** Looks at one plan within one transaction, and remembers what it has learnt of each agent. */
export class Scheduler {
  readonly steps: StepRow[];
  readonly #tx: Tx;
  readonly #caller: Caller;
  readonly #plan: Plan;
  readonly #agents = new Map<string, Availability>();
  #budget: "left" | "reserved" | "spent" | undefined;
  #mender: number | undefined;

  static async of(tx: Tx, caller: Caller, plan: Plan): Promise<Scheduler> {
    return new Scheduler(tx, caller, plan, await activeSteps(tx, plan.name));
  }

  constructor(tx: Tx, caller: Caller, plan: Plan, steps: StepRow[]) {
    this.#tx = tx;
    this.#caller = caller;
    this.#plan = plan;
    this.steps = steps;
  }

  /** The step that can begin now, or else why each task that was looked at has to wait. */
  async next(): Promise<{ offer?: Offer; delays: Delay[] }> {
    const unsaved = this.steps.find((step) => step.ended_at !== null && !this.#isOpen(step.task_seq));
    if (unsaved && this.#plan.hold?.cause !== "broken") {
      const { task } = await planTaskOf(this.#tx, unsaved.task_seq);
      return { offer: { task_id: task.id, kind: "save", agent: BUS_NAME, tree: unsaved.tree! }, delays: [] };
    }
    const delays: Delay[] = [];
    for await (const waiting of this.#waitingTasks()) {
      const found = await this.place(waiting);
      if ("tree" in found) return { offer: found, delays };
      delays.push(found);
      // Steps without an agent sort first, so none of the rest can begin either.
      if (isAgentStep(waiting.taskState.next) && await this.#hasNoRoomForAgents()) break;
    }
    return { delays };
  }

  /** Whether a step is open, or one will begin without a person's help. */
  async canMove(): Promise<boolean> {
    if (this.steps.length > 0) return true;
    const { offer, delays } = await this.next();
    return !!offer || delays.some((delay) => endOfDelay(delay) !== NEVER);
  }

  /** For a queued task. */
  async place(waiting: PlanTask): Promise<Offer | Delay> {
    const { task, taskState: { next: kind, landing } } = waiting;
    const { paused, cancelled, hold } = this.#plan;
    if (hold?.cause === "broken") return { cause: "plan" };
    if (this.steps.some((step) => step.task_seq === task.seq)) return { cause: "busy" };
    // Even a plan that is stopped has to learn whether its branch was moved.
    if (!landing && (paused || cancelled || hold || !await this.#mayRunOnTip(task))) return { cause: "plan" };
    if (kind === "merge" && this.steps.some((step) => step.kind === "merge")) return { cause: "busy" };
    if (isAgentStep(kind) && await this.#budgetState() === "spent") return { cause: "budget" };
    const agent = isAgentStep(kind) ? await this.#chooseAgent(waiting) : BUS_NAME;
    if (typeof agent !== "string") return agent;
    const tree = await this.#freeTree(waiting);
    if (!tree || (isAgentStep(kind) && await this.#budgetState() === "reserved")) return { cause: "busy" };
    return { task_id: task.id, kind, agent, tree };
  }

  /**
   * The queued tasks, the most urgent first. Tasks that have not started, and that name the same team of agents and
   * reviewers, all wait for the same thing. So later pages skip them, and a look costs little in a wide plan.
   */
  async *#waitingTasks(): AsyncGenerator<PlanTask> {
    const teams = new Set<string>();
    const isNewTeam = "AND (p.started_at IS NOT NULL OR REPLACE(p.spec, ?, '') = p.spec) ";
    let last: TaskRow | undefined;
    for (let size = FIRST_PAGE;; size *= 4) {
      const page = await readPlanTasks(
        this.#tx,
        `t.state = 'queued' AND t.agent = ? ${
          last ? "AND (t.priority < ? OR (t.priority = ? AND t.seq > ?))" : ""
        }
         ${isNewTeam.repeat(teams.size)} ORDER BY t.priority DESC, t.seq LIMIT ?`,
        ...[
          planQueue(this.#plan.name),
          ...last ? [last.priority, last.priority, last.seq] : [],
          ...teams,
          size,
        ],
      );
      yield* page;
      if (page.length < size) return;
      last = page.at(-1)!.task;
      // On a red tip one task may run although the rest of its team may not.
      for (const { spec: { agents, reviewers }, started_at } of this.#plan.red ? [] : page) {
        if (started_at !== null || teams.size === MOST_TEAMS_SKIPPED) continue;
        teams.add(JSON.stringify({ agents, reviewers }).slice(1, -1));
      }
    }
  }

  #isOpen(taskSeq: number): boolean {
    return this.steps.some((step) => step.task_seq === taskSeq && step.ended_at === null);
  }

  async #hasNoRoomForAgents(): Promise<boolean> {
    const { parallel, agents } = this.#plan.terms;
    if (this.steps.filter((step) => isAgentStep(step.kind)).length >= parallel) return true;
    if (this.steps.length === 0) return false;
    for (const agent of agents) if (await this.#availability(agent) === "free") return false;
    return true;
  }

  async #mayRunOnTip(task: TaskRow): Promise<boolean> {
    if (!this.#plan.red) return true;
    const first = "t.agent = ? AND t.state IN ('queued', 'claimed', 'dead') ORDER BY p.ordinal LIMIT 1";
    this.#mender ??= (await readPlanTasks(this.#tx, first, planQueue(this.#plan.name)))[0]?.task.seq;
    return this.#mender === task.seq;
  }

  /** Agents work in one set of trees and commands are judged in another. A task's own last tree comes first. */
  async #freeTree({ task, taskState }: PlanTask): Promise<string | undefined> {
    const set = isAgentStep(taskState.next) ? "agent" : "check";
    const free = Array.from({ length: this.#plan.terms.parallel }, (_, index) => `${set}-${index + 1}`)
      .filter((tree) => !this.steps.some((step) => step.tree === tree));
    if (taskState.next !== "work" || !taskState.work || free.length < 2) return free[0];
    const last = await this.#tx.get<{ tree: string }>(
      "SELECT tree FROM steps WHERE task_seq = ? AND kind = 'work' ORDER BY seq DESC LIMIT 1",
      task.seq,
    );
    return free.find((tree) => tree === last?.tree) ?? free[0];
  }

  /** A less wanted group of agents is asked only if nobody in a better one will be free soon. */
  async #chooseAgent(waiting: PlanTask): Promise<string | Delay> {
    const holds: AgentHold[] = [];
    for (const group of candidatesFor(waiting, this.#plan.terms)) {
      let busy: Delay | undefined;
      for (const agent of group) {
        const state = await this.#availability(agent);
        if (state === "free") return agent;
        if ("cause" in state) busy = state;
        else holds.push(state);
      }
      if (busy) return busy;
    }
    return { cause: "held", holds };
  }

  async #availability(agent: string): Promise<Availability> {
    if (!this.#agents.has(agent)) this.#agents.set(agent, await this.#askAbout(agent));
    return this.#agents.get(agent)!;
  }

  async #askAbout(name: string): Promise<Availability> {
    const [tx, { host, owner }] = [this.#tx, this.#plan];
    const agent = (await findAgent(tx, name))!;
    const rules = this.#caller.rosterOwner === owner
      ? launchRulesOf(this.#caller, name).rules
      : UNKNOWN_RULES;
    if (!rules || (agent.machine !== null && !sameHost(agent.machine, host))) return { agent: name };
    const asker = { host, manual: false };
    const { verdict, until, action: _, ...reason } = decideLaunch(
      await taskLaunchFactsOf(tx, agent, rules, asker),
    );
    if (verdict === "BUSY" || reason.cause === "budget_reserved") return { cause: "busy" };
    if (verdict !== "LAUNCH") return { agent: name, reason, until };
    const last = await latestRunOf(tx, name);
    const turnEnds = (last?.ended_at ?? 0) + TURN;
    if (!last?.task_id || turnEnds <= tx.now) return "free";
    const isDue = decideLaunch(await launchFactsOf(tx, agent, rules, asker)).verdict === "LAUNCH";
    const isSupervised = isDue && (await supervisedHosts(tx)).some((other) => sameHost(other, host));
    return isSupervised ? { cause: "busy", until: turnEnds } : "free";
  }

  async #budgetState() {
    const cap = toMicro(this.#plan.terms.budget_usd);
    if (cap === null) return "left";
    if (this.#budget) return this.#budget;
    const ended = this.#plan.cost_micro ?? 0;
    const open = (await allOpenRuns(this.#tx)).filter((run) =>
      this.steps.some((step) => step.run_id === run.id)
    );
    const expected = open.reduce(
      (sum, run) => sum + Math.max(costSoFar(run) ?? 0, run.estimate_micro ?? 0),
      0,
    );
    return this.#budget = ended >= cap ? "spent" : ended + expected >= cap ? "reserved" : "left";
  }
}

/** When a delay ends by itself: 0 if that depends on a run or on `resume`, and NEVER if it needs a repair. */
export function endOfDelay(delay: Delay): number {
  if (delay.cause === "busy") return delay.until ?? 0;
  if (delay.cause !== "held") return NEVER;
  const ends = delay.holds.map(({ reason, until = NEVER }) =>
    reason?.cause === "pause"
      ? 0
      : reason?.cause === "vendor_limit" && reason.facts.kind === "signed_out"
      ? NEVER
      : until
  );
  return Math.min(NEVER, ...ends);
}

/** Whether a plan that is being served would give its next step to this agent now. */
export async function isWantedByPlan(tx: Tx, caller: Caller, agent: string): Promise<boolean> {
  for (const plan of await unfinishedPlans(tx)) {
    if ((await serversOf(tx, plan.name)).length === 0) continue;
    if ((await (await Scheduler.of(tx, caller, plan)).next()).offer?.agent === agent) return true;
  }
  return false;
}
