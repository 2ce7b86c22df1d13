// Tells a plan's headings and text from its code. A Markdown library would not do: it ends a code block at the
// first fence inside it, although models nest fences of one length, and it hides headings inside HTML and lists.
import { planError } from "./settings.ts";

const FENCE = /^(\s*(?:[-*+]\s+|\d+[.)]\s+)?)(`{3,}(?=[^`]*$)|~{3,})\s*(\S*)/;
const HEADING = /^ {0,3}(#{1,6})\s(.*)$/s;

export interface Line {
  /** From 1. */
  number: number;
  text: string;
  /** It is in a code block or a comment, and so is neither a task nor a key. */
  isLiteral: boolean;
  /** For a heading. `length` is 2 if it is underlined. */
  heading?: { depth: number; text: string; length: number };
}

/** A code block or a comment, by the indexes of its first and last lines. */
interface Block {
  start: number;
  end: number;
  /** Its writer may have meant it to end sooner. */
  isDoubtful: boolean;
}

/** `isTask` says which headings must not be lost in a block whose end is in doubt, and `item` which other lines. */
export function readLines(
  texts: string[],
  path: string,
  isTask: (heading: string) => boolean,
  item?: RegExp,
): Line[] {
  const lines = texts.map((text, at): Line => ({ number: at + 1, text, isLiteral: false }));
  const blocks: Block[] = [];
  for (let at = 0; at < texts.length; at++) {
    const block = fenceAt(texts, at) ?? commentAt(texts, at);
    if (block) blocks.push(block);
    else lines[at]!.heading = headingAt(texts, at, isTask);
    at = block?.end ?? at + (lines[at]!.heading?.length ?? 1) - 1;
  }
  // One missing fence makes each later one close where it was meant to open.
  const isUnbalanced = blocks.at(-1)?.end === texts.length;
  for (const { start, end, isDoubtful } of blocks) {
    for (const line of lines.slice(start, end + 1)) {
      line.isLiteral = true;
      if (!(isDoubtful || isUnbalanced)) continue;
      if (!isTask(HEADING.exec(line.text)?.[2]?.trim() ?? "") && !item?.test(line.text)) continue;
      const cause = FENCE.test(texts[start]!)
        ? "this code fence is never closed, or has another of its length inside it"
        : "this comment is never closed";
      throw planError(
        `${path}:${start + 1}`,
        `${cause}, so the task on line ${line.number} would not run`,
        "close it, and make a fence longer than those inside it.",
      );
    }
  }
  return lines;
}

export function textOf(lines: Line[]): string {
  return lines.map(({ text }) => text).join("\n");
}

function headingAt(texts: string[], at: number, isTask: (heading: string) => boolean): Line["heading"] {
  const [, hashes, rest] = HEADING.exec(texts[at]!) ?? [];
  if (hashes) return { depth: hashes.length, text: rest!.trim().replace(/\s#+$/, "").trim(), length: 1 };
  const [text, underline] = [texts[at]!.trim(), texts[at + 1]?.trimEnd() ?? ""];
  if (!/^(=+|--+)$/.test(underline) || !/^ {0,3}(?![-*+>] )\S/.test(texts[at]!)) return undefined;
  // Text with `---` right under it is a heading to Markdown, but its writer meant a rule.
  if (!isTask(text) && (underline === "---" || texts[at - 1]?.trim())) return undefined;
  return { depth: underline[0] === "=" ? 1 : 2, text, length: 2 };
}

function commentAt(texts: string[], start: number): Block | undefined {
  if (!/^ {0,3}<!--/.test(texts[start]!)) return undefined;
  let end = start;
  while (end < texts.length && !texts[end]!.includes("-->")) end++;
  return { start, end, isDoubtful: texts.slice(start + 1, end + 1).some((text) => /^<!--/.test(text)) };
}

/** Inside a block, a fence with a language opens another. In a block of Markdown, so may a bare one. */
function fenceAt(texts: string[], start: number): Block | undefined {
  const [, indent = "", fence, language = ""] = FENCE.exec(texts[start]!) ?? [];
  if (!fence) return undefined;
  const isMarkdown = /^(markdown|mdx?)$/i.test(language);
  let [depth, isDoubtful] = [1, false];
  for (let at = start + 1; at < texts.length; at++) {
    const [, innerIndent = "", inner, innerLanguage] = FENCE.exec(texts[at]!) ?? [];
    if (!inner?.startsWith(fence) || innerIndent.length >= indent.length + 4) continue;
    const isIntroduced = /^$|:\**$/.test(texts[at - 1]!.trim()) && !!texts[at + 1]?.trim();
    const opens = !!innerLanguage || (isMarkdown && depth === 1 && isIntroduced);
    isDoubtful ||= opens && !(isMarkdown && innerLanguage);
    depth += opens ? 1 : -1;
    if (depth === 0) return { start, end: at, isDoubtful };
  }
  return { start, end: texts.length, isDoubtful: true };
}
