import type { Caller } from "../bus/caller.ts";
import type { Bus } from "../bus/client.ts";
import type { BusLocation } from "../project/bus-location.ts";
import type { Project, Surroundings } from "../project/project.ts";
import type { Roster } from "../project/roster.ts";

/** What a process that launches agents is given by the front end that has opened its bus. */
export interface LaunchSession {
  readonly surroundings: Surroundings;
  readonly project: Project;
  readonly location: BusLocation;
  readonly bus: Bus;
  readonly caller: Caller;
  roster: Roster | undefined;
  rosterIsEdited(): boolean;
  loadRoster(): Promise<void>;
}
