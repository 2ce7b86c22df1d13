import { h } from "preact";
import * as words from "../../../reply/display.ts";
import { summariseNeed } from "../../../reply/plans.ts";
import type { Answers } from "../../reads/reads.ts";
import { replaceAddress, taskLink } from "../address.ts";
import { type PageState, usePage } from "../context.ts";
import { badge, type Child, facts, html } from "../dom.ts";
import { costOfEntry, type PlanEntry, storyOf } from "../../../reply/plan-story.ts";
import { pathOf, useRead, whenRead } from "../requests.ts";
import { ago, clock } from "../times.ts";
import { cancelButton } from "../widgets/action.ts";
import { commandBox } from "../widgets/copy.ts";
import { AnswerForm, DeedButton, MoveControl } from "../widgets/deeds.ts";
import { titledText } from "../widgets/text.ts";
import { Changes } from "./changes.ts";
import { Rounds } from "./rounds.ts";
import { FoldedTranscript, runFacts } from "./run.ts";
const RUNS_UNFOLDED = 3;

export type ShownTask = Answers["task"];

export function TaskPanel({ id }: { id: string }): Child {
  const page = usePage();
  return whenRead(useRead("task", { id }, page.overview.now), (task) => {
    const { inPlan } = task;
    return inPlan?.entry
      ? planTask(task, { ...inPlan, entry: inPlan.entry }, page)
      : ordinaryTask(task, page);
  });
}

function ordinaryTask(task: ShownTask, page: PageState): Child {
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

function planTask(task: ShownTask, inPlan: PlanPart, { now, address }: PageState): Child {
  const { task_id, status } = task;
  const { entry, plan } = inPlan;
  const tabs = {
    rounds: ["Rounds", () => h(Rounds, { task_id, steps: inPlan.steps })],
    changes: [
      `Changes${entry.files.length > 0 ? ` (${entry.files.length})` : ""}`,
      () => h(Changes, { plan, entry }),
    ],
    text: ["Task", () => payloadView(task)],
    history: ["History", () => historyList(task, now)],
  } as const;
  const tab = Object.hasOwn(tabs, address.tab!) ? address.tab as keyof typeof tabs : "rounds";
  const tabButtons = Object.entries(tabs).map(([name, [title]]) =>
    html("button", {
      ...{ type: "button", "aria-pressed": name === tab },
      onClick: () => replaceAddress({ task: task_id, tab: name }),
    }, title)
  );
  const mayApprove = entry.work && entry.reviewer === null &&
    (status === "dead" || entry.status === "reviewing");
  return [
    html("h2", { id: "drawer-title" }, entry.title, " ", badge(entry.status)),
    facts(
      html("span.id", {}, task_id),
      storyOf(entry, now),
      entry.commit && html("span.id", {}, entry.commit.slice(0, 7)),
      entry.cost_usd !== null && costOfEntry(entry),
    ),
    dependencyLinks(task),
    html(
      `div.standing.${entry.status}`,
      {},
      entry.need && html("p", {}, summariseNeed(entry.need, words.relativeTimes(now))),
      h(AnswerForm, { task_id, isWanted: status === "dead" }),
      status !== "done" && html(
        "div.controls",
        {},
        mayApprove && h(DeedButton, { name: "Approve", deed: { call: "approve", input: { task_id } } }),
        (status === "cancelled" || (status === "dead" && entry.need?.cause !== "review")) &&
          requeueButton(task_id),
        status !== "cancelled" && cancelButton(task_id),
        entry.needs && commandBox(entry.needs.next),
      ),
    ),
    html("nav.tabs", {}, tabButtons),
    tabs[tab][1](),
  ];
}

type PlanPart = NonNullable<ShownTask["inPlan"]> & { entry: PlanEntry };

function requeueButton(task_id: string): Child {
  return h(DeedButton, { name: "Requeue", deed: { call: "requeue", input: { task_id } } });
}

function dependencyLinks({ after, review_of }: ShownTask): Child {
  const links = (title: string, ids: string[]) =>
    ids.length > 0 && html("p.dim", {}, title, ids.map((id) => [" ", taskLink(id)]));
  return [links("After", after.filter((id) => !review_of.includes(id))), links("Review of", review_of)];
}

function payloadView({ task_id, payload }: ShownTask): Child {
  return titledText(
    html("h3", {}, "Task"),
    payload,
    pathOf("text", { id: task_id, part: "payload" }),
    task_id,
  );
}

function historyList({ history }: ShownTask, now: number): Child {
  const rows = history.map((entry) =>
    html(
      "li",
      {},
      badge(entry.event),
      html("span.grows", {}, entry.agent, " ", html("span.dim", {}, words.detailOf(entry))),
      html("time.dim", {}, clock(entry.at, now)),
    )
  );
  return html("ol.rows", {}, rows);
}
