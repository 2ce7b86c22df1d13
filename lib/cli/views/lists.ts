// The terminal forms of `tasks`, `log`, `presence`, `runs`, `budget` and `machines`.
import type { Session } from "../../connect/session.ts";
import * as words from "../../status/wording/display.ts";
import type { ReplyOf } from "../../bus/operations.ts";
import { type Canvas, fit, type Line, table, tinted, wrap } from "./screen.ts";

// Enough for most names, so that the batches of a followed log line up.
const AGENT_WIDTH = 16;

type Events = ReplyOf<"events">["items"];

export function tasksView({ items, more }: ReplyOf<"tasks">, { now, width, program }: Canvas): Line[] {
  if (items.length === 0) return [[`No task found. To queue one: ${program} push AGENT ID TEXT`]];
  const lines = table(
    [
      { title: "TASK", shrinks: true },
      { title: "AGENT", shrinks: true },
      { title: "STATE" },
      { title: "PUSHED", right: true },
      { title: "PAYLOAD", fills: true },
    ],
    items.map((task) => [
      [task.task_id, "bold"],
      task.agent,
      tinted(task.status),
      words.relative(task.created_at, now),
      [task.summary, "dim"],
    ]),
    width,
  );
  return more ? [...lines, [[`These are the latest ${items.length}; -n N lists more.`, "dim"]]] : lines;
}

export function logView(events: Events, { now, width }: Canvas): Line[] {
  if (events.length === 0) return [["The journal has nothing on this yet."]];
  return eventLines(events, width, (at) => words.relative(at, now));
}

/** Lines that stay on the screen show the time of day, since "now" would soon be untrue. */
export function liveLogView(events: Events, { now, width }: Canvas): Line[] {
  const isToday = (at: string) => new Date(at).toDateString() === new Date(now).toDateString();
  const when = (at: string) =>
    isToday(at) ? new Date(at).toTimeString().slice(0, 8) : words.relative(at, now);
  return eventLines(events, width, when);
}

export function eventLines(events: Events, width: number, when: (at: string) => string): Line[] {
  const longest = events.reduce((most, { agent }) => Math.max(most, agent?.length ?? 0), AGENT_WIDTH);
  const agentWidth = Math.min(longest, Math.floor(width / 3));
  return events.flatMap((entry) =>
    wrap(
      [
        ...fit([when(entry.at), "dim"], 9, true),
        "  ",
        ...fit(tinted(entry.event), 10),
        ...fit(entry.agent ?? "", agentWidth),
        " ",
      ],
      [entry.task_id, words.detailOf(entry)].filter(Boolean).join(": "),
      width,
    )
  );
}

export function presenceView(agents: Awaited<ReturnType<Session["presence"]>>, canvas: Canvas): Line[] {
  if (agents.length === 0) return noAgents(canvas);
  return table(
    [
      { title: "AGENT", shrinks: true },
      { title: "PRESENCE" },
      { title: "SEEN", right: true },
      { title: "MODEL", shrinks: true },
      { title: "LEFT", right: true },
      { title: "SPECIALTIES", fills: true },
    ],
    agents.map((agent) => [
      [agent.agent, "bold"],
      tinted(words.presenceWord(agent)),
      words.relative(agent.last_seen, canvas.now),
      String(agent.model ?? "-"),
      agent.budget_left_usd === null ? ["no cap", "dim"] : words.money(agent.budget_left_usd),
      [agent.specialties].flat().join(", ") || (agent.description ?? ""),
    ]),
    canvas.width,
  );
}

export function runsView(runs: ReplyOf<"runs">, { now, width, program }: Canvas): Line[] {
  if (runs.length === 0) return [[`Nothing has been launched yet. To launch agents: ${program} supervise`]];
  const [heading, ...rows] = table(
    [
      { title: "RUN" },
      { title: "AGENT", shrinks: true },
      { title: "OUTCOME" },
      ...["STARTED", "TOOK", "COST"].map((title) => ({ title, right: true })),
    ],
    runs.map((run) => [
      run.id,
      [run.agent, "bold"],
      tinted(run.outcome),
      words.relative(run.started_at, now),
      words.span((run.ended_at === null ? now : Date.parse(run.ended_at)) - Date.parse(run.started_at)),
      run.ended_at === null && run.cost_usd === null ? "-" : words.costText(run),
    ]),
    width,
  );
  const story = (run: (typeof runs)[number]) => {
    const earlier = words.earlierTasks(run, program);
    const subject = run.data.tasks?.join(", ") ?? run.reason;
    const rest = earlier ? ` and earlier tasks (${earlier})` : "";
    return `for ${subject}${rest}${run.detail ? `: ${run.detail}` : ""}`;
  };
  return [
    heading!,
    ...runs.flatMap((run, at) => [rows[at]!, ...wrap(["  "], [story(run), "dim"], width)]),
    [],
    ["To read one's output: ", [`${program} runs --log RUN`, "cyan"]],
  ];
}

export function budgetView(budgets: ReplyOf<"budgets">["items"], canvas: Canvas): Line[] {
  if (budgets.length === 0) return noAgents(canvas);
  const { now, width, program } = canvas;
  const [heading, ...rows] = table(
    [
      { title: "AGENT", shrinks: true },
      ...["SPENT", "CAP", "LEFT", "TOKENS"].map((title) => ({ title, right: true })),
      { title: "FALLBACK", shrinks: true },
    ],
    budgets.map((
      { agent, spent_usd, cost_is_estimate, cap_usd, left_usd, period, tokens, at_cap, fallback },
    ) => [
      [agent, "bold"],
      words.costText({ cost_usd: spent_usd, cost_is_estimate }),
      cap_usd === null ? ["none", "dim"] : words.money(cap_usd) + (period === "total" ? "" : `/${period}`),
      left_usd === null ? ["-", "dim"] : [words.money(left_usd), at_cap ? "red" : "green"],
      tokens > 0 ? words.count(tokens) : ["-", "dim"],
      fallback ?? ["-", "dim"],
    ]),
    width,
  );
  const notesOn = ({ agent, account, unknown_cost_runs, at_cap, renews_at }: (typeof budgets)[number]) =>
    [
      account !== agent && `shares ${account}'s cap`,
      unknown_cost_runs > 0 && `runs of unknown cost: ${unknown_cost_runs}`,
      renews_at && `renews ${words.relative(renews_at, now)}`,
      at_cap && `to go on now: ${program} budget ${account} --reset`,
    ].filter((note) => typeof note === "string").flatMap((note) => wrap(["  "], [note, "dim"], width));
  return [heading!, ...budgets.flatMap((budget, at) => [rows[at]!, ...notesOn(budget)])];
}

export function machinesView(machines: ReplyOf<"machines">, { width, program }: Canvas): Line[] {
  if (machines.length === 0) return [[`No machine is paired. Start with: ${program} hub init --name HOST`]];
  return table(
    [{ title: "MACHINE", shrinks: true }, { title: "ROLE" }, { title: "PAIRED" }, {
      title: "AGENTS",
      fills: true,
    }],
    machines.map(({ machine, this_machine, role, paired_at, agents }) => [
      [this_machine ? `${machine} (this one)` : machine, "bold"],
      role,
      paired_at.slice(0, 10),
      agents.join(", ") || ["-", "dim"],
    ]),
    width,
  );
}

function noAgents({ program }: Canvas): Line[] {
  return [[`No agent is known yet. To write a roster: ${program} init`]];
}
