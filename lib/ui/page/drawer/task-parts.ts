// What the panels of a plan's task and of any other have in common.
import { h } from "preact";
import * as words from "../../../status/wording/display.ts";
import type { Answers } from "../../reads/reads.ts";
import { taskLink } from "../address.ts";
import { badge, type Child, html } from "../dom.ts";
import { pathOf } from "../requests.ts";
import { clock } from "../times.ts";
import { MutationButton } from "../widgets/mutations.ts";
import { titledText } from "../widgets/text.ts";

export type ShownTask = Answers["task"];

export function requeueButton(task_id: string): Child {
  return h(MutationButton, { name: "Requeue", mutation: { call: "requeue", input: { task_id } } });
}

export function dependencyLinks({ after, review_of }: ShownTask): Child {
  const links = (title: string, ids: string[]) =>
    ids.length > 0 && html("p.dim", {}, title, ids.map((id) => [" ", taskLink(id)]));
  return [links("After", after.filter((id) => !review_of.includes(id))), links("Review of", review_of)];
}

export function payloadView({ task_id, payload }: ShownTask): Child {
  return titledText(
    html("h3", {}, "Task"),
    payload,
    pathOf("text", { id: task_id, part: "payload" }),
    task_id,
  );
}

export function historyList({ history }: ShownTask, now: number): Child {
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
