// Reading a plan's file. What depends on the roster and the repository is checked in `../resolve.ts`.
import { stripVTControlCharacters } from "node:util";
import { closest, listSome, quoted } from "../../base/words.ts";
import { readTextFile } from "../../project/text.ts";
import { MAX_PLAN_TASKS } from "../state/inputs.ts";
import { readFrontMatter } from "./front-matter.ts";
import type { Line } from "./lines.ts";
import { boxOn, readSections, type Section } from "./sections.ts";
import { type Locate, planError, readSettings, type Settings } from "./settings.ts";
import { type Known, orderOn, refuseStrayKeys } from "./stray-keys.ts";
import { listedNames, NOTHING, readTaskKeys, type TaskKeys } from "./task-keys.ts";

const MAX_PLAN_BYTES = 1024 * 1024;
/** Matches "done" in a task's title or status line. */
const SAID_TO_BE_DONE =
  /^.*([✅✔☑]|[([](done|completed?)[)\]])|\n[ *-]*status[*: ]+(✅|done\b|completed?\b)/iu;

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

export interface WrittenPlan {
  /** For messages. */
  path: string;
  settings: Settings;
  locate: Locate;
  /** The text outside the tasks. */
  shared: string;
  tasks: WrittenTask[];
}

/** `agents` are the roster's names, which tell a key that is out of place from prose. */
export function readPlanFile(
  path: string,
  program: string,
  warn: (message: string) => void,
  agents: string[] = [],
): WrittenPlan {
  return readPlanText(readTextFile(path, MAX_PLAN_BYTES), path, program, warn, agents);
}

/** `path` names the text in messages. */
export function readPlanText(
  text: string,
  path: string,
  program: string,
  warn: (message: string) => void,
  agents: string[] = [],
): WrittenPlan {
  // A plan that was copied from a terminal may have colour codes, which would hide a heading.
  const lines = stripVTControlCharacters(text).split(/\r\n?|\n/);
  const { keys, locate, rest } = readFrontMatter(lines, path);
  const settings = readSettings(keys, locate, warn);
  const { sections, outside } = readSections(rest, path);
  if (sections.length === 0) {
    throw planError(
      `${path}:1`,
      "it has no task",
      `Begin each with a heading such as "## Task api: Add GET /orders". For a single job, use: ${program} do TEXT`,
    );
  }
  if (sections.length > MAX_PLAN_TASKS) {
    const place = `${path}:${sections[MAX_PLAN_TASKS]!.line}`;
    throw planError(place, `a plan has at most ${MAX_PLAN_TASKS} tasks`, "split it.");
  }
  const known = { ids: indexIds(sections, path), agents };
  refuseStrayKeys(outside.flat(), known, path);
  const tasks = sections.map((section, at) => readTask(section, sections[at - 1], known, path));
  refuseCycles(tasks, path);
  for (const { id, title, body, line, isDone } of sections) {
    const text = textOf(body.filter(({ isLiteral }) => !isLiteral));
    if (isDone || !SAID_TO_BE_DONE.test(`${title}\n${text}`)) continue;
    warn(`${path}:${line}: task ${id} will run. If it is done, begin its heading with "[x]".`);
  }
  const box = outside.flat().find((line) => boxOn(line) === false);
  if (box) warn(`${path}:${box.number}: this checkbox is in no task, so nobody is asked to do it.`);
  const shared = outside.map((run) => textOf(run).trim()).filter(Boolean).join("\n\n");
  return { path, settings, locate, shared, tasks };
}

function readTask(section: Section, previous: Section | undefined, known: Known, path: string): WrittenTask {
  const { id, title, isDone } = section;
  const place = `${path}:${section.line}`;
  if (/[([](after|depends on|agent|reviewer|verify):/i.test(title)) {
    throw planError(place, "a key in a heading would not be obeyed", "put it on a line of its own below.");
  }
  const { keys, rest } = readTaskKeys(section, path);
  refuseStrayKeys(rest, known, path, rest[0]);
  // The order is obeyed wherever the task states it.
  const orders = rest.flatMap((line) => {
    const value = orderOn(line, rest, known);
    if (value !== "") return value === undefined ? [] : { value, line: line.number };
    throw planError(
      `${path}:${line.number}`,
      "this key names no task",
      "name them on this line, or reword it.",
    );
  });
  if (keys.after) orders.unshift(keys.after);
  const after = orders.length > 0
    ? [...new Set(orders.flatMap(({ value, line }) => readAfter(value, known.ids, `${path}:${line}`)))]
    : previous
    ? [previous.id]
    : [];
  const text = textOf(rest).trimEnd().replace(/\n[ \t]*(-{3,}|\*{3,})$/, "").trimEnd();
  return { id, title, text, place, after, isDone, keys };
}

function textOf(lines: Line[]): string {
  return lines.map(({ text }) => text).join("\n");
}

/** By the id in lower case: ids that differ only in case would be one ref on Windows and macOS. */
function indexIds(sections: Section[], path: string): Map<string, string> {
  const ids = new Map<string, string>();
  for (const { id, line } of sections) {
    if (ids.has(id.toLowerCase())) {
      const first = sections.find((other) => other.id.toLowerCase() === id.toLowerCase())!;
      throw planError(
        `${path}:${line}`,
        `the id ${quoted(id)} is already used on line ${first.line}`,
        "rename one.",
      );
    }
    ids.set(id.toLowerCase(), id);
  }
  return ids;
}

function readAfter(value: string, ids: Map<string, string>, place: string): string[] {
  const names = listedNames(value.replace(/\btasks?\s+(?=[^\s,])/gi, ""));
  return names.flatMap((name) => {
    const id = ids.get(name.toLowerCase());
    if (id !== undefined || NOTHING.test(name)) return id ?? [];
    const [from = -1, to = -1] = name.split(/[-–]/).map((end) => [...ids.keys()].indexOf(end));
    if (/^\d+[-–]\d+$/.test(name) && from >= 0 && to >= from) return [...ids.values()].slice(from, to + 1);
    const [meant] = closest(name, ids.values(), name.length > 3 ? 2 : 0);
    const fix = meant ? `write "${meant}".` : `name some of ${listSome([...ids.values()])}, or write "none".`;
    throw planError(place, `there is no task ${quoted(name)}`, fix);
  });
}

function refuseCycles(tasks: WrittenTask[], path: string): void {
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const clear = new Set<string>();
  const trail: string[] = [];
  const visit = (id: string): void => {
    if (clear.has(id)) return;
    if (trail.includes(id)) {
      const cycle = trail.slice(trail.indexOf(id));
      const key = cycle.map((member) => byId.get(member)!.keys.after).find(Boolean);
      throw planError(
        key ? `${path}:${key.line}` : byId.get(id)!.place,
        `these tasks wait for each other in a cycle: ${[...cycle, id].join(" after ")}`,
        'A task with no "after" follows the one before it; give one of them "after: none".',
      );
    }
    trail.push(id);
    byId.get(id)!.after.forEach(visit);
    clear.add(trail.pop()!);
  };
  tasks.forEach(({ id }) => visit(id));
}
