// Splits a plan's Markdown into its tasks and the text around them.
import { planError } from "../settings.ts";
import { Lexer } from "./markdown.vendor.ts";

const TASK_HEADING = /^task\s+#?(\S+?)\s*[:：](?:\s+(.*))?$/is;
/** Only an id with a digit marks a task this way, since "Task list - phase 1" is none. */
const LOOSE_TASK_HEADING = /^task\s*#?([\w.-]*?\d[\w-]*)(?:\s*[:：]\s*|[.)]?\s+[-–—]\s+|[.)]\s+|\.?$)(.*)$/is;

export interface Section {
  id: string;
  title: string;
  /** Of its heading, from 1. */
  line: number;
  body: string[];
  bodyLine: number;
}

interface Heading {
  depth: number;
  text: string;
  /** Indexes of its first line and of the line after it. */
  start: number;
  end: number;
}

export function readSections(lines: string[], skip: number, path: string) {
  const headings = findHeadings(lines, skip, path);
  const sections: Section[] = [];
  const shared: string[] = [];
  let at = skip;
  for (const [index, { depth, text, start, end }] of headings.entries()) {
    const task = taskIn(text);
    if (!task) continue;
    if (depth !== 2 && depth !== 3) {
      // Inside a task this is only a part of it. Elsewhere it would be left undone without a word.
      if (start < at || !/^\d/.test(task.id)) continue;
      throw planError(
        `${path}:${start + 1}`,
        "a task's heading must be of level 2 or 3",
        `write "## ${text}".`,
      );
    }
    const next = headings.find((other, place) =>
      place > index && (other.depth <= depth || (other.depth === 3 && taskIn(other.text)))
    );
    shared.push(lines.slice(at, start).join("\n").trim());
    at = next?.start ?? lines.length;
    sections.push({ ...task, line: start + 1, body: lines.slice(end, at), bodyLine: end + 1 });
  }
  shared.push(lines.slice(at).join("\n").trim());
  return { sections, shared: shared.filter(Boolean).join("\n\n") };
}

function taskIn(heading: string): { id: string; title: string } | undefined {
  const plain = heading.replace(/^\[[ xX]\]\s+/, "").replace(/^(\*\*|__)(.*?)\1/s, "$2");
  const [, id, title] = TASK_HEADING.exec(plain) ?? LOOSE_TASK_HEADING.exec(plain) ?? [];
  if (id === undefined) return undefined;
  return {
    id: id.replace(/^`(.+)`$/, "$1").normalize(),
    title: title?.replace(/\s+/g, " ").trim() || `Task ${id}`,
  };
}

function findHeadings(lines: string[], skip: number, path: string): Heading[] {
  // A no-break space after the hashes comes from a word processor or a chat page.
  const source = lines.slice(skip).map((line) => line.replace(/^(#+)\u00a0/, "$1 ")).join("\n");
  const headings: Heading[] = [];
  let [offset, line] = [0, skip];
  const moveTo = (target: number) => {
    for (; offset < target; offset++) if (source[offset] === "\n") line++;
  };
  for (const token of new Lexer().blockTokens(source, [])) {
    const raw = token.raw.trimEnd();
    moveTo(Math.max(source.indexOf(raw, offset), offset));
    const start = line;
    moveTo(offset + raw.length);
    if (token.type === "code") refuseOpenFence(raw, `${path}:${start + 1}`);
    // Text with `---` right under it is a heading to Markdown, but its writer meant a rule.
    if (token.type !== "heading" || (raw.endsWith("\n---") && !taskIn(token.text))) continue;
    headings.push({ depth: token.depth, text: token.text.trim(), start, end: line + 1 });
  }
  return headings;
}

function refuseOpenFence(code: string, place: string): void {
  const fence = /^ {0,3}(`{3,}|~{3,})/.exec(code)?.[1];
  const lines = code.split("\n").slice(1);
  if (!fence || lines.at(-1)?.trim().startsWith(fence)) return;
  if (!lines.some((line) => /^#{2,3}\s/.test(line) && taskIn(line.replace(/^#+\s+/, "")))) return;
  throw planError(
    place,
    "this code fence is never closed, so the tasks after it are read as code",
    "close it.",
  );
}
