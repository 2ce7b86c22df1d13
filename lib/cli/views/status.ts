import type { Session } from "../../connect/session.ts";
import { describeBus } from "../../project/bus-location.ts";
import * as words from "../../status/wording/display.ts";
import { type Canvas, fit, type Line, type Span, table, tinted, wrap } from "./screen.ts";

const KIND_WIDTH = 11;

export function statusView(overview: words.Overview, session: Session, width: number): Line[] {
  const now = Date.parse(overview.now);
  const { program } = session.surroundings;
  const steps = words.firstSteps(overview, program);
  const sections = [
    steps.length > 0 && overview.attention.length === 0
      ? welcome(steps, width)
      : attention(overview, { now, width, program }),
    overview.agents.length > 0 ? agents(overview.agents, now, width) : [],
    footer(overview, describeBus(session.location), program, width),
  ];
  return sections.filter((lines) => lines.length > 0).flatMap((lines) => [[], ...lines]).slice(1);
}

function welcome(steps: [string, string][], width: number): Line[] {
  const longest = Math.max(...steps.map(([command]) => command.length));
  return [
    [["This bus has no tasks yet. To begin:", "bold"]],
    ...steps.flatMap(([command, what]) => wrap(["  ", [command.padEnd(longest + 3), "cyan"]], what, width)),
  ];
}

function attention({ attention }: words.Overview, { now, width, program }: Canvas): Line[] {
  if (attention.length === 0) return [[["Nothing needs you.", "green"]]];
  const readers = new Set(
    attention.flatMap(({ task_id, cause }) =>
      task_id ? "show TASK" : cause === "plan" ? "plan show NAME" : []
    ),
  );
  return [
    [["Needs you", "bold"]],
    ...attention.flatMap((concern): Line[] => [
      ...wrap(
        ["  ", ...fit(tinted(concern.kind), KIND_WIDTH)],
        words.problemOf(concern, now) + (concern.since ? ` (${words.relative(concern.since, now)})` : ""),
        width,
      ),
      // Never cut or broken, so that it can be copied.
      [" ".repeat(KIND_WIDTH + 2), ["$ ", "dim"], [concern.next, "cyan"]],
    ]),
    ...[...readers].flatMap((command) => wrap(["  "], [`To read more: ${program} ${command}`, "dim"], width)),
  ];
}

function agents(agents: words.AgentView[], now: number, width: number): Line[] {
  const amount = (value: number, style?: "red"): Span =>
    value === 0 ? ["-", "dim"] : [words.count(value), style];
  const [heading, ...rows] = table(
    [
      { title: "AGENT", shrinks: true },
      { title: "PRESENCE" },
      ...["QUEUED", "BLOCKED", "DONE", "FAILED", "SPENT"].map((title) => ({ title, right: true })),
    ],
    agents.map((agent) => [
      [agent.agent, "bold"],
      tinted(words.presenceWord(agent)),
      amount(agent.queue.queued),
      amount(agent.queue.blocked),
      amount(agent.queue.done),
      amount(agent.queue.failed + agent.queue.dead, "red"),
      [words.spending(agent.budget), agent.budget.at_cap ? "red" : undefined],
    ]),
    width,
  );
  return [heading!, ...agents.flatMap((agent, at) => [rows[at]!, ...details(agent, now, width)])];
}

function details(agent: words.AgentView, now: number, width: number): Line[] {
  const unseen = agent.queue.claimed - agent.holding.length;
  const notes = [...(unseen > 0 ? [`holds ${unseen} more`] : []), ...words.doings(agent, now)];
  return [
    ...agent.holding.flatMap((claim) =>
      wrap(["  ", ["holds ", "cyan"]], `${claim.task_id} (${words.leaseOf(claim, now)})`, width)
    ),
    ...(notes.length > 0 ? wrap(["  "], [notes.join("; "), "dim"], width) : []),
  ];
}

function footer(overview: words.Overview, bus: string, program: string, width: number): Line[] {
  const totals = Object.entries(overview.totals).filter(([, amount]) => amount > 0)
    .map(([state, amount]) => `${words.count(amount)} ${state}`);
  const isUp = overview.supervisors.length > 0;
  const remedy = overview.paused ? ` (${program} resume)` : isUp ? "" : ` (${program} supervise)`;
  return [
    ...(totals.length > 0 ? wrap(["Tasks: "], totals.join(", "), width) : []),
    ...wrap([], [words.supervision(overview) + remedy, remedy ? "yellow" : "green"], width),
    ...wrap([["Bus: ", "dim"]], [bus, "dim"], width),
  ];
}
