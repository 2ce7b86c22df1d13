import * as words from "../../reply/display.ts";
import type { ReplyOf } from "../../reply/replies.ts";
import { badge, type Child, commandLine, html, note, taskHref, taskLink } from "./dom.ts";

export type Activity = NonNullable<words.Overview["activity"]>;

export function when(time: string, now: number): Element {
  return html("time.dim", { datetime: time, title: time }, words.relative(time, now));
}

export function summaryPanel(overview: words.Overview): Child {
  const isWell = overview.supervisors.length > 0 && !overview.paused;
  return [
    html(`span.light.${isWell ? "done" : "blocked"}`, {}, words.supervision(overview)),
    counts(overview.totals),
  ];
}

export function attentionPanel(overview: words.Overview, program: string, now: number): Child {
  const steps = words.firstSteps(overview, program);
  if (overview.attention.length === 0) {
    if (steps.length === 0) return note("Nothing needs you.");
    const rows = steps.map(([command, what]) =>
      html("li", {}, commandLine(command), html("span.dim", {}, what))
    );
    return [note("This bus has no tasks yet. To begin:"), html("ul.rows", {}, rows)];
  }
  const rows = overview.attention.map((concern) => {
    const { kind, task_id, since, next } = concern;
    const sentence = words.problemOf(concern, now);
    const text = task_id === null ? sentence : html("a.quiet", { href: taskHref(task_id) }, sentence);
    return html(
      "li",
      {},
      badge(kind),
      html("span.grows", {}, text, " ", since && when(since, now)),
      commandLine(next),
    );
  });
  return html("ul.rows.concerns", {}, rows);
}

export function agentsPanel(agents: words.AgentView[], now: number): Child {
  if (agents.length === 0) return note("No agent is known yet.");
  return html("ul.cards", {}, agents.map((agent) => agentCard(agent, now)));
}

function agentCard(agent: words.AgentView, now: number): Element {
  const presence = words.presenceWord(agent);
  const seen = agent.status === "asleep" && `seen ${words.relative(agent.last_seen, now)}`;
  const remarks = [agent.model, seen, ...words.doings(agent, now)].filter(Boolean);
  return html(
    "li",
    {},
    html("div.heading", {}, html("h3", {}, agent.agent), html(`span.light.${presence}`, {}, presence)),
    html("p", {}, counts(agent.queue) || html("span.dim", {}, "No tasks")),
    agent.holding.map((claim) =>
      html("p", {}, taskLink(claim.task_id), " ", html("span.dim", {}, words.leaseOf(claim, now)))
    ),
    remarks.length > 0 && note(remarks.join(" · ")),
  );
}

function counts(queue: words.Overview["totals"]): Element | false {
  const filled = Object.entries(queue).filter(([, amount]) => amount > 0);
  const parts = filled.map(([state, amount]) =>
    html(`span.${state}`, {}, html("b", {}, words.count(amount)), ` ${state}`)
  );
  return parts.length > 0 && html("span.counts", {}, parts);
}

export function tasksPanel(tasks: ReplyOf<"tasks">["items"], now: number): Child {
  if (tasks.length === 0) return note("No task found.");
  const rows = tasks.map((task) =>
    html(
      "li",
      {},
      badge(task.status),
      html("span.grows.clipped", {}, taskLink(task.task_id), " ", html("span.dim", {}, task.summary)),
      html("span.who.clipped", {}, task.agent),
      when(task.updated_at, now),
    )
  );
  return html("ul.rows.tasks", {}, rows);
}

export function messagesPanel(messages: Activity["messages"], now: number): Child {
  if (messages.length === 0) return note("No messages yet.");
  const rows = messages.map(({ author, recipient, topic, at, message }) =>
    html(
      "li",
      {},
      html("span.grows", {}, html("b", {}, author), html("span.dim", {}, ` → ${recipient ?? `#${topic}`}`)),
      when(at, now),
      html("p.text", {}, message),
    )
  );
  return html("ul.rows", {}, rows);
}

export function spendingPanel(agents: words.AgentView[], now: number): Child {
  // Instances that share a cap report the same account.
  const accounts = [...new Map(agents.map(({ budget }) => [budget.account, budget])).values()]
    .filter((budget) => budget.spent_usd !== 0 || budget.cap_usd !== null);
  if (accounts.length === 0) return note("No cost has been reported, and no agent has a cap.");
  const rows = accounts.map((budget) => {
    const { account, spent_usd, cap_usd, period, tokens, renews_at, at_cap } = budget;
    const remarks = [
      cap_usd === null ? "no cap" : { total: "", day: "today", month: "this month" }[period],
      tokens > 0 && `${words.count(tokens)} tokens`,
      renews_at && `renews ${words.relative(renews_at, now)}`,
    ];
    return html(
      "li",
      {},
      html(
        "span.grows",
        {},
        html("b", {}, account),
        " ",
        html("span.dim", {}, remarks.filter(Boolean).join(" · ")),
      ),
      words.spending(budget),
      cap_usd !== null && html(`progress.${at_cap ? "failed" : "claimed"}`, {
        max: cap_usd,
        value: spent_usd ?? 0,
        "aria-label": `${account}: ${words.spending(budget)}`,
      }),
    );
  });
  return html("ul.rows", {}, rows);
}
