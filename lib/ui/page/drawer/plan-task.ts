import { h } from "preact";
import * as words from "../../../status/wording/display.ts";
import { costOfEntry, type PlanEntry, storyOf } from "../../../status/wording/plan-story.ts";
import { summariseNeed } from "../../../plans/wording.ts";
import { replaceAddress } from "../address.ts";
import type { PageState } from "../context.ts";
import { badge, type Child, facts, html } from "../dom.ts";
import { cancelButton } from "../widgets/action.ts";
import { Approval, noteShown } from "../widgets/approval.ts";
import { commandBox } from "../widgets/copy.ts";
import { AnswerForm } from "../widgets/mutations.ts";
import { Changes } from "./changes.ts";
import { Rounds } from "./rounds.ts";
import { dependencyLinks, historyList, payloadView, requeueButton, type ShownTask } from "./task-parts.ts";

type PlanPart = NonNullable<ShownTask["inPlan"]> & { entry: PlanEntry };

export function planTask(task: ShownTask, inPlan: PlanPart, { now, address }: PageState): Child {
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
      type: "button",
      "aria-pressed": name === tab,
      onClick: () => replaceAddress({ task: task_id, tab: name }),
    }, title)
  );
  if (tab === "changes") noteShown(task_id, entry.work?.commit);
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
        mayApprove && h(Approval, { task_id, latest: entry.work?.commit }),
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
