// The block of YAML between two `---` lines at the top of a plan.
import { isObject } from "../../project/json.ts";
import { isCommandKey, type Locate, planError, settingNamed } from "./settings.ts";
import { looksLikeTask } from "./task-heading.ts";
import * as yaml from "js-yaml";

const QUOTE_IT = "put single quotes round the value, or write it on the lines below `key: |`.";

export interface FrontMatter {
  keys: Record<string, unknown>;
  locate: Locate;
  /** The file's lines, with those of the front matter left empty. */
  rest: string[];
}

/** Every value is read as text, so that `review: off` and `verify: true` mean what they say. */
export function readFrontMatter(lines: string[], path: string): FrontMatter {
  const { start, end } = findFrontMatter(lines, path) ?? {};
  if (start === undefined || end === undefined) return { keys: {}, locate: () => path, rest: lines };
  const own = lines.slice(start + 1, end).map((line) => line.replace(/^([\w-]+:)\u00a0/, "$1 "));
  const place = (line: number) => `${path}:${start + 2 + line}`;
  const locate = (key: string) => place(Math.max(own.findIndex((line) => keyOn(line) === key), 0));
  const invalid = (line: number, cause: string) =>
    planError(
      place(line),
      `the front matter is not valid YAML (${cause})`,
      "write each line as key: value, and put single quotes round a value with special characters.",
    );
  const source = own.join("\n");
  let keys;
  try {
    [keys] = yaml.loadAll(source, { schema: yaml.FAILSAFE_SCHEMA });
  } catch (error) {
    if (!(error instanceof yaml.YAMLException)) throw error;
    throw invalid(error.mark?.line ?? 0, error.reason);
  }
  if (!isObject(keys)) throw invalid(0, "it has no keys");
  refuseAlteredValues(source, locate);
  return { keys, locate, rest: lines.map((line, at) => at >= start && at <= end ? "" : line) };
}

function keyOn(line: string): string {
  return line.split(":")[0]!.trim().replace(/["']/g, "");
}

/** The indexes of its two `---` lines. Only titles and comments may stand above it. */
function findFrontMatter(lines: string[], path: string) {
  const isTask = (line: string) => /^#{2,}\s/.test(line) && looksLikeTask(line.replace(/^#+\s+/, ""));
  const start = lines.findIndex((line) => isTask(line) || !/^\s*(#+\s.*|<!--.*-->\s*)?$/.test(line));
  if (!/^---+\s*$/.test(lines[start] ?? "")) return undefined;
  const end = lines.findIndex((line, at) => at > start && /^(---+|\.\.\.)\s*$/.test(line));
  const inside = lines.slice(start + 1, end < 0 ? undefined : end);
  const entries = inside.filter((line) => /^\s*[^\s#]/.test(line));
  // Otherwise it is a horizontal rule, which is common below a title.
  if (!/^\s*["']?[\w -]+["']?\s*[:=]/.test(entries[0] ?? "")) return undefined;
  const isEnded = end >= 0 && !inside.some(isTask);
  if (lines.slice(0, start).some((line) => line.trim())) {
    const isOurs = entries.some((line) => /^[a-z]/.test(line) && settingNamed(keyOn(line)));
    return isEnded && isOurs ? { start, end } : undefined;
  }
  if (isEnded) return { start, end };
  throw planError(`${path}:${start + 1}`, "the front matter does not end", 'put a line "---" after it.');
}

/** Refuses a setting whose value YAML reads as something other than what was typed. */
function refuseAlteredValues(source: string, locate: Locate): void {
  const { POP, SCALAR, MAPPING, SEQUENCE, DOCUMENT } = yaml.EVENT_ID;
  let [depth, nodes, key] = [0, 0, ""];
  for (const event of yaml.parseEvents(source, {})) {
    // At depth 2, inside the document and its mapping, keys and values take turns.
    const isKey = depth === 2 && event.type !== POP && nodes++ % 2 === 0;
    if (isKey) key = event.type === SCALAR ? source.slice(event.valueStart, event.valueEnd) : "";
    if (event.type === DOCUMENT || event.type === MAPPING || event.type === SEQUENCE) depth++;
    if (event.type === POP) depth--;
    const setting = !isKey && settingNamed(key);
    const cause = setting && alterationIn(event, source, isCommandKey(setting));
    if (cause) throw planError(locate(key), `in ${key}, YAML would ${cause}`, QUOTE_IT);
  }
}

function alterationIn(event: ReturnType<typeof yaml.parseEvents>[0], source: string, isCommand: boolean) {
  if ("tagStart" in event && event.tagStart >= 0) return 'drop the "!" as a tag';
  if ("anchorStart" in event && event.anchorStart >= 0) return 'take the "&" or "*" for an anchor';
  if (event.type === yaml.EVENT_ID.SEQUENCE && event.style === yaml.COLLECTION_STYLE.FLOW) {
    const isShellTest = isCommand && /^\[\s[^,\n]*\]/.test(source.slice(event.start));
    return isShellTest ? 'take the "[ ]" for a list' : undefined;
  }
  if (event.type !== yaml.EVENT_ID.SCALAR || event.valueStart < 0) return undefined;
  const typed = source.slice(event.valueStart, event.valueEnd);
  if (event.style === yaml.SCALAR_STYLE.DOUBLE_QUOTED && /\\[0abefv]/.test(typed.replaceAll("\\\\", ""))) {
    return "turn a backslash and its letter into a control character";
  }
  if (event.style !== yaml.SCALAR_STYLE.PLAIN) return undefined;
  if (isCommand && typed.includes("\n")) return "join the lines into one command";
  // After white space and outside quotes, "# " begins a comment in a shell too.
  const isInQuotes = /['"]/.test(typed.replace(/\\.|'[^']*'|"[^"]*"/g, ""));
  const cut = isInQuotes ? /^[ \t]+#/ : /^[ \t]+#[^\s#]/;
  return cut.test(source.slice(event.valueEnd)) ? 'drop all from the "#" as a comment' : undefined;
}
