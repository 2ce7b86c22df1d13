// The selected plan: its progress, what it needs from the user, its graph and its tasks.
import { useState } from "preact/hooks";
import { BUS_NAME } from "../../../base/names.ts";
import { MINUTE } from "../../../base/time.ts";
import { plural } from "../../../base/words.ts";
import * as words from "../../../status/wording/display.ts";
import {
  costOfEntry,
  costOfPlan,
  describeFinal,
  describeReplay,
  type PlanEntry,
  storyOf,
} from "../../../status/wording/plan-story.ts";
import type { Answers } from "../../reads/reads.ts";
import { hrefOf, replaceAddress } from "../address.ts";
import { usePage } from "../connection.ts";
import { useRead, whenRead } from "../requests.tsx";
import { Findings } from "../review/findings.tsx";
import { Review } from "../review/review.tsx";
import { duration } from "../times.ts";
import { MutationButton } from "../widgets/controls.tsx";
import { Badge, Paging, Remarks, Select, TaskLink } from "../widgets/elements.tsx";
import { Command } from "../widgets/text.tsx";
import { AttentionList, planOfItem } from "./attention.tsx";
import { Graph } from "./graph.tsx";

const PAGE_SIZE = 30;
const MOST_NODES = 40;
const STATUS_ORDER = ["merged", "merging", "reviewing", "verifying", "working", "needs_you", "cancelled"];

type Props = { plan: Answers["plan"] };

export function PlanView({ name }: { name: string }) {
  const { overview, plans, now } = usePage();
  // A running step's activity and cost change without changing `seq`, so every snapshot reloads the plan.
  const isRunning = plans.some((plan) => plan.name === name && plan.state === "running");
  // Nor does a commit in the repository, so any other plan is reloaded once a minute.
  const version = isRunning ? overview.now : `${overview.seq} ${Math.floor(now / MINUTE)}`;
  const reading = useRead("plan", { name }, version);
  // The report of the plan that was in view before must not show under this one's name.
  const report = reading.isLoading ? { isLoading: true } : reading;
  const plan = report.answer;
  const needs = overview.attention.filter((item) => planOfItem(item) === name);
  const body = whenRead(report, (plan) => (
    <>
      <Progress plan={plan} />
      {needs.length > 0 && <AttentionList items={needs} />}
      <BranchNews plan={plan} />
      <FinalChecks plan={plan} />
      {plan.state !== "done" && plan.tasks.some((task) => task.after.length > 0) && <PlanGraph plan={plan} />}
      <PlanTasks plan={plan} />
      <Findings tasks={plan.tasks.filter(({ status }) => status === "merged")} named />
      <Remarks title="Your edits that no commit has yet" tone="left-out" lines={plan.unsaved_folders} />
    </>
  ));
  return (
    <>
      <section id="plan">
        <div class="heading wraps">
          <h2>
            {name} {plan && <Badge word={plan.state} />}
          </h2>
          <div class="controls">
            {plan && <PlanControls plan={plan} />}
            <PlanChooser name={name} />
          </div>
        </div>
        {body}
      </section>
      {plan && plan.tasks.some(({ commit }) => commit) && <Review plan={plan} />}
    </>
  );
}

/** The plans that an agent is still writing. */
export function Drafts() {
  const { overview, now } = usePage();
  return overview.agents.map(({ agent, run }) =>
    run?.task_id?.startsWith("draft:") && (
      <section class="draft" key={agent}>
        <div class="heading wraps">
          <h2>{agent} is drafting a plan</h2>
          <span class="dim">
            {[duration(run, now), run.data?.progress?.activity].filter(Boolean).join(" · ")}
          </span>
          <a class="button" href={hrefOf({ run: run.id })}>Transcript</a>
        </div>
      </section>
    )
  );
}

function PlanControls({ plan: { name, state, merged, merge, replay, tasks } }: Props) {
  const isOver = state === "done" || state === "cancelled";
  const question = `Cancel ${name}? What is merged stays, and unmerged work is kept.`;
  return (
    <>
      {merged > 0 && !replay && <Command text={merge} />}
      {state === "running" && <MutationButton label="Pause plan" call="pausePlan" input={{ name }} />}
      {replay && <CancelReplay kind={replay.kind} task_id={tasks.at(-1)!.task_id} />}
      {!isOver && !replay && (
        <MutationButton label="Cancel plan" call="cancelPlan" input={{ name }} question={question} />
      )}
    </>
  );
}

/** An update or a revision is dropped by cancelling the task that replays its present commit. */
function CancelReplay({ kind, task_id }: { kind: string; task_id: string }) {
  const label = `Cancel the ${kind === "update" ? "update" : "revision"}`;
  const question = `${label}? The branch stays as it was.`;
  return <MutationButton label={label} call="cancel" input={{ task_id }} question={question} />;
}

