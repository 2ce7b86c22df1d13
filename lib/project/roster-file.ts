// Reads and checks `roster.json`, and reports each mistake with its line and column.
import { lstat, stat } from "node:fs/promises";
import * as v from "valibot";
import { BusError, describeProblem, messageOf, type Problem, ProblemError } from "../base/errors.ts";
import { nameProblem, normalName } from "../base/names.ts";
import { JsonShape, MAX_DEPTH } from "../base/nesting.ts";
import { closest, quoted } from "../base/words.ts";
import { parseJsonFile, placesInJson } from "./json-file.ts";
import { isCommentKey, isObject, type JsonPath } from "./json.ts";
import { entrySchema, launchSchema, type RosterEntry, topLevelKeys } from "./roster-schema.ts";
import { inWorkspace, type Roster } from "./roster.ts";
import { readTextFile } from "./text.ts";

const MAX_ROSTER_BYTES = 1024 * 1024;
// Unknown keys are allowed, but a misspelling of one of these would silently drop a launch or a cap.
const COSTLY_KEYS = ["launch", "budget_cap_usd", "budget_period", "fallback", "client_hints"];
const COSTLY_PLAN_KEYS = ["setup", "verify", "protect", "budget_usd"];

type Fault = Problem & { path: JsonPath };
type TopLevelKey = keyof typeof topLevelKeys;

/** Throws if the file as a whole is unusable. A bad entry is only listed, so that the others still work. */
export async function readRoster(path: string): Promise<Roster> {
  let text, editedAt;
  try {
    text = readTextFile(path, MAX_ROSTER_BYTES);
    // After the reading, so that an edit in between cannot pass for an earlier one.
    editedAt = Math.max((await stat(path)).ctimeMs, (await lstat(path)).ctimeMs);
  } catch (error) {
    throw new BusError("roster", `roster: ${messageOf(error)}`);
  }
  if (new JsonShape().add(text).deepest > MAX_DEPTH) {
    throw new ProblemError("roster", {
      cause: `${path} is nested over ${MAX_DEPTH} levels deep`,
      fix: "flatten it.",
    });
  }
  const document = parseJsonFile(text, path, '{"agents": []}');
  const list = isObject(document) ? document.agents : document;
  if (!Array.isArray(list)) {
    throw new ProblemError("roster", {
      cause: `${path}:1:1: a roster is {"agents": [{"name": "claude"}, ...]} or that list alone`,
    });
  }
  const plans = isObject(document) ? document.plans ?? undefined : undefined;
  const roster: Roster = { path, editedAt, entries: [], problems: [], ...plans !== undefined && { plans } };
  const firstWithName = new Map<string, number>();
  const placeOf = placesInJson(text);
  for (const [index, given] of list.entries()) {
    const name = nameOf(given);
    if (name !== undefined && !firstWithName.has(name)) firstWithName.set(name, index);
    const first = name === undefined ? index : firstWithName.get(name)!;
    const checked = first < index
      ? {
        path: ["name"],
        cause: `${quoted(name)} is already the name of entry ${first + 1}`,
        fix: "merge the two, or rename one (names ignore case).",
      }
      : checkEntry(withoutNulls(given));
    if ("entry" in checked) {
      roster.entries.push(checked.entry);
      continue;
    }
    const place = placeOf([...(list === document ? [] : ["agents"]), index, ...checked.path]);
    const subject = [name ?? `entry ${index + 1}`, checked.path.join(".")].filter(Boolean).join(": ");
    const parts = { cause: `${path}:${place}: ${subject} ${checked.cause}`, fix: checked.fix };
    roster.problems.push({ name, message: describeProblem(parts), parts: parts.fix ? parts : undefined });
  }
  const broken = new Set(roster.problems.map((problem) => problem.name));
  roster.entries = roster.entries.filter((entry) => !broken.has(entry.name));
  if (isObject(document)) readTopLevelKeys(roster, document, placeOf);
  return roster.workspace === undefined ? roster : inWorkspace(roster, roster.workspace);
}

