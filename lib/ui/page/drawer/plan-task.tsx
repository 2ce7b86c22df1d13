// The drawer for a plan's task: its state, and tabs for its rounds, changes, text and history.
import { describeOutcome } from "../../../plans/wording.ts";
import * as words from "../../../status/wording/display.ts";
import { costOfEntry, storyOf } from "../../../status/wording/plan-story.ts";
import { replaceAddress } from "../address.ts";
import { usePage } from "../connection.ts";
import { pathOf } from "../requests.tsx";
import { Diff } from "../review/diff.tsx";
import { Findings } from "../review/findings.tsx";
import { clock, duration } from "../times.ts";
import {
  AnswerForm,
  Approval,
  ApproveEdits,
  CancelButton,
  MutationButton,
  RequeueButton,
  shownCommit,
} from "../widgets/controls.tsx";
import { Badge } from "../widgets/elements.tsx";
import { Command, CopyButton, Output, ProseView, WholeNeed } from "../widgets/text.tsx";
import { FoldedTranscript } from "./run.tsx";
import { DependencyLinks, History, Payload, type TaskProps } from "./task.tsx";

const TABS = { rounds: "Rounds", changes: "Changes", text: "Task", history: "History" };
const STEP_TITLES = {
  work: "Work",
  verify: "Tests",
  review: "Review",
  merge: "Merge",
  save: "Saving",
  answer: "Your answer",
  approve: "Your approval",
  take: "You took it over",
};

type Props = TaskProps & NonNullable<TaskProps["task"]["inPlan"]>;

export function PlanTask({ task, plan, entry, steps }: Props) {
  const { now, address } = usePage();
  const { task_id } = task;
  const tab = Object.hasOwn(TABS, address.tab!) ? address.tab : "rounds";
  const tabButtons = Object.entries(TABS).map(([name, title]) => {
    const open = () => replaceAddress({ task: task_id, tab: name });
    return <button type="button" aria-pressed={name === tab} onClick={open} key={name}>{title}</button>;
  });
  if (tab === "changes") shownCommit(task_id, entry.work?.commit);
  return (
    <>
      <h2 id="drawer-title">
        {entry.title} <Badge word={entry.status} />
      </h2>
      <p class="facts">
        <span class="id">{task_id}</span>
        <span>{storyOf(entry, now)}</span>
        {entry.commit && <span class="id">{entry.commit.slice(0, 7)}</span>}
        {entry.cost_usd !== null && <span>{costOfEntry(entry)}</span>}
      </p>
      <DependencyLinks task={task} />
      <NeedAndControls task={task} plan={plan} entry={entry} />
      <Findings tasks={[entry]} />
      <nav class="tabs">{tabButtons}</nav>
      {tab === "rounds" && <Rounds task={task} steps={steps} />}
      {tab === "changes" && <Changes plan={plan} entry={entry} />}
      {tab === "text" && <Payload task={task} />}
      {tab === "history" && <History task={task} />}
    </>
  );
}

function NeedAndControls({ task, plan, entry }: Omit<Props, "steps">) {
  const { task_id, status } = task;
  const { program } = usePage();
  const wanted = entry.need?.action.kind;
  const isTaken = entry.need?.cause === "taken";
  // An approval stands in for the review alone, so it cannot help work that fails before that.
  const hasFailed = entry.need?.cause === "timeout" ||
    (entry.need?.cause === "rounds" && entry.need.facts.last !== "changes");
  const mayApprove = entry.work && entry.reviewer === null && !hasFailed && !isTaken &&
    (status === "dead" || entry.status === "reviewing");
  const mayRequeue = status === "cancelled" || (status === "dead" && wanted !== "approve");
  return (
    <div class={`task-state ${entry.status}`}>
      {entry.need && <WholeNeed need={entry.need} />}
      {isTaken && (
        <p>
          Its folder: <Command text={`${program} take ${task_id}`} />
        </p>
      )}
      <AnswerForm task={task} isWanted={status === "dead"} />
      {status !== "done" && (
        <div class="controls">
          {mayApprove && <Approval task_id={task_id} latest={entry.work?.commit} />}
          {isTaken && <ApproveEdits task_id={task_id} />}
          {wanted === "run_plan" && (
            <MutationButton label="Resume" call="resumePlan" input={{ name: plan }} />
          )}
          {mayRequeue && <RequeueButton task_id={task_id} />}
          {status !== "cancelled" && <CancelButton task_id={task_id} />}
          {entry.needs && <Command text={entry.needs.next} />}
        </div>
      )}
    </div>
  );
}

function Changes({ plan, entry: { id, commit, work } }: Pick<Props, "plan" | "entry">) {
  const span = commit ? { from: `${commit}^`, to: commit } : work && { from: work.base, to: work.commit };
  if (!span) return <p class="dim">No work has been saved yet.</p>;
  return <Diff span={{ plan, ...span }} name={`${plan}-${id}`} key={span.to} />;
}

/** Every step so far, under the heading of its round. */
function Rounds({ task, steps }: Pick<Props, "task" | "steps">) {
  if (steps.length === 0) return <p class="dim">Nobody has begun it yet.</p>;
  return steps.map((step, index) => [
    step.round !== steps[index - 1]?.round && <h3 class="round" key="round">Round {step.round}</h3>,
    <Step step={step} textPath={pathOf("text", { id: task.task_id, part: "step", index })} key={index} />,
  ]);
}

function Step({ step, textPath }: { step: Props["steps"][number]; textPath: string }) {
  const { now } = usePage();
  const { kind, agent, outcome, run, text, command, cost_usd, ended_at } = step;
  const tone = outcome ?? (ended_at ? "answer" : "running");
  const hasAgent = kind === "work" || kind === "review";
  return (
    <div class={`step ${tone}`}>
      <div class="heading">
        <h4>
          {kind === "answer" && !text ? "Requeued by you" : STEP_TITLES[kind]}
          {hasAgent && ` by ${agent}`}{" "}
          {run && <span class={`badge ${tone}`}>{outcome ? describeOutcome(outcome) : "running"}</span>}
        </h4>
        {text && <CopyButton path={textPath} />}
      </div>
      <p class="facts">
        <span>{clock(step.started_at, now)}</span>
        {run && <span>{duration(step, now)}</span>}
        {hasAgent && cost_usd !== null && <span>{words.costText(step)}</span>}
        {step.flaky && <span>passed only when repeated</span>}
        {command && <code>{command}</code>}
      </p>
      {text && (command ? <Output text={text.text} /> : <ProseView prose={text} />)}
      {run && <FoldedTranscript id={run} startsOpen={!ended_at || outcome === "crashed"} />}
    </div>
  );
}
