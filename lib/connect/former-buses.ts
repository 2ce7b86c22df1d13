import { describeProblem, type Problem } from "../base/errors.ts";
import { formerBuses, writeBusNote } from "../project/bus-note.ts";
import type { Project } from "../project/project.ts";
import { commandLine } from "../bus/wording/actions.ts";
import { describeFormerBus } from "../bus/wording/guards.ts";
import type { ReplyOf } from "../bus/operations.ts";
import { wordConcern } from "../status/wording/replies.ts";

/** Puts first among an overview's concerns the buses that the project had before its folder was renamed. */
export function withFormerBuses(
  overview: ReplyOf<"overview">,
  project: Project,
  program: string,
): ReplyOf<"overview"> {
  // The folder may have been replaced since the note was written, as by a fresh clone.
  writeBusNote(project);
  const concerns = formerBuses(project).map(({ bus, folder }) =>
    wordConcern({
      kind: "renamed",
      task_id: null,
      agent: null,
      since: null,
      cause: "former_bus",
      facts: { bus, folder },
      action: { kind: "adopt", folder },
    }, program)
  );
  return { ...overview, attention: [...concerns, ...overview.attention] };
}

/** Records which folder a new bus belongs to, and returns a warning for each bus that it had before a rename. */
export function noteNewBus(project: Project, program: string): string[] {
  writeBusNote(project);
  return formerBusProblems(project, program).map(describeProblem);
}

export function formerBusProblems(project: Project, program: string): Problem[] {
  return formerBuses(project).map((former) => ({
    cause: describeFormerBus(former),
    fix: `Run: ${commandLine({ kind: "adopt", folder: former.folder }, program)}`,
  }));
}
