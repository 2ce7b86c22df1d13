import type { RunReport } from "../../bus/runs/rows.ts";
import { describeNeed } from "../../plans/wording.ts";
import * as words from "../../status/wording/display.ts";
import type { ReplyOf } from "../../bus/operations.ts";
import { eventLines } from "./lists.ts";
import { type Canvas, fit, type Line, tinted, wrap } from "./screen.ts";

const MOST_LINES = 20;

export function taskView(task: ReplyOf<"show">, { now, width, program }: Canvas): Line[] {
  const { explanation: why } = task;
  const earlier = words.earlierHistory(task, program);
  const needs = (title: string, ids: string[]) =>
    ids.length > 0 ? wrap([[title, "dim"]], ids.join(", "), width) : [];
  // The heading names the task, so its events need not.
  const history = task.history.map((event) => ({ ...event, task_id: null }));
  const whole = `${program} show ${task.task_id} --json`;
  return [
    ...wrap([tinted(task.status), "  "], [task.task_id, "bold"], width),
    ...wrap([], [words.factsOf(task, now).join("; "), "dim"], width),
    ...needs("after ", task.after.filter((id) => !task.review_of.includes(id))),
    ...needs("review of ", task.review_of),
    [],
    ...(why.cause === "plan_need"
      ? describeNeed(why.facts.need, words.relativeTimes(now))
      : words.reasonOf(task, now))
      .split("\n").flatMap((line) => wrap([], line, width)),
    [["$ ", "dim"], [task.next, "cyan"]],
    ...excerpt("Payload", task.payload, whole, width),
    ...task.answer === null ? [] : excerpt("Your answer", task.answer, whole, width),
    ...task.results.flatMap(({ author, attempt, at, forced, content }) => {
      const title = `Result by ${author} (${forced ? "forced" : `attempt ${attempt}`}, ${
        words.relative(at, now)
      })`;
      return excerpt(title, content, whole, width);
    }),
    ...runLines(task.runs, { now, width, program }),
    [],
    [["History", "bold"]],
    ...earlier ? wrap(["  "], [`… for all of it: ${earlier}`, "dim"], width) : [],
    ...eventLines(history, width, (at) => words.relative(at, now)),
  ];
}

function runLines(runs: RunReport[], { now, width, program }: Canvas): Line[] {
  const lines = runs.flatMap((run) => {
    const { id, agent, outcome, started_at, cost_usd, detail } = run;
    const facts = [
      `run ${id} by ${agent}`,
      words.relative(started_at, now),
      cost_usd !== null && words.costText(run),
    ];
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
