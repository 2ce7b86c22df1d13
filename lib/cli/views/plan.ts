// A plan on a terminal: while it runs, and afterwards.
import { BUS_NAME, OPERATOR } from "../../base/names.ts";
import { listSome, plural } from "../../base/words.ts";
import type { PlanReport } from "../../plans/report.ts";
import { costText, relative, relativeTimes, span } from "../../status/wording/display.ts";
import { costOfEntry, costOfPlan } from "../../status/wording/plan-story.ts";
import {
  describeEvidence,
  describeHolds,
  describeLeftOut,
  describeNeed,
  quotesOutput,
  summariseNeed,
} from "../../plans/wording.ts";
import { describeFinal, describeReplay } from "../../status/wording/plan-story.ts";
import type { ReplyOf } from "../../bus/operations.ts";
import {
  type Canvas,
  type Column,
  fit,
  type Line,
  lineWidth,
  type Span,
  table,
  tinted,
  wrap,
} from "./screen.ts";

const MOST_FILES_NAMED = 6;
const MOST_LINES_OF_NEED = 12;

type Report = ReplyOf<"showPlan">;
type Task = Report["tasks"][number] & { is_rewritten?: boolean };

/** At most `height` lines, none of which wraps. Tasks that are under way or need a person are shown first. */
export function progressView(report: Report, width: number, height: number): Line[] {
  const now = Date.parse(report.now);
  const urgency = ({ step, need, status }: Task) => step ? 0 : need ? 1 : status === "merged" ? 3 : 2;
  const own = report.final?.run ? describeFinal(report.final) : describeReplay(report);
  const final: Line[] = own ? [[[own, "cyan"]]] : [];
  const room = Math.max(height - 3 - final.length, 1);
  const shown = new Set(report.tasks.toSorted((a, b) => urgency(a) - urgency(b)).slice(0, room));
  const rows = report.tasks.filter((task) => shown.has(task)).map((task): Span[] => [
    [task.id, "bold"],
    stateLabel(task.status),
    task.step && task.step.agent !== BUS_NAME ? task.step.agent : [task.authors.at(-1) ?? "", "dim"],
    task.rounds > 0 ? String(task.rounds) : "",
    task.started_at ? span(Date.parse(task.ended_at ?? report.now) - Date.parse(task.started_at)) : "",
    task.cost_usd === null ? "" : costOfEntry(task),
    [noteOn(task, now), task.need ? "yellow" : "dim"],
  ]);
  const columns: Column[] = [
    { title: "TASK", shrinks: true },
    { title: "STEP" },
    { title: "AGENT", shrinks: true },
    ...["ROUND", "TIME", "COST"].map((title) => ({ title, right: true })),
    { title: "", fills: true },
  ];
  const hidden = report.tasks.length - shown.size;
  const footer = `${totalsOf(report)}${
    hidden > 0 ? `; ${hidden} more tasks are not shown` : ""
  }. Ctrl-C pauses.`;
  return [...table(columns, rows, width - 1), ...final, [[footer, "dim"]] as Line].map((line) =>
    lineWidth(line) < width
      ? line
      : fit(line.map((part) => typeof part === "string" ? part : part[0]).join(""), width - 1)
  );
}

