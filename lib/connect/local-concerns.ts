// The problems that only the caller's machine can see, which are added to the bus's own.
import type { ReplyOf } from "../bus/operations.ts";
import type { BusLocation } from "../project/bus-location.ts";
import { formerBuses, writeBusNote } from "../project/bus-note.ts";
import type { Project, Surroundings } from "../project/project.ts";
import { ABOUT_NOTHING, type Concern } from "../status/attention.ts";
import { wordConcern } from "../status/wording/replies.ts";

export function withLocalConcerns(
  overview: ReplyOf<"overview">,
  here: { project: Project; location: BusLocation; surroundings: Surroundings; rosterProblems: string[] },
): ReplyOf<"overview"> {
  const concerns = [
    ...here.location.source === "project" ? renamedFolders(here.project) : [],
    ...here.rosterProblems.map((problem): Concern => (
      {
        kind: "roster",
        ...ABOUT_NOTHING,
        cause: "broken_roster",
        facts: { problem },
        action: { kind: "doctor" },
      }
    )),
  ].map((concern) => wordConcern(concern, here.surroundings.program));
  return { ...overview, attention: [...concerns, ...overview.attention] };
}

/** The buses that the project had before its folder was renamed. */
function renamedFolders(project: Project): Concern[] {
  // The folder may have been replaced since the note was written, as by a fresh clone.
  writeBusNote(project);
  return formerBuses(project).map(({ bus, folder }) => (
    {
      kind: "renamed",
      ...ABOUT_NOTHING,
      cause: "former_bus",
      facts: { bus, folder },
      action: { kind: "adopt", folder },
    }
  ));
}
