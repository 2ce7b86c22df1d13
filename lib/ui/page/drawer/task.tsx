// The drawer for a task that no plan lists, and the parts that a plan's task shares with it.
import { planOfQueue } from "../../../plans/state/tables.ts";
import * as words from "../../../status/wording/display.ts";
import type { Answers } from "../../reads/reads.ts";
import { usePage } from "../connection.ts";
import { pathOf } from "../requests.tsx";
import { clock } from "../times.ts";
import { AnswerForm, CancelButton, MoveControl, RequeueButton } from "../widgets/controls.tsx";
import { Ago, Badge, Remarks, TaskLinks } from "../widgets/elements.tsx";
import { Command, TitledText } from "../widgets/text.tsx";
import { RunList } from "./run.tsx";

const RUNS_UNFOLDED = 3;

export type TaskProps = { task: Answers["task"] };

export function QueueTask({ task }: TaskProps) {
  const { now } = usePage();
  const { task_id, status } = task;
  const hasFailed = status === "failed" || status === "dead";
  const mayRequeue = hasFailed || status === "cancelled";
  // A plan has no more use for a task that has left its file, or whose replay is over.
  const isRetired = planOfQueue(task.agent) !== undefined;
  const results = task.results.map(({ author, attempt, forced, at, status, content }, index) => {
    const path = pathOf("text", { id: task_id, part: "result", index });
    return (
      <div class={`result ${status}`} key={index}>
        <TitledText prose={content} path={path} name={`${task_id}-result`}>
          Result by {author}, {forced ? "forced" : `attempt ${attempt}`} <Ago time={at} />
        </TitledText>
      </div>
    );
  });
  return (
    <>
      <h2 id="drawer-title">
        {task_id} <Badge word={status} />
      </h2>
      <p class="facts">{words.factsOf(task, now).map((fact, at) => <span key={at}>{fact}</span>)}</p>
      <DependencyLinks task={task} />
      <div class={`task-state ${status}`}>
        <p>{words.reasonOf(task, now)}</p>
        <AnswerForm task={task} isWanted={hasFailed} />
        {!isRetired && (
          <div class="controls">
            {mayRequeue && <RequeueButton task_id={task_id} />}
            {status !== "done" && <MoveControl task_id={task_id} holder={task.holder} />}
            {status !== "done" && status !== "cancelled" && <CancelButton task_id={task_id} />}
            <Command text={task.next} />
          </div>
        )}
      </div>
      <Remarks title="Your answer" tone="answer" lines={task.answer?.split(/\n+/) ?? []} />
      {results.toReversed()}
      <RunList runs={task.runs} unfolded={status === "done" ? 0 : RUNS_UNFOLDED} />
      <Payload task={task} />
      <h3>History</h3>
      <History task={task} />
    </>
  );
}

export function DependencyLinks({ task: { after, review_of } }: TaskProps) {
  return (
    <>
      <TaskLinks title="After" ids={after.filter((id) => !review_of.includes(id))} />
      <TaskLinks title="Review of" ids={review_of} />
    </>
  );
}

export function Payload({ task: { task_id: id, payload } }: TaskProps) {
  return (
    <TitledText prose={payload} path={pathOf("text", { id, part: "payload" })} name={id}>Task</TitledText>
  );
}

export function History({ task }: TaskProps) {
  const { now, program } = usePage();
  const earlier = words.earlierHistory(task, program);
  const rows = task.history.map((entry, index) => (
    <li key={index}>
      <Badge word={entry.event} />
      <span class="grows">
        {entry.agent} <span class="dim">{words.detailOf(entry)}</span>
      </span>
      <time class="dim">{clock(entry.at, now)}</time>
    </li>
  ));
  return (
    <ol class="rows">
      {earlier && (
        <li>
          For earlier events: <Command text={earlier} />
        </li>
      )}
      {rows}
    </ol>
  );
}
