// Reads a plan that is a list of records, in JSON or in front matter, with ids, dependencies and status.
import * as yaml from "js-yaml";
import { listSome, quoted } from "../../base/words.ts";
import { isObject } from "../../project/json.ts";
import type { Reading, Site, WrittenTask } from "./reader.ts";
import { planError } from "./settings.ts";

type Fields = Record<string, unknown>;

const LIST = /^(tasks|todos|(user_?)?stories|features)$/i;
const TITLES = ["title", "content", "name", "description"];
const DEPENDENCIES = /^(dependencies|depends_?on|blocked_?by)$/i;
/** Left out of a task's text, since a change of them is no edit of the task. */
const PROGRESS = /^(status|passes|done|completed|updated_?at)$/i;
const DONE = /^\W*(done|completed?|finished|closed|passed|true)\W*$/i;
const DROPPED = /^(cancell?ed|deferred|skipped|wont.?(do|fix))$/i;

/** The keys beside the list are the shared text. */
export function readRecords(document: unknown, { path, texts, warn, refuse }: Site): Reading | undefined {
  const lists = listsIn(Array.isArray(document) ? { tasks: document } : document);
  if (lists.length > 1) {
    const names = listSome(lists.map(({ name }) => name));
    throw refuse(1, `it has several lists of tasks: ${names}`, "copy one to a file of its own.");
  }
  if (!lists[0]) return undefined;
  const { records, rest } = lists[0];
  const hasOrder = records.some((record) => Object.keys(record).some((key) => DEPENDENCIES.test(key)));
  const isRanked = !hasOrder && records.every(({ priority }) => /^\d+$/.test(String(priority)));
  const numbered = records.map((record, at): Fields => ({ ...record, id: String(record.id ?? at + 1) }));
  if (isRanked) numbered.sort((one, other) => Number(one.priority) - Number(other.priority));
  const ids = numbered.map(({ id }) => String(id));

  const tasks = numbered.map(({ id, ...fields }, at): WrittenTask => {
    const titleKey = TITLES.find((key) => typeof fields[key] === "string" && fields[key].trim());
    const { [titleKey ?? ""]: title = "", ...others } = fields;
    const start = JSON.stringify(title).slice(1, -1).slice(0, 40);
    const place = `${path}:${texts.findIndex((line) => line.includes(start)) + 1 || 1}`;
    if (!titleKey) throw planError(place, `task ${id} has no title`, 'give it a "title".');
    const isDropped = DROPPED.test(String(fields.status));
    if (isDropped) warn(`${place}: task ${id} is ${fields.status}, so it counts as done.`);
    const stated = Object.entries(fields).find(([key]) => DEPENDENCIES.test(key));
    const after = stated ? [stated[1] || []].flat().map(String) : ids.slice(Math.max(at - 1, 0), at);
    return {
      id: ids[at]!,
      title: String(title).replace(/\s+/g, " ").trim(),
      text: describe(others),
      place,
      after: [...new Set(after.map((name) => requireId(name, ids, place)))].filter((other) => other !== id),
      isDone: isDropped || isDone(fields),
      keys: {},
    };
  });
  return { shape: "list of records", tasks, shared: describe(rest) };
}

/** A list may be one level down, below the name of a branch or a tag. */
function listsIn(document: unknown, above = ""): { name: string; records: Fields[]; rest: Fields }[] {
  if (!isObject(document)) return [];
  const own = Object.entries(document).flatMap(([key, records]) => {
    const { [key]: _, ...rest } = document;
    const isList = LIST.test(key) && Array.isArray(records) && records.length > 0 && records.every(isObject);
    return isList ? { name: above + key, records, rest } : [];
  });
  if (own.length > 0 || above) return own;
  return Object.entries(document).flatMap(([key, value]) => listsIn(value, `${key}.`));
}

/** A dependency on subtask 3.2 is one on task 3. */
function requireId(name: string, ids: string[], place: string): string {
  const id = [name, name.split(".")[0]!].find((candidate) => ids.includes(candidate));
  if (id) return id;
  throw planError(place, `there is no task ${quoted(name)}`, "take it out of this task's dependencies.");
}

function isDone(fields: Fields): boolean {
  return Object.entries(fields).some(([key, value]) =>
    PROGRESS.test(key) && DONE.test(String(value).normalize("NFKC"))
  );
}

/** The fields as text for an agent. Strings stay as they are, and subtasks become a checklist. */
export function describe(fields: Fields): string {
  const item = (value: unknown) =>
    isObject(value)
      ? `- [${isDone(value) ? "x" : " "}] ${describe(value).replaceAll("\n", "\n  ")}`
      : `- ${value}`;
  return Object.entries(fields).flatMap(([key, value]) => {
    if (PROGRESS.test(key) || (value ?? "") === "") return [];
    if (Array.isArray(value)) return value.length > 0 ? [`${key}:`, ...value.map(item)] : [];
    return isObject(value) ? yaml.dump({ [key]: value }).trimEnd() : `${key}: ${value}`;
  }).join("\n");
}
