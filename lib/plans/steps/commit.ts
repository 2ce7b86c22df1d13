// The commit that a task puts on the branch.
import { type Step, verifyCommands, type Work } from "./step.ts";

/** The work's files as one commit on `tip`. */
export async function commitForBranch(step: Step, work: Work, tip: string): Promise<string> {
  return await step.repository.commit(work.commit, [tip], step.secrets.mask(commitMessage(step)));
}

function commitMessage(step: Step): string {
  const { title, task_id, history, taskState } = step.context;
  const { evidence } = taskState;
  const message = history.findLast(({ outcome }) => outcome === "finished")?.text?.trim();
  const trailers = [
    ["Task", task_id],
    ...taskState.authors.map((author) => ["Author", author]),
    ...taskState.approved_by ? [["Reviewer", taskState.approved_by]] : [],
    ...evidence?.old_tests || evidence?.new_tests
      ? [[
        "Evidence",
        `old_tests=${evidence.old_tests ?? "unknown"} new_tests=${evidence.new_tests ?? "unknown"}`,
      ]]
      : [],
    ...verifyCommands(step).map((command) => ["Verify", command.trim().replace(/\s*\n\s*/g, " && ")]),
  ];
  const footer = trailers.map(([key, value]) => `Iab-${key}: ${value}`).join("\n");
  // A line of the author's must not pass for one of these trailers.
  return `${
    [title, message?.replace(/^(?=[ \t]*iab-\w+:)/gim, "> "), footer].filter(Boolean).join("\n\n")
  }\n`;
}