function PlanChooser({ name }: { name: string }) {
  const plans = usePage().plans.toReversed();
  const options = plans.map((plan) => [plan.name, `${plan.name} (${plan.state.replace("_", " ")})`]);
  if (!plans.some((plan) => plan.name === name)) options.unshift([name]);
  const choose = (plan: string) => replaceAddress({ plan });
  return options.length > 1 && <Select label="Plan" value={name} options={options} onChoose={choose} />;
}

function Progress({ plan }: Props) {
  const { now } = usePage();
  const { merged, total, tasks, budget_usd, created_at, updated_at } = plan;
  const isRunning = plan.state === "running";
  const took = duration({ started_at: created_at, ended_at: isRunning ? null : updated_at }, now);
  const segments = STATUS_ORDER.map((status) => {
    const share = tasks.filter((task) => task.status === status).length / total;
    return <span class={status} style={{ width: `${100 * share}%` }} key={status} />;
  });
  return (
    <>
      <div class="figures">
        <Figure value={`${words.count(merged)} of ${words.count(total)}`} label="merged" />
        <Figure
          value={costOfPlan(plan)}
          label={budget_usd === null ? "cost" : `of ${words.money(budget_usd)}`}
        />
        <Figure value={took} label={isRunning ? "so far" : "in all"} />
      </div>
      <div class="segments">{segments}</div>
    </>
  );
}

/** An update or a revision that is under way, or else how far the base has moved on. */
function BranchNews({ plan }: Props) {
  const { name, branch, base_branch, behind, is_in_base, replay } = plan;
  const { program } = usePage();
  if (replay) return <p class="dot running">{describeReplay(plan)}</p>;
  return behind > 0 && !is_in_base && (
    <p class="controls">
      {base_branch} has {plural(behind, "commit")} that {branch} lacks
      <Command text={`${program} plan update ${name}`} />
    </p>
  );
}

function FinalChecks({ plan: { name, final } }: Props) {
  return final && (
    <div id="final">
      <Remarks
        title="Final review"
        tone={final.run ? "running" : final.verdict === "approve" ? "approved" : "changes"}
        lines={[describeFinal(final), ...final.notes.map((note) => `Note: ${note}`)]}
      >
        <TaskLink id={`${name}/final`} text="Read the log" />
      </Remarks>
    </div>
  );
}

function Figure({ value, label }: { value: string; label: string }) {
  return (
    <p>
      <b>{value}</b> <span class="dim">{label}</span>
    </p>
  );
}

/** The plan's dependencies. Of a large plan, only the tasks around the first unmerged one are drawn. */
function PlanGraph({ plan: { name, tasks } }: Props) {
  const firstUnmerged = Math.max(tasks.findIndex((task) => task.status !== "merged"), 0);
  const first = Math.max(Math.min(firstUnmerged - MOST_NODES / 4, tasks.length - MOST_NODES), 0);
  const drawn = tasks.slice(first, first + MOST_NODES);
  const ids = new Set(drawn.map((task) => task.id));
  const nodes = drawn.map((task) => ({ ...task, name: task.id, remark: agentOf(task) }));
  const edges = drawn.flatMap(({ after, task_id }) =>
    after.filter((id) => ids.has(id)).map((id) => ({ from: `${name}/${id}`, to: task_id }))
  );
  const notice = `Tasks ${first + 1} to ${first + drawn.length} of ${words.count(tasks.length)} are drawn.`;
  return (
    <>
      <Graph nodes={nodes} edges={edges} start={tasks[firstUnmerged]!.task_id} />
      {drawn.length < tasks.length && <p class="legend">{notice}</p>}
    </>
  );
}

/** The agent that is at the task, or its last author once it has stopped. */
function agentOf({ step, authors, status }: PlanEntry): string | undefined {
  if (step) return step.agent === BUS_NAME ? undefined : step.agent;
  return status === "merged" || status === "needs_you" ? authors.at(-1) : undefined;
}

/** The tasks in the file's order. If not all fit, those that are running or need the user are chosen first. */
function PlanTasks({ plan: { tasks } }: Props) {
  const { now } = usePage();
  const [limit, setLimit] = useState(PAGE_SIZE);
  const urgentFirst = new Set([...tasks.filter(({ need, step }) => need || step), ...tasks]);
  const shown = new Set([...urgentFirst].slice(0, limit));
  const rows = tasks.filter((task) => shown.has(task)).map((task) => (
    <li key={task.id}>
      <Badge word={task.status} />
      <span class="grows">
        <TaskLink id={task.task_id} text={task.id} /> {task.title}
      </span>
      {task.evidence.old_tests === "changed" && <Badge word="tests_changed" />}
      <span class="detail dim">{storyOf(task, now)}</span>
      <span class="cost">{task.cost_usd !== null && costOfEntry(task)}</span>
    </li>
  ));
  const showMore = () => setLimit(4 * limit);
  return (
    <>
      <ul class="rows plan-tasks">{rows}</ul>
      {limit < tasks.length && <Paging shown={limit} total={tasks.length} onMore={showMore} />}
    </>
  );
}
