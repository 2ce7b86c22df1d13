// Reads one task for the page's drawer.
import { BusError } from "../../base/errors.ts";
import { planOfQueue } from "../../plans/state/tables.ts";
import type { Session } from "../../connect/session.ts";
import { reportOf } from "../../plans/report.ts";
import { plainText, prose } from "./prose.ts";

const MOST_EVENTS = 2000;
/** With these outcomes a step's text is a command's output, so it is not read as Markdown. */
const PLAIN_OUTCOMES = ["passed", "failed", "conflict", "red_tip", "broken", "crashed"];

export async function readTask(session: Session, id: string) {
  const { payload, results, ...task } = await session.bus.call("show", { task_id: id });
  const plan = planOfQueue(task.agent);
  return {
    ...task,
    payload: prose(payload),
    results: results.map(({ content, ...result }) => ({ ...result, content: prose(content) })),
    inPlan: plan === undefined ? null : await readPlanPart(session, plan, id),
  };
}

/** All of a payload, a result or a step's text, byte for byte. */
export async function readExactText(
  { bus }: Session,
  id: string,
  part: string,
  index: number,
): Promise<Buffer> {
  const text = part === "step"
    ? (await bus.call("planSteps", { task_id: id }))[index]?.text
    : await bus.call("show", { task_id: id })
      .then((task) => part === "payload" ? task.payload : task.results[index]?.content);
  if (text === undefined) throw new BusError("not_found", `${id} has no such text.`);
  return Buffer.from(text);
}

/** A task's entry and steps in its plan. Null if the task was taken out of the plan's file. */
async function readPlanPart(session: Session, plan: string, task_id: string) {
  const { bus } = session;
  const [report, steps, events] = await Promise.all([
    reportOf(session, plan),
    bus.call("planSteps", { task_id }),
    bus.call("events", { task_id, limit: MOST_EVENTS }),
  ]);
  const entry = report.tasks.find((task) => task.task_id === task_id);
  if (!entry) return null;
  const costs = new Map(
    events.items.flatMap(({ event, data }) =>
      event === "step" && data?.phase === "end" ? [[data.run, data]] : []
    ),
  );
  return {
    plan,
    entry,
    steps: steps.map(({ text, ...step }) => ({
      ...step,
      cost_usd: costs.get(step.run!)?.cost_usd ?? null,
      cost_is_estimate: costs.get(step.run!)?.cost_is_estimate,
      text: !text?.trim() ? null : PLAIN_OUTCOMES.includes(step.outcome!) ? plainText(text) : prose(text),
    })),
  };
}
