// A plan's task, step by step: the author's message, the tests' output, the findings and the verdict.
import { h } from "preact";
import * as words from "../../../status/wording/display.ts";
import { describeOutcome } from "../../../plans/wording.ts";
import type { Answers } from "../../reads/reads.ts";
import { usePage } from "../context.ts";
import { type Child, facts, html, note } from "../dom.ts";
import { pathOf } from "../requests.ts";
import { clock, lengthOf } from "../times.ts";
import { CopyButton } from "../widgets/copy.ts";
import { ProseView } from "../widgets/text.ts";
import { FoldedTranscript } from "./run.ts";

type ShownStep = NonNullable<Answers["task"]["inPlan"]>["steps"][number];

const TITLES = {
  work: "Work",
  verify: "Tests",
  review: "Review",
  merge: "Merge",
  save: "Saving",
  answer: "Your answer",
  approve: "Your approval",
};

export function Rounds({ task_id, steps }: { task_id: string; steps: ShownStep[] }): Child {
  const { now } = usePage();
  if (steps.length === 0) return note("Nobody has begun it yet.");
  return steps.map((step, index) => [
    step.round !== steps[index - 1]?.round && html("h3.round", {}, `Round ${step.round}`),
    stepView(step, pathOf("text", { id: task_id, part: "step", index }), now),
  ]);
}

function stepView(step: ShownStep, textPath: string, now: number): Child {
  const { kind, agent, outcome, run, text, command, cost_usd, ended_at } = step;
  const tone = outcome ?? (ended_at ? "answer" : "running");
  const hasAgent = kind === "work" || kind === "review";
  const title = html(
    "h4",
    {},
    `${TITLES[kind]}${hasAgent ? ` by ${agent}` : ""} `,
    run && html(`span.badge.${tone}`, {}, outcome ? describeOutcome(outcome) : "running"),
  );
  return html(
    `div.step.${tone}`,
    {},
    html("div.heading", {}, title, text && h(CopyButton, { path: textPath })),
    facts(
      clock(step.started_at, now),
      run && lengthOf(step, now),
      hasAgent && cost_usd !== null && words.money(cost_usd),
      step.flaky && "passed only when repeated",
      command && html("code", {}, command),
    ),
    text && h(ProseView, { prose: text }),
    run && h(FoldedTranscript, { id: run, isOpenAtFirst: !ended_at || outcome === "crashed" }),
  );
}
