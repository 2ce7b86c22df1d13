// Reads a plan's file with the reader for its shape. `resolve.ts` checks what depends on the roster.
import { stripVTControlCharacters } from "node:util";
import { quoted } from "../../base/words.ts";
import { typedWord } from "../../bus/wording/actions.ts";
import { parseJsonFile } from "../../project/json-file.ts";
import { readTextFile } from "../../project/text.ts";
import { nameFrom } from "../names.ts";
import { MAX_PLAN_TASKS } from "../state/inputs.ts";
import { readFrontMatter } from "./front-matter.ts";
import { type Line, readLines } from "./lines.ts";
import { readOutlineTasks } from "./outline-tasks.ts";
import { readTitle } from "./outline.ts";
import { readOwnTasks } from "./own-tasks.ts";
import type { Reading, Site, WrittenTask } from "./reader.ts";
import { describe, readRecords } from "./records.ts";
import { isOwnDialect } from "./sections.ts";
import { type Locate, planError, readSettings, settingNamed, type Settings } from "./settings.ts";
import { isTaskHeading } from "./task-heading.ts";

export const MAX_PLAN_BYTES = 1024 * 1024;

export interface WrittenPlan extends Reading {
  /** For messages. */
  path: string;
  settings: Settings;
  locate: Locate;
}

type Warn = Site["warn"];

export function readPlanFile(path: string, program: string, warn: Warn, agents?: string[], groups?: boolean) {
  return readPlanText(readTextFile(path, MAX_PLAN_BYTES), path, program, warn, agents, groups);
}

/** `path` names the text in messages. */
export function readPlanText(
  text: string,
  path: string,
  program: string,
  warn: Warn,
  agents: string[] = [],
  groups = false,
): WrittenPlan {
  // A plan that was copied from a terminal may have colour codes, which would hide a heading.
  const texts = stripVTControlCharacters(text).split(/\r\n?|\n/);
  const convert = `To have an agent convert this file: ${program} plan draft --from ${typedWord(path)}`;
  const refuse: Site["refuse"] = (line, cause, fix) =>
    planError(`${path}:${line}`, cause, `${fix} ${convert}`);
  const site = { path, texts, agents, groups, warn, refuse };
  const plan = /^\s*(\/\/|\{\s*["}/]|\[\s*\{)/.test(text) ? readJson(text, site) : readMarkdown(site);
  if (!plan) {
    throw refuse(
      1,
      "it has no task in a shape that iab reads",
      'Begin each with a heading of level 2 or 3, such as "## Task api: Add GET /orders". For a single job, use ' +
        `"${program} do TEXT".`,
    );
  }
  const extra = plan.tasks[MAX_PLAN_TASKS];
  if (extra) throw planError(extra.place, `a plan has at most ${MAX_PLAN_TASKS} tasks`, "split it.");
  refuseRepeatedIds(plan.tasks);
  refuseCycles(plan.tasks, path);
  return { ...plan, path };
}

/** JSON is written by other tools, so none of its keys is a setting. */
function readJson(text: string, site: Site) {
  const reading = readRecords(parseJsonFile(text, site.path), site);
  return reading && { ...reading, settings: {}, locate: () => site.path };
}

function readMarkdown(site: Site) {
  const { texts, path, groups, warn } = site;
  const { keys, locate, rest } = readFrontMatter(texts, path);
  // Beside "todos", the name is a title.
  if ("todos" in keys && keys.name) keys.name = nameFrom(String(keys.name).toLowerCase());
  const foreign = Object.fromEntries(Object.entries(keys).filter(([key]) => !settingNamed(key)));
  const records = readRecords(foreign, site);
  const lines = records ? [] : readLines(rest, path, isTaskHeading);
  if (isOwnDialect(lines)) {
    const settings = readSettings(keys, locate, warn);
    const own = readOwnTasks(lines, site);
    if (!groups) return { ...own, settings, locate };
    const keyed = own.tasks.find((task) => Object.keys(task.keys).length > 0);
    if (keyed) throw planError(keyed.place, "--groups would lose this task's keys", "leave the flag out.");
  }
  const settings = readSettings(keys, locate, () => {});
  const reading = records ?? readOutlineTasks(outlineLines(rest, path), site);
  const shared = records ? [records.shared, ...rest] : [describe(foreign), reading?.shared];
  return reading && { ...reading, shared: shared.join("\n").trim(), settings, locate };
}

/** Tasks in `<task>` tags are none of the shapes, and the checkboxes beside them are not the tasks. */
function outlineLines(texts: string[], path: string): Line[] {
  const lines = readLines(texts, path, (heading) => !!readTitle(heading).label, /^\s*[-*+] \[ \]/);
  return lines.some(({ text, isLiteral }) => !isLiteral && /^\s*<task[ >]/.test(text)) ? [] : lines;
}

/** Ids that differ only in case would be one ref on Windows and macOS. */
function refuseRepeatedIds(tasks: WrittenTask[]): void {
  for (const [first, second] of Map.groupBy(tasks, ({ id }) => id.toLowerCase()).values()) {
    if (!second) continue;
    const line = first!.place.split(":").at(-1);
    throw planError(
      second.place,
      `the id ${quoted(second.id)} is already used on line ${line}`,
      "rename one.",
    );
  }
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
