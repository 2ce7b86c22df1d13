// Reads a plan in iab's own dialect, whose tasks are headings such as "## Task api: Add GET /orders" with keys.
import { closest, listSome, quoted } from "../../base/words.ts";
import { type Line, textOf } from "./lines.ts";
import type { Reading, Site, WrittenTask } from "./reader.ts";
import { boxOn, readSections, type Section } from "./sections.ts";
import { planError } from "./settings.ts";
import { type Known, orderOn, refuseStrayKeys } from "./stray-keys.ts";
import { listedNames, NOTHING, readTaskKeys } from "./task-keys.ts";

/** Matches "done" in a task's title or status line. */
const SAID_TO_BE_DONE =
  /^.*([✅✔☑]|[([](done|completed?)[)\]])|\n[ *-]*status[*: ]+(✅|done\b|completed?\b)/iu;

export function readOwnTasks(lines: Line[], { path, agents, warn }: Site): Reading {
  const { sections, outside } = readSections(lines, path);
  const known = { ids: new Map(sections.map(({ id }) => [id.toLowerCase(), id])), agents };
  refuseStrayKeys(outside.flat(), known, path);
  const tasks = sections.map((section, at) => readTask(section, sections[at - 1], known, path));
  for (const { id, title, body, line, isDone } of sections) {
    const text = textOf(body.filter(({ isLiteral }) => !isLiteral));
    if (isDone || !SAID_TO_BE_DONE.test(`${title}\n${text}`)) continue;
    warn(`${path}:${line}: task ${id} will run. If it is done, begin its heading with "[x]".`);
  }
  const box = outside.flat().find((line) => boxOn(line) === false);
  if (box) warn(`${path}:${box.number}: this checkbox is in no task, so nobody is asked to do it.`);
  const shared = outside.map((run) => textOf(run).trim()).filter(Boolean).join("\n\n");
  return { shape: "task headings", shared, tasks };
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
