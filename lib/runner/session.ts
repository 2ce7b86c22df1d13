// What the CLI gives to the code that launches agents, and what it hears back.
import type { Caller } from "../bus/caller.ts";
import type { Bus } from "../bus/client.ts";
import type { RunReport } from "../bus/runs/rows.ts";
import type { WordedDecision } from "../bus/wording/replies.ts";
import type { BusLocation } from "../project/bus-location.ts";
import type { Project, Surroundings } from "../project/project.ts";
import type { Roster } from "../project/roster.ts";
import type { Command } from "./process/process-tree.ts";

/** An open bus, with its project and roster. */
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

/** What happened when an agent was considered for launch. The CLI puts it into words. */
export type LaunchNews =
  | { kind: "declined"; decision: WordedDecision }
  | {
    kind: "dry_run" | "started";
    decision: WordedDecision;
    job: { id: string; agent: string; command: Command };
  }
  | { kind: "ended"; run: RunReport }
  | { kind: "error"; error: unknown }
  | { kind: "warning"; message: string };