export function planView(report: PlanReport, { now, width, program }: Canvas): Line[] {
  const { name, state, tasks, branch } = report;
  const section = (title: string, lines: Line[]): Line[] =>
    lines.length > 0 ? [[], [[title, "bold"]], ...lines] : [];
  const command = (text: string): Line => ["    ", ["$ ", "dim"], [text, "cyan"]];
  const needLines = (subject: string, { need, needs }: Pick<Task, "need" | "needs">): Line[] => {
    const all = describeNeed(need!, relativeTimes(now)).split("\n").flatMap((line) =>
      wrap(["    "], line, width)
    );
    const cut = wrap(["    "], [`… for all of it: ${program} plan show ${name} --json`, "dim"], width);
    const lines = all.length <= MOST_LINES_OF_NEED
      ? all
      : quotesOutput(need!)
      ? [all[0]!, ...cut, ...all.slice(-MOST_LINES_OF_NEED)]
      : [...all.slice(0, MOST_LINES_OF_NEED), ...cut];
    return [...wrap(["  "], [subject, "red"], width), ...lines, command(needs!.next)];
  };
  // Tasks that wait for the same thing are named together.
  const ownNeeds = tasks.filter(({ needs }) => needs && needs.text !== report.needs?.text);
  const needy = [...Map.groupBy(ownNeeds, ({ needs }) => JSON.stringify(needs)).values()];
  const merged = tasks.filter(({ status }) => status === "merged");
  const changed = merged.filter(({ evidence }) => evidence.old_tests === "changed");
  const labelled = (id: string, lines: string[]) =>
    lines.flatMap((line) => wrap(["  ", [id, "yellow"], ": "], line, width));
  const perTask = (linesOf: (task: Task) => string[]) =>
    tasks.flatMap((task) => labelled(task.id, linesOf(task)));
  const [nextHeading = "", ...nextCommands] = nextSteps(report, program);
  const rest = tasks.filter((task) => task.status !== "merged" && !ownNeeds.includes(task));
  return [
    ...wrap([[name, "bold"], "  ", stateLabel(state), "  "], totalsOf(report), width),
    ...report.replay ? wrap([], describeReplay(report)!, width) : [],
    ...section("Needs you", [
      ...report.needs ? needLines("the plan", report) : [],
      ...needy.flatMap(([first, ...others]) => [
        ...needLines(
          others.length > 0 ? listSome([first!, ...others].map(({ id }) => id)) : headingOf(first!),
          first!,
        ),
        ...first!.work && others.length === 0 ? [command(`${program} plan diff ${name} ${first!.id}`)] : [],
        ...first!.ended_at && !first!.commit ? [command(`${program} take ${first!.task_id}`)] : [],
      ]),
    ]),
    ...section(
      "Merged with changes to existing tests, so read these first",
      changed.flatMap((task) => mergedLines(task, width)),
    ),
    ...section(
      "Merged",
      merged.filter((task) => !changed.includes(task)).flatMap((task) => mergedLines(task, width)),
    ),
    ...section("Final review", report.final?.verdict ? wrap(["  "], describeFinal(report.final), width) : []),
    ...section("Reviewers' notes", [
      ...perTask(({ notes }) => notes),
      ...labelled("branch", report.final?.notes ?? []),
    ]),
    ...section(
      "Refused to an agent; `allow` in the plan permits more commands",
      perTask(({ refused }) => refused),
    ),
    ...section(
      "Not merged",
      rest.flatMap((task) =>
        wrap(["  ", stateLabel(task.status), "  "], `${headingOf(task)}${waitOf(task, report, now)}`, width)
      ),
    ),
    ...section(
      "Written by an agent, and left out",
      tasks.flatMap(({ id, left_out_reasons, recover }) => [
        ...labelled(id, describeLeftOut(left_out_reasons, 50)),
        ...recover ? [command(recover)] : [],
      ]),
    ),
    ...section("Your edits that no commit has yet", report.unsaved_folders.map((path) => ["  ", path])),
    ...report.previous_tip
      ? [[], [`Before it was last replayed, ${branch} was at ${report.previous_tip}.`]]
      : [],
    ...section(nextHeading, nextCommands.map(command)),
  ];
}

/** What the user most likely wants next: a heading, and up to two commands. */
function nextSteps(report: PlanReport, program: string): string[] {
  const { name, branch, base_branch, behind, merged, replay, state } = report;
  const diff = merged > 0 ? [`${program} plan diff ${name}`] : [];
  if (replay) return [""];
  if (merged > 0 && report.is_in_base) {
    return [
      `${base_branch} has the work on ${branch}`,
      ...state === "done" ? [`${program} plan clean ${name}`] : [],
    ];
  }
  if (behind > 0) {
    return [
      `${base_branch} has ${plural(behind, "commit")} that ${branch} lacks`,
      ...diff,
      `${program} plan update ${name}`,
    ];
  }
  const ship = report.has_remote && state === "done" ? `${program} plan pr ${name}` : report.merge;
  return [`To read and take the work on ${branch}`, ...merged > 0 ? [...diff, ship] : []];
}

