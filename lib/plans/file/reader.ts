// What the readers of the different shapes of plan have in common.
import type { TaskKeys } from "./task-keys.ts";

export interface WrittenTask {
  id: string;
  title: string;
  text: string;
  /** Such as `plan.md:12`. */
  place: string;
  after: string[];
  /** The file marks it as done. */
  isDone: boolean;
  /** The task's keys as they were written. */
  keys: TaskKeys;
}

/** What a reader finds in a file. */
export interface Reading {
  shape: "task headings" | "numbered headings" | "checklist" | "list of records";
  tasks: WrittenTask[];
  /** The text outside the tasks. */
  shared: string;
  /** How many tasks would be left to do with `--groups`. */
  openGroups?: number;
}

/** What each reader is given. */
export interface Site {
  path: string;
  /** The file's lines. */
  texts: string[];
  /** The roster's names, which tell a key that is out of place from prose. */
  agents: string[];
  groups: boolean;
  warn(message: string): void;
  /** The error for a file that cannot be read with certainty. It ends with the command that converts it. */
  refuse(line: number, cause: string, fix: string): Error;
}
