import { detailOf, reasonOf, relative } from "../../reply/display.ts";
import type { ReplyOf } from "../../reply/replies.ts";
import { badge, type Child, commandLine, html, note, taskLink } from "./dom.ts";
import { when } from "./panels.ts";

export function taskPanel(task: ReplyOf<"show">, now: number): Child {
  const links = (title: string, ids: string[]) =>
    ids.length > 0 && html("p", {}, title, ids.map((id) => [" ", taskLink(id)]));
  const history = task.history.map((entry) => {
    const { at, event, agent } = entry;
    const what = html("span.dim", {}, detailOf(entry));
    return html("li", {}, badge(event), html("span.grows", {}, agent, " ", what), when(at, now));
  });
  return [
    html("h2", { id: "task-title" }, task.task_id, " ", badge(task.status)),
    note(
      `Pushed ${relative(task.created_at, now)}${task.sender ? ` by ${task.sender}` : ""} for ${task.agent}`,
      ` · priority ${task.priority} · attempts: ${task.attempts} made, ${task.attempts_left} left`,
    ),
    links("After", task.after.filter((id) => !task.review_of.includes(id))),
    links("Review of", task.review_of),
    html("p", {}, reasonOf(task, now), " ", commandLine(task.next)),
    html("h3", {}, "Payload"),
    html("pre", { tabindex: 0 }, task.payload),
    task.results.toReversed().map(({ author, attempt, forced, at, status, content }) => [
      html("h3", {}, `Result by ${author}, ${forced ? "forced" : `attempt ${attempt}`} `, when(at, now)),
      html(`pre.result.${status}`, { tabindex: 0 }, content),
    ]),
    html("h3", {}, "History"),
    html("ol.rows", {}, history),
  ];
}
