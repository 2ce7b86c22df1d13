import { describeProblem, type Problem } from "../base/errors.ts";
import { formerBuses, writeBusNote } from "../project/bus-note.ts";
import type { Project } from "../project/project.ts";
import { commandLine } from "../bus/wording/actions.ts";
import { describeFormerBus } from "../bus/wording/guards.ts";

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
