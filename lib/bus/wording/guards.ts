// Roster edits, collisions and stuck runs in words, each without its full stop.
import type { Problem } from "../../base/errors.ts";
import { listSome } from "../../base/words.ts";
import type { Collision } from "../budgets/rosters.ts";
import type { Loosening } from "../causes.ts";
import type { StuckRun, StuckRunCauses } from "../runs/stuck-runs.ts";
import { phrase, type Phrases, type Times } from "./phrases.ts";

const STUCK: Phrases<StuckRunCauses> = {
  keeper_silent: ({ run, host, overdue, supervised }) =>
    `the keeper of run ${run} on ${host} has gone silent${overdue ? " and the timeout has passed" : ""}; ` +
    (supervised ? "it is still there, so continue or kill it" : "no supervisor runs there to close the run"),
  deadlock: ({ run, agent, task_id, behind }) =>
    `run ${run} waits for the result of ${task_id}, which cannot come while ` +
    (behind === null
      ? "waiting runs fill max_runs"
      : behind === agent
      ? "that very run goes on"
      : `${behind}'s run is waiting too`),
};

export function describeStuckRun(stuck: StuckRun, times: Times): string {
  return phrase(STUCK, stuck, times);
}

export function describeEdits(edits: Loosening[]): string {
  return listSome(edits.map(describeEdit));
}

export function describeWaitingEdits(edits: Loosening[]): string {
  return `an edit of the roster waits for you, since a run could have made it: ${describeEdits(edits)}`;
}

export function describeFormerBus({ bus, folder }: { bus: string; folder: string }): string {
  return `this project was at ${folder}, and its tasks and spending are still on the bus ${bus}`;
}

export function describeCollision({ names, ...place }: Collision): Problem {
  return {
    cause: `the roster in ${describePlace(place)} also has ${
      listSome(names)
    }, so each project can take the other's tasks`,
    fix: 'Give each roster its own top-level "workspace", such as {"workspace": "shop", "agents": [...]}.',
  };
}

export function describePlace({ machine, folder }: { machine: string; folder: string }): string {
  return machine ? `${folder} on ${machine}` : folder;
}

function describeEdit(edit: Loosening): string {
  if (edit.key === "what_runs") {
    return edit.agent ? `a change to ${edit.agent}'s launch.${edit.name}` : `a change to "${edit.name}"`;
  }
  if (!("to" in edit)) {
    return edit.key === "launch"
      ? `a launch block for ${edit.agent}`
      : `${edit.agent} leaves its harness's cap`;
  }
  return `${edit.agent ? `${edit.agent}'s ` : ""}${edit.key} from ${edit.from} to ${edit.to ?? "none"}`;
}
