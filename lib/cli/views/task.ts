import type { RunReport } from "../../bus/runs/rows.ts";
import { describeNeed } from "../../plans/wording.ts";
import {
  costText,
  earlierHistory,
  factsOf,
  reasonOf,
  relative,
  relativeTimes,
} from "../../status/wording/display.ts";
import type { ReplyOf } from "../../bus/operations.ts";
import { type Canvas, eventLines } from "./lists.ts";
import { fit, type Line, tinted, wrap } from "./screen.ts";

const MOST_LINES = 20;

export function taskView(task: ReplyOf<"show">, { now, width, program }: Canvas): Line[] {
  const { explanation: why } = task;
  const earlier = earlierHistory(task, program);
  const needs = (title: string, ids: string[]) =>
    ids.length > 0 ? wrap([[title, "dim"]], ids.join(", "), width) : [];
  const whole = `${program} show ${task.task_id} --json`;
  return [
    ...wrap([tinted(task.status), "  "], [task.task_id, "bold"], width),
    ...wrap([], [factsOf(task, now).join("; "), "dim"], width),
    ...needs("after ", task.after.filter((id) => !task.review_of.includes(id))),
    ...needs("review of ", task.review_of),
    [],
    ...(why.cause === "plan_need" ? describeNeed(why.facts.need, relativeTimes(now)) : reasonOf(task, now))
      .split("\n").flatMap((line) => wrap([], line, width)),
    [["$ ", "dim"], [task.next, "cyan"]],
    ...excerpt("Payload", task.payload, whole, width),
    ...task.answer === null ? [] : excerpt("Your answer", task.answer, whole, width),
    ...task.results.flatMap(({ author, attempt, at, forced, content }) => {
      const title = `Result by ${author} (${forced ? "forced" : `attempt ${attempt}`}, ${relative(at, now)})`;
      return excerpt(title, content, whole, width);
    }),
    ...runLines(task.runs, { now, width, program }),
    [],
    [["History", "bold"]],
    ...earlier ? wrap(["  "], [`… for all of it: ${earlier}`, "dim"], width) : [],
    ...eventLines(task.history, width, (at) => relative(at, now), false),
  ];
}

function runLines(runs: RunReport[], { now, width, program }: Canvas): Line[] {
  const lines = runs.flatMap((run) => {
    const { id, agent, outcome, started_at, cost_usd, detail } = run;
    const facts = [`run ${id} by ${agent}`, relative(started_at, now), cost_usd !== null && costText(run)];
    const story = facts.filter(Boolean).join(", ") + (detail ? `: ${detail}` : "");
    return wrap(["  ", ...fit(tinted(outcome), 12)], story, width);
  });
  return runs.length > 0
    ? [[], [["Runs", "bold"]], ...lines, ["  To read one's output: ", [`${program} runs --log RUN`, "cyan"]]]
    : [];
}

function excerpt(title: string, text: string, whole: string, width: number): Line[] {
  const opening = text.slice(0, MOST_LINES * width);
  const lines = opening.trimEnd().split(/\r?\n/).flatMap((line) => wrap(["  "], line, width));
  const isCut = opening !== text || lines.length > MOST_LINES;
  return [
    [],
    ...wrap([], [title, "bold"], width),
    ...lines.slice(0, MOST_LINES),
    ...(isCut ? wrap(["  "], [`… for all of it: ${whole}`, "dim"], width) : []),
  ];
}
