// What `plan check` prints.
import { listSome, plural } from "../../base/words.ts";
import { branchOf } from "../../plans/state/tables.ts";
import type { LoadedPlan } from "../../plans/file/load.ts";
import { money } from "../../status/wording/display.ts";
import { describeForecast, type Forecast } from "./plan-forecast.ts";
import { type Line, table, wrap } from "./screen.ts";

/** With fewer tasks to do than this, `--groups` saves little. */
const MANY_TASKS = 6;

type CheckedPlan = ReturnType<typeof checkedPlan> & { paid_runs: Forecast };

/** Every setting that is in force, and each task. `done` has the ids of those that the file marks as done. */
export function checkedPlan(plan: LoadedPlan, { input, done }: { input: { base: string }; done: string[] }) {
  const { name, settings, written, config: { setup, verify, copy, taskVerify } } = plan;
  const ownVerify = new Map(taskVerify);
  const tasks = plan.tasks.map(({ id, title, text, after, agents, reviewers }, at) => ({
    id,
    title,
    text,
    line: Number(written.tasks[at]!.place.split(":").at(-1)),
    after,
    agents,
    reviewers,
    verify: ownVerify.get(id) ?? null,
    done: done.includes(id),
  }));
  const everyone = (role: "agents" | "reviewers") => [...new Set(tasks.flatMap((task) => task[role]))];
  return {
    budget_usd: null as number | null,
    agents: everyone("agents"),
    reviewers: everyone("reviewers"),
    protect: [] as string[],
    env: [] as string[],
    writable: [] as string[],
    allow: [] as string[],
    tests: [] as string[],
    ...settings,
    name,
    branch: branchOf(name),
    base: input.base,
    setup,
    verify,
    copy,
    shape: written.shape,
    shared: written.shared,
    tasks_with_groups: written.openGroups ?? null,
    tasks,
  };
}

/** Exact, in the form that a plan takes. */
function duration(seconds: number): string {
  return seconds % 3600 === 0
    ? `${seconds / 3600}h`
    : seconds % 60 === 0
    ? `${seconds / 60}m`
    : `${seconds}s`;
}

export function checkView(plan: CheckedPlan, next: string, width: number): Line[] {
  const fact = (name: string, value: string) =>
    value.split("\n").flatMap((line, at) =>
      wrap(["  ", [(at === 0 ? name : "").padEnd(10), "dim"]], line, width)
    );
  const limits = `${plural(plan.parallel, "agent step")} at once, ${plural(plan.rounds, "round")} a task, ` +
    (plan.budget_usd === null ? "no budget" : `a budget of ${money(plan.budget_usd)}`);
  const ownReview =
    { human: "you", off: "nobody", any: "any agent, its author if no other can", agent: "" }[plan.review];
  const toDo = plan.tasks.filter(({ done }) => !done).length;
  const grouped = plan.tasks_with_groups ?? toDo;
  const sections = plan.shared.replace(/^```[^]*?^```/gm, "").match(/(?<=^#{1,3} ).+/gm) ?? [];
  const hasKeys = plan.shape === "task headings";
  return [
    ...wrap(
      [],
      `OK: ${plan.name} has ${plural(plan.tasks.length, "task")}, for ${plan.branch} from ${
        plan.base.slice(0, 7)
      }.`,
      width,
    ),
    ...fact("read as", `${plan.shape}: ${toDo} to do, ${plan.tasks.length - toDo} done`),
    ...sections.length > 0 ? fact("not tasks", listSome(sections, 20)) : [],
    ...fact("setup", plan.setup || "none"),
    ...fact("verify", plan.verify || "none, so the work is not tested"),
    ...fact("review", ownReview || "another agent"),
    ...fact("limits", limits),
    ...fact("cost", describeForecast(plan.paid_runs)),
    ...fact(
      "timeout",
      `${duration(plan.timeout)} for an agent's step, ${duration(plan.verify_timeout)} for a command`,
    ),
    ...fact(
      "checks",
      `evidence ${plan.evidence}, final review ${plan.final_review}, sandbox ${plan.sandbox}, ` +
        `hooks ${plan.hooks}, sign ${plan.sign}`,
    ),
    ...plan.escalate_after ? fact("escalate", `after ${plural(plan.escalate_after, "failed round")}`) : [],
    ...(["tests", "allow", "writable"] as const).flatMap((key) =>
      plan[key].length > 0 ? fact(key, plan[key].join(", ")) : []
    ),
    ...(["protect", "copy", "env"] as const).flatMap((key) => fact(key, plan[key].join(", ") || "none")),
    ...hasKeys ? [] : [...fact("agents", plan.agents.join(", ")), [], ...taskTable(plan, width)],
    ...(hasKeys ? plan.tasks : []).flatMap(({ id, title, after, agents, reviewers, verify, done }): Line[] =>
      done ? [[], ...wrap([[id, "bold"], ": "], `${title} (done, so it does not run)`, width)] : [
        [],
        ...wrap([[id, "bold"], ": "], title, width),
        ...fact("after", after.join(", ") || "none"),
        ...fact("agent", agents.join(", ")),
        ...reviewers.length > 0 ? fact("reviewer", reviewers.join(", ")) : [],
        ...verify ? fact("verify", verify) : [],
      ]
    ),
    [],
    ...toDo >= MANY_TASKS && grouped < toDo
      ? wrap([], `Each task is a paid run. With --groups, these ${toDo} would be ${grouped}.`, width)
      : [],
    ["Next: ", [next, "cyan"]],
  ];
}

/** One row for each task, to hold against the file. */
function taskTable({ tasks }: CheckedPlan, width: number): Line[] {
  const columns = [
    { title: "LINE", right: true },
    { title: "STATE" },
    { title: "TASK", shrinks: true },
    { title: "AFTER", shrinks: true },
    { title: "TITLE", fills: true },
  ];
  const rows = tasks.map(({ line, done, id, after, title }) => [
    `${line}`,
    done ? "done" : "to do",
    id,
    after.length > 2 ? `${after[0]} +${after.length - 1}` : after.join(", ") || "none",
    title,
  ]);
  return table(columns, rows, width);
}
