// From a planner's final message to the text of a plan's file.
import { GAP } from "../../clients/output/clip.ts";
import { readPlanText, type WrittenPlan } from "../file/plan-file.ts";
import { planError } from "../file/settings.ts";
import { paragraphs } from "../prompts/text.ts";

/** A plan in a code fence, with no heading before or after it. */
const WRAPPED = /^(?:[^#]*?\n)??(`{3,})(?:markdown|md)?\r?\n([^]*)\n\1[^#]*$/;

/**
 * The plan is written out afresh from its tasks and their order, so that the planner's keys and commands are left
 * behind. `dropped` names them. It throws if the message is no plan.
 */
export function planFrom(message: string, heading: string, program: string, agents: string[]) {
  if (message.includes(GAP)) throw planError("the draft", "it is too long", "write less.");
  const read = (text: string) => readPlanText(text, "the draft", program, () => {}, agents);
  const plan = read(WRAPPED.exec(message)?.[2] ?? message);
  const tasks = plan.tasks.map(({ id, title, after, text, isDone }) =>
    `## ${isDone ? "[x] " : ""}Task ${id}: ${title}\nafter: ${after.join(", ") || "none"}\n\n${text}`
      .trimEnd()
  );
  const text = paragraphs(heading, plan.shared, ...tasks);
  const written = read(text);
  if (keysOf(written).length > 0 || written.tasks.length !== tasks.length) {
    throw planError("the draft", "a line in a task's text reads as a key or as another task", "reword it.");
  }
  return { text, dropped: keysOf(plan) };
}

function keysOf({ settings, tasks }: WrittenPlan): string[] {
  const ofTasks = tasks.flatMap(({ keys }) => Object.keys(keys)).filter((key) => key !== "after");
  return [...new Set([...Object.keys(settings), ...ofTasks])];
}
