// Lines that look like a key, where no key is read. Prose has "Review:" and "After:" too, so the value has to fit.
import { quoted } from "../../base/words.ts";
import { REVIEW_MODES } from "../state/inputs.ts";
import type { Line } from "./lines.ts";
import { isCommandKey, planError, SETTING_NAMES, slipFor } from "./settings.ts";
import { listedNames, NOTHING, PROSE, TASK_KEYS } from "./task-keys.ts";

const KEY_LINE = /^((?:[\s>#*_`+-]|\d+[.)]){0,12})([a-z][a-z _-]{0,15}?)[*_`]*\s*[:：=][*_]*(.*)$/is;
/** Settings that cannot be told from prose, as in "tests: unit". */
const LIKE_PROSE = ["tests", "allow", "writable", "evidence", "sandbox"];
const SETTINGS = SETTING_NAMES.filter((name) => !LIKE_PROSE.includes(name));
const KNOWN = [...TASK_KEYS.keys(), ...SETTINGS.map((name) => name.replace("_", " ")), "budget"];
const ORDER_WORDS = /^(after|depends( on)?|dependenc(y|ies)|blocked by|requires|needs|prerequisites?)$/;
/** Keys that a task's text may well use for things of its own. */
const COMMON_WORDS = ["name", "base", "env", "copy", "timeout", "parallel", "rounds", "budget"];
const PROSE_START =
  /^(that|the|an?|it|we|you|all|each|every|this|make sure|check|ensure|see|if|when|once)\s/i;
const COMMAND_START =
  /^(`+(?![\w-]+\/\S*`)[^`]+`+\.?$|\.\/|(npm|npx|pnpm|yarn|bun|deno|node|make|cargo|go|pytest|python3?|uv|mvn|dotnet|sh|bash)(\s|$))/;

/** What a line's value is compared with. */
export interface Known {
  /** In lower case. */
  ids: Map<string, string>;
  agents: string[];
}

interface KeyLine {
  name: string;
  value: string;
  /** In lower case at the start of its line, as the manual writes keys. */
  isPlain: boolean;
}

function keyLine({ text, isLiteral }: Line): KeyLine | undefined {
  const [, lead, written, rest] = !isLiteral && KEY_LINE.exec(text) || [];
  if (!written) return undefined;
  const word = written.trim().toLowerCase().replace(/[_-]/g, " ");
  const isPlain = lead === "" && written === written.toLowerCase();
  const isSlip = isPlain && word.length > 3 && ![...KNOWN, ...PROSE].includes(word) &&
    !ORDER_WORDS.test(word);
  const meant = isSlip && slipFor(word, KNOWN.filter((key) => !COMMON_WORDS.includes(key)));
  return { name: meant || word, value: rest!.replace(/\s#\s.*/, "").trim(), isPlain };
}

/** The value of a line such as "Depends on: Task 1", if it can only be about the order of tasks. */
export function orderOn(line: Line, around: Line[], { ids }: Known): string | undefined {
  const { name, value = "", isPlain } = keyLine(line) ?? {};
  if (!name || !ORDER_WORDS.test(name)) return undefined;
  const names = listedNames(value.replace(/\btasks?\s/gi, "").toLowerCase());
  // Beside "Before: 3", "After: 2" is a measurement.
  if (name === "after" && around.some((other) => isBefore(other, line))) return undefined;
  const isKey = name === "depends on" || name === "after";
  const areTasks = names.length > 0 && names.every((name) => ids.has(name) || (isKey && NOTHING.test(name)));
  const isMeant = isKey && (/^\W*tasks?\s#?\d/i.test(value) || (isPlain && isList(value)));
  return areTasks || isMeant ? value : undefined;
}

function isBefore(other: Line, line: Line): boolean {
  return other.number < line.number && other.number >= line.number - 2 && keyLine(other)?.name === "before";
}

/** `opening` is the first line of a task's text. Without it, the lines are outside the tasks. */
export function refuseStrayKeys(lines: Line[], known: Known, path: string, opening?: Line): void {
  for (const line of lines) {
    const key = keyLine(line);
    if (!key) continue;
    const isStray = looksLikeKey(key, known, !opening || line === opening) ||
      (!opening && orderOn(line, lines, known) !== undefined);
    if (!isStray) continue;
    const isTaskKey = ORDER_WORDS.test(key.name) ||
      (TASK_KEYS.has(key.name) && (opening || key.name !== "verify"));
    const home = isTaskKey
      ? `"${key.name}: VALUE" directly below its task's heading`
      : 'it between two "---" lines at the top of the file';
    throw planError(
      `${path}:${line.number}`,
      `${quoted(line.text.trim())} looks like a key, but would not be obeyed here`,
      `write ${home}. If it is only text, reword it or put it in a code fence.`,
    );
  }
}

function looksLikeKey({ name, value, isPlain }: KeyLine, { agents }: Known, isProminent: boolean): boolean {
  if (name === "evidence" || name === "sandbox") return isPlain && isProminent && /^(on|off)$/.test(value);
  if (!KNOWN.includes(name) || ORDER_WORDS.test(name)) return false;
  if (isCommandKey(name)) {
    const isCommand = isPlain || (COMMAND_START.test(value) && (name === "verify" || isProminent));
    return isCommand && !PROSE_START.test(value);
  }
  const names = listedNames(value.toLowerCase());
  if (COMMON_WORDS.includes(name)) return isPlain && isProminent && isList(value);
  if (isPlain) return isList(value);
  if (name === "review") return names.length === 1 && REVIEW_MODES.some((mode) => mode === names[0]);
  if (TASK_KEYS.has(name)) return names.length > 0 && names.every((name) => agents.includes(name));
  return value !== "" && isList(value);
}

/** Single words with commas between them, or nothing, as above a list. */
function isList(value: string): boolean {
  return value.split(/,| and /).every((item) => !/\s/.test(item.trim()));
}
