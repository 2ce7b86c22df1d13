import type { Action } from "../bus/causes.ts";

/** The iab command that carries an action out, without the program's name. */
export function commandFor(action: Action): string {
  switch (action.kind) {
    case "show":
    case "requeue":
      return `${action.kind} ${action.task_id}`;
    case "read_result":
      return `result ${action.task_id}`;
    case "await_result":
      return `result ${action.task_id} --wait`;
    case "reassign":
      return `requeue ${action.task_id} --to AGENT`;
    case "claim":
    case "wake":
      return `${action.kind} ${action.agent}`;
    case "check_launch":
      return `wake ${action.agent} --dry-run`;
    case "list_runs":
      return `runs ${action.agent}`;
    case "list_claims":
      return `tasks -a ${action.agent} --state claimed`;
    case "reset_budget":
      return `budget ${action.agent} --reset`;
    case "resume":
      return action.agent === null ? "resume" : `resume ${action.agent}`;
    case "list_tasks":
      return `tasks --state ${action.state}`;
    case "read_log":
      return `runs --log ${action.run}`;
    case "supervise":
      return "supervise";
  }
}
