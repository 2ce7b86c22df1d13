// A plan's report as the title and the description of a pull request.
import { plural } from "../../base/words.ts";
import { oneLine } from "../../clients/output/clip.ts";
import type { BranchCommit } from "../../plans/on-branch.ts";
import type { PlanReport } from "../../plans/report.ts";
import { BEGIN, END } from "../../plans/pull-request/text.ts";
import { describeLeftOut } from "../../plans/wording.ts";
import { describeFinal } from "../../status/wording/plan-story.ts";
import { mergedFacts, totalsOf } from "./plan.ts";

const ROUTINE = ["Goal", "Tasks"];

type Task = PlanReport["tasks"][number];

export interface Subject {
  report: PlanReport;
  goal: string;
  /** Oldest first. */
  commits: BranchCommit[];
  defuse(text: string): string;
}

export function isGreen({ state, final }: PlanReport): boolean {
  return state === "done" && final?.verdict !== "changes";
}

/** The goal's heading, or else the first commit's subject. */
export function titleOf({ goal, commits, defuse }: Subject): string {
  const more = commits.length > 1 ? ` (and ${plural(commits.length - 1, "more commit")})` : "";
  return oneLine(defuse(/^# (.+)/.exec(goal)?.[1] ?? commits[0]!.subject + more), 200);
}

/** To fit in `room` bytes, the longest section loses items. One that needs eyes does so only as a last resort. */
export function descriptionOf(subject: Subject, room: number) {
  const { report } = subject;
  const sections = Object.entries(sectionsOf(subject)).filter(([, items]) => items.length > 0)
    .map(([title, items]) => ({ title, items, cut: 0 }));
  const render = () =>
    [
      BEGIN,
      !isGreen(report) &&
      "**Not ready to merge: the plan is unfinished, or its final review has not approved.**",
      ...sections.flatMap(({ title, items, cut }) => [
        `### ${title}`,
        items.join("\n"),
        cut > 0 && `_Shortened to fit: ${cut} more left out._`,
      ]),
      `Made with iab: ${totalsOf(report)}.`,
      END,
    ].filter(Boolean).join("\n\n");
  const size = ({ items }: { items: string[] }) => items.join("").length;
  while (Buffer.byteLength(render()) > room && sections.some(size)) {
    const routine = sections.filter((part) => ROUTINE.includes(part.title) && size(part) > 0);
    const longest = (routine.length > 0 ? routine : sections).reduce((a, b) => size(a) > size(b) ? a : b);
    longest.cut += longest.items.splice(-Math.ceil(longest.items.length / 20)).length;
  }
  return { text: render(), isShortened: sections.some(({ cut }) => cut > 0) };
}

/** Each heading with its items, in Markdown. */
function sectionsOf({ report, goal, commits, defuse }: Subject): Record<string, string[]> {
  const { tasks, final, need } = report;
  const inline = (text: string) => oneLine(defuse(text), 2000).replace(/[\\`*_~$[\]|]/g, "\\$&");
  const item = (...lines: string[]) => `- ${lines.filter(Boolean).map(inline).join("\n  - ")}`;
  const perTask = (linesOf: (task: Task) => string[]) =>
    tasks.flatMap((task) => linesOf(task).map((line) => item(`${task.id}: ${line}`)));
  const told = (task: Task) =>
    item(`${task.commit!.slice(0, 7)} ${task.title}`, ...mergedFacts(task, "a person"));
  const merged = tasks.filter(({ status }) => status === "merged");
  const changed = merged.filter(({ evidence }) => evidence.old_tests === "changed");
  const own = commits.filter((commit) => !tasks.some(({ task_id }) => commit.tasks.includes(task_id)));
  const findings = need?.cause === "final" ? need.facts.text : "";
  return {
    "Goal": goal ? defuse(goal).split(/\r\n?|\n/).map((line) => `> ${line}`.trimEnd()) : [],
    "Not done": tasks.filter((task) => !merged.includes(task))
      .map(({ id, title, status }) => item(`${id}: ${title} (${status.replace("_", " ")})`)),
    "Tasks that change existing tests, so read these first": changed.map(told),
    "Tasks": merged.filter((task) => !changed.includes(task)).map(told),
    "Other commits, which iab did not test or review one by one": own
      .map(({ id, subject }) => item(`${id.slice(0, 7)} ${subject}`)),
    "Final review": final ? [item(describeFinal(final), findings)] : [],
    "Reviewers' notes": [
      ...perTask(({ notes }) => notes),
      ...final?.notes.map((note) => item(`branch: ${note}`)) ?? [],
    ],
    "Written by an agent, and left out": perTask((task) => describeLeftOut(task.left_out_reasons)),
  };
}