export function plansView(plans: ReplyOf<"plans">, { now, width, program }: Canvas): Line[] {
  if (plans.length === 0) return wrap([], `No plan has run here. To start one: ${program} do "TEXT"`, width);
  return table(
    [
      { title: "PLAN", shrinks: true },
      { title: "STATE" },
      ...["MERGED", "COST"].map((title) => ({ title, right: true })),
      { title: "CHANGED" },
    ],
    plans.map(({ name, state, merged, total, cost_usd, cost_is_estimate, updated_at }) => [
      [name, "bold"],
      stateLabel(state),
      `${merged} of ${total}`,
      costText({ cost_usd, cost_is_estimate }),
      relative(updated_at, now),
    ]),
    width,
  );
}

function mergedLines(task: Task, width: number): Line[] {
  const [story, evidence, changes] = mergedFacts(task, "you");
  return [
    ...wrap(["  ", [task.commit!.slice(0, 7), "green"], " "], headingOf(task), width),
    ...wrap([" ".repeat(10)], story, width),
    ...evidence ? wrap([" ".repeat(10)], evidence, width) : [],
    ...wrap([" ".repeat(10)], [changes, "dim"], width),
  ];
}

/** Who wrote and reviewed a task, its evidence, and its files. `user` is what to call the plan's user. */
export function mergedFacts(task: Task, user: string): [string, string, string] {
  const { authors, reviewer, files, deleted } = task;
  const isAuthors = reviewer === authors.at(-1);
  const caveat = !task.reviewer_wrote
    ? ""
    : isAuthors
    ? " (its author, in a fresh session)"
    : " (a co-author)";
  const story = [
    `by ${authors.join(" and ")}`,
    reviewer === OPERATOR
      ? `approved by ${user}`
      : reviewer
      ? `reviewed by ${reviewer}${caveat}`
      : "not reviewed",
    !task.tested ? "not tested" : task.flaky && "tests flaky",
    task.is_rewritten && `then rewritten by ${user}`,
    plural(task.rounds, "round"),
    task.cost_usd === null ? "cost unknown" : costOfEntry(task),
  ];
  const evidence = [
    ...describeEvidence(task.evidence),
    ...task.proofs.length > 0 ? [`a reviewer's finding is now a test: ${listSome(task.proofs)}`] : [],
    ...task.unproved.length > 0
      ? [`a reviewer's test did not reproduce its finding: ${listSome(task.unproved)}`]
      : [],
  ];
  const kept = files.filter((path) => !deleted.includes(path));
  const changes = [
    kept.length > 0 && `changed ${listSome(kept, MOST_FILES_NAMED)}`,
    deleted.length > 0 && `deleted ${listSome(deleted, 10 * MOST_FILES_NAMED)}`,
  ];
  const summary = task.absorbed
    ? "no commit of its own is left: another has its change, or a revision undid it"
    : changes.filter(Boolean).join("; ") || "changed no file";
  return [story.filter(Boolean).join(", "), evidence.join("; "), summary];
}

function stateLabel(state: Report["state"] | Task["status"]): Span {
  return tinted(state, state.replace("_", " "));
}

function headingOf({ id, title }: Task): string {
  return `${id}: ${title}`;
}

function waitOf(task: Task, { tasks }: Report, now: number): string {
  if (task.waits_for.length > 0) return ` (${describeHolds(task.waits_for, relativeTimes(now))})`;
  const open = task.after.filter((id) => tasks.find((other) => other.id === id)?.status !== "merged");
  return task.status === "waiting" && open.length > 0 ? ` (after ${listSome(open)})` : "";
}

function noteOn({ need, waits_for, step, title }: Task, now: number): string {
  if (need) return summariseNeed(need, relativeTimes(now));
  return waits_for.length > 0 ? describeHolds(waits_for, relativeTimes(now)) : step?.activity ?? title;
}

export function totalsOf(plan: Report): string {
  const { merged, total, cost_usd, created_at, updated_at, state, now } = plan;
  const took = span(Date.parse(state === "running" ? now : updated_at) - Date.parse(created_at));
  const cost = cost_usd === null ? "cost unknown" : costOfPlan(plan);
  const dropped = state === "done" && merged < total ? `, ${total - merged} dropped` : "";
  return `${merged} of ${plural(total, "task")} merged in ${took}${dropped}, ${cost}`;
}
