// A plan: how far it is, what it needs, its graph and its tasks.
import { h } from "preact";
import { useState } from "preact/hooks";
import { BUS_NAME } from "../../../base/names.ts";
import * as words from "../../../status/wording/display.ts";
import { costOfEntry, costOfPlan, type PlanEntry, storyOf } from "../../../status/wording/plan-story.ts";
import type { Answers } from "../../reads/reads.ts";
import { replaceAddress, taskLink } from "../address.ts";
import { type PageState, usePage } from "../context.ts";
import { badge, type Child, html, paging, select } from "../dom.ts";
import { pathOf, useRead, whenRead } from "../requests.ts";
import { lengthOf } from "../times.ts";
import { commandBox } from "../widgets/copy.ts";
import { MutationButton } from "../widgets/mutations.ts";
import { concernList, planOfItem } from "./attention.ts";
import { Graph } from "./graph.ts";

const PAGE = 30;
const MOST_NODES = 40;
const STATUS_ORDER = ["merged", "merging", "reviewing", "verifying", "working", "needs_you", "cancelled"];

type Report = Answers["plan"];

export function PlanView({ name }: { name: string }): Child {
  const page = usePage();
  const { overview } = page;
  // What a running step does and costs changes with no event in the journal.
  const isRunning = page.plans.some((plan) => plan.name === name && plan.state === "running");
  const report = useRead("plan", { name }, isRunning ? overview.now : overview.seq);
  const needs = overview.attention.filter((item) => planOfItem(item) === name);
  return html(
    "section",
    { id: "plan" },
    whenRead(report, (plan) => [
      planHeading(plan, page),
      progressOf(plan, page.now),
      needs.length > 0 && concernList(needs, page),
      plan.tasks.some((task) => task.after.length > 0) && planGraph(plan),
      h(PlanTasks, { plan }),
    ]),
  );
}

function planHeading({ name, state, merged, branch }: Report, { plans }: PageState): Child {
  const isOver = state === "done" || state === "cancelled";
  const others = plans.toReversed().map((
    plan,
  ) => [plan.name, `${plan.name} (${plan.state.replace("_", " ")})`]);
  return html(
    "div.heading.wraps",
    {},
    html("h2", {}, name, " ", badge(state)),
    html(
      "div.controls",
      {},
      merged > 0 && commandBox(`git merge ${branch}`),
      merged > 0 &&
        html(
          "a.button",
          { href: pathOf("patch", { plan: name }), download: `${name}.patch` },
          "Download patch",
        ),
      state === "running" &&
        h(MutationButton, { name: "Pause plan", mutation: { call: "pausePlan", input: { name } } }),
      !isOver && h(MutationButton, {
        name: "Cancel plan",
        mutation: { call: "cancelPlan", input: { name } },
        question: `Cancel ${name}? What is merged stays, and unmerged work is kept.`,
      }),
      others.length > 1 && select("Plan", name, others, (plan) => replaceAddress({ plan })),
    ),
  );
}

function progressOf(plan: Report, now: number): Child {
  const { merged, total, tasks, budget_usd, state } = plan;

  const took = lengthOf({
    started_at: plan.created_at,
    ended_at: state === "running" ? null : plan.updated_at,
  }, now);
  const figure = (value: string, name: string) =>
    html("p", {}, html("b", {}, value), " ", html("span.dim", {}, name));
  const segments = STATUS_ORDER.map((status) => {
    const share = tasks.filter((task) => task.status === status).length / total;
    return html(`span.${status}`, { style: { width: `${100 * share}%` } });
  });
  return [
    html(
      "div.figures",
      {},
      figure(`${words.count(merged)} of ${words.count(total)}`, "merged"),
      figure(
        costOfPlan(plan),
        budget_usd === null ? "cost" : `of ${words.money(budget_usd)}`,
      ),
      figure(took, state === "running" ? "so far" : "in all"),
    ),
    html("div.segments", {}, segments),
  ];
}

/** For a large plan, only the tasks around the first unmerged one are drawn. */
function planGraph({ name, tasks }: Report): Child {
  const frontier = Math.max(tasks.findIndex((task) => task.status !== "merged"), 0);
  const first = Math.max(Math.min(frontier - MOST_NODES / 4, tasks.length - MOST_NODES), 0);
  const drawn = tasks.slice(first, first + MOST_NODES);
  const ids = new Set(drawn.map((task) => task.id));
  const nodes = drawn.map((task) => ({ ...task, name: task.id, remark: agentAt(task) ?? "" }));
  const edges = drawn.flatMap(({ after, task_id }) =>
    after.filter((id) => ids.has(id)).map((id) => ({ from: `${name}/${id}`, to: task_id }))
  );
  return [
    h(Graph, { nodes, edges, start: tasks[frontier]!.task_id }),
    drawn.length < tasks.length &&
    html(
      "p.legend",
      {},
      `Tasks ${first + 1} to ${first + drawn.length} of ${words.count(tasks.length)} are drawn.`,
    ),
  ];
}

/** In the file's order. If not all fit, those that need a person or are under way are among the ones shown. */
function PlanTasks({ plan: { tasks } }: { plan: Report }): Child {
  const { now } = usePage();
  const [limit, setLimit] = useState(PAGE);
  const urgent = tasks.filter(({ need, step }) => need || step).slice(0, limit);
  const shown = new Set([...new Set([...urgent, ...tasks.slice(0, limit)])].slice(0, limit));
  const rows = tasks.filter((task) => shown.has(task)).map((task) =>
    html(
      "li",
      { key: task.id },
      badge(task.status),
      html("span.grows", {}, taskLink(task.task_id, task.id), " ", task.title),
      html("span.story.dim", {}, storyOf(task, now)),
      html("span.cost", {}, task.cost_usd !== null && costOfEntry(task)),
    )
  );
  return [
    html("ul.rows.plan-tasks", {}, rows),
    shown.size < tasks.length && paging(shown.size, words.count(tasks.length), () => setLimit(4 * limit)),
  ];
}

function agentAt({ step, authors }: PlanEntry): string | undefined {
  return step && step.agent !== BUS_NAME ? step.agent : authors.at(-1);
}
