// The shell command for each action that the bus suggests.
import { shellWord, windowsWord } from "../../base/shell.ts";
import { shortCommit } from "../../base/words.ts";
import type { Action } from "../causes.ts";

/** The iab command that carries an action out, without the program's name. */
export function commandFor(action: Action): string {
  switch (action.kind) {
    case "show":
    case "requeue":
    case "cancel":
      return `${action.kind} ${action.task_id}`;
    case "approve":
      return `approve ${action.task_id}${action.commit ? ` --commit ${shortCommit(action.commit)}` : ""}`;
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
    case "answer":
      return `answer ${action.task_id} "TEXT"`;
    case "show_plan":
      return `plan show ${action.name}`;
    case "update_plan":
      return `plan update ${action.name}`;
    case "run_plan":
      return `plan run ${action.source.map(typedWord).join(" ")}`;
    case "leave_branch":
      return `git -C ${typedWord(action.path)} switch --detach`;
    case "accept_roster":
      return "accept";
    case "adopt":
      return `adopt ${typedWord(action.folder)}`;
    case "supervise_in":
      return `supervise --roster ${typedWord(`${action.folder}/roster.json`)}`;
    case "supervise":
    case "doctor":
      return action.kind;
  }
}

/** The whole command line. */
export function commandLine(action: Action, program: string): string {
  return action.kind === "leave_branch" ? commandFor(action) : `${program} ${commandFor(action)}`;
}

/** A path is quoted for the shells of the machine that it is on. */
export function typedWord(word: string): string {
  return (/^[A-Za-z]:[\\/]/.test(word) && windowsWord(word)) || shellWord(word);
}
