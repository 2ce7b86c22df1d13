import { h } from "preact";
import * as words from "../../../status/wording/display.ts";
import type { PageState } from "../context.ts";
import { badge, type Child, facts, html } from "../dom.ts";
import { pathOf } from "../requests.ts";
import { ago, clock } from "../times.ts";
import { cancelButton } from "../widgets/action.ts";
import { commandBox } from "../widgets/copy.ts";
import { AnswerForm, MoveControl } from "../widgets/mutations.ts";
import { titledText } from "../widgets/text.ts";
import { FoldedTranscript, runFacts } from "./run.ts";
import { dependencyLinks, historyList, payloadView, requeueButton, type ShownTask } from "./task-parts.ts";

const RUNS_UNFOLDED = 3;

export function ordinaryTask(task: ShownTask, page: PageState): Child {
  const { task_id, status, sender, agent, priority, attempts, attempts_left } = task;
  const { now } = page;
  const hasStopped = status === "failed" || status === "dead";
  const results = task.results.map(({ author, attempt, forced, at, status, content }, index) =>
    html(
      `div.result.${status}`,
      { key: index },
      titledText(
        html("h3", {}, `Result by ${author}, ${forced ? "forced" : `attempt ${attempt}`} `, ago(at, now)),
        content,
        pathOf("text", { id: task_id, part: "result", index }),
        `${task_id}-result`,
      ),
    )
  );
  const runs = task.runs.toReversed().map((run, index) =>
    html(
      "div.step",
      { key: run.id },
      html("h3", {}, `Run ${run.id} `, badge(run.outcome)),
      runFacts(run, now),
      h(FoldedTranscript, { id: run.id, isOpenAtFirst: index < RUNS_UNFOLDED && status !== "done" }),
    )
  );
  return [
    html("h2", { id: "drawer-title" }, task_id, " ", badge(status)),
    facts(
      `Pushed ${clock(task.created_at, now)}${sender ? ` by ${sender}` : ""} for ${agent}`,
      `priority ${priority}`,
      `attempts: ${attempts} made, ${attempts_left} left`,
    ),
    dependencyLinks(task),
    html(
      `div.standing.${status}`,
      {},
      html("p", {}, words.reasonOf(task, now)),
      h(AnswerForm, { task_id, isWanted: hasStopped }),
      html(
        "div.controls",
        {},
        (hasStopped || status === "cancelled") && requeueButton(task_id),
        status !== "done" && h(MoveControl, { task_id }),
        status !== "done" && status !== "cancelled" && cancelButton(task_id),
        commandBox(task.next),
      ),
    ),
    results.toReversed(),
    runs,
    payloadView(task),
    html("h3", {}, "History"),
    historyList(task, now),
  ];
}