/** A bad value or a misspelt key is listed and left out, as a bad entry is. */
function readTopLevelKeys(
  roster: Roster,
  document: Record<string, unknown>,
  placeOf: (path: JsonPath) => string,
): void {
  const report = (key: string, { path, cause, fix }: Fault) => {
    const parts = { cause: `${roster.path}:${placeOf(path)}: ${path.join(".")} ${cause}`, fix };
    roster.problems.push({ key, message: describeProblem(parts), parts: fix ? parts : undefined });
  };
  for (const [key, value] of Object.entries(document)) {
    if ((value ?? "") === "") continue;
    if (Object.hasOwn(topLevelKeys, key)) {
      const { success, output, issues } = v.safeParse(topLevelKeys[key as TopLevelKey], value);
      if (success) Object.assign(roster, { [key]: output });
      else report(key, { path: [key], cause: issues[0].message });
      continue;
    }
    const meant = misspeltTopLevelKey(key, value);
    if (meant && !Object.hasOwn(document, meant)) report(meant, notAKey(key, meant));
  }
}

/** The key that was probably meant. Users may add keys of their own, so the value has to fit that key as well. */
function misspeltTopLevelKey(key: string, value: unknown): string | undefined {
  const [meant] = isCommentKey(key) ? [] : closest(key, [...Object.keys(topLevelKeys), "plans"]);
  if (meant === undefined) return undefined;
  const fits = meant === "plans"
    ? isObject(value) && COSTLY_PLAN_KEYS.some((known) => known in value)
    : v.is(topLevelKeys[meant as TopLevelKey], value);
  return fits ? meant : undefined;
}

function notAKey(key: string, meant: string): Fault {
  return { path: [key], cause: "is not a key that iab reads", fix: `write "${meant}".` };
}

function checkEntry(given: unknown): { entry: RosterEntry } | Fault {
  const slip = isObject(given) && misspeltKey(given);
  if (slip) return slip;
  const parsed = v.safeParse(entrySchema, given, { abortEarly: true });
  if (parsed.success) return { entry: parsed.output };
  const [issue] = parsed.issues;
  const path = (issue.path ?? []).map((step) => step.key as string | number);
  return issue.input === undefined
    ? { path, cause: "is missing", fix: "add it." }
    : { path, cause: issue.message };
}

function misspeltKey(entry: Record<string, unknown>): Fault | undefined {
  const launchKeys = Object.keys(launchSchema.entries);
  for (const key of Object.keys(entry).filter((key) => !(key in entrySchema.entries) && !isCommentKey(key))) {
    const [meant] = closest(key, COSTLY_KEYS);
    if (meant) return notAKey(key, meant);
    if (key === "command" || (launchKeys.includes(key) && key.includes("_"))) {
      return { path: [key], cause: "has no effect here", fix: 'move it inside "launch": {...}.' };
    }
  }
  const keys = isObject(entry.launch) ? Object.keys(entry.launch) : [];
  const unknown = keys.find((key) => !launchKeys.includes(key) && !isCommentKey(key));
  if (unknown === undefined) return undefined;
  const [meant] = closest(unknown, launchKeys, 3);
  const fix = unknown in entrySchema.entries
    ? 'move it out of "launch"'
    : meant
    ? `write "${meant}"`
    : `the keys are ${launchKeys.join(", ")}`;
  return { path: ["launch", unknown], cause: "is not a launch key", fix: `${fix}.` };
}

function nameOf(entry: unknown): string | undefined {
  const name = isObject(entry) && typeof entry.name === "string" ? normalName(entry.name) : "";
  return nameProblem(name) ? undefined : name;
}

/** Drops the keys that are null or empty, which is how people write a key that they do not use. */
function withoutNulls(value: unknown, known: object = entrySchema.entries): unknown {
  if (!isObject(value)) return value;
  const isUnused = (key: string, item: unknown) =>
    item === null || (item === "" && key in known && key !== "notes");
  const kept = Object.entries(value).filter(([key, item]) => !isUnused(key, item));
  return Object.fromEntries(kept.map(([key, item]) => [
    key,
    key === "launch" ? withoutNulls(item, launchSchema.entries) : item,
  ]));
}
