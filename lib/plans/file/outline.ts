// A Markdown file as a tree of its headings and checklist items. Each line belongs to exactly one part.
import type { Line } from "./lines.ts";

/** Words before a number. What stands below a step is a piece of it, while a phase may consist of tasks. */
export const STEP_WORDS =
  "task|step|story|t|tarea|tarefa|tâche|aufgabe|paso|passo|schritt|шаг|задача|タスク|ステップ|任务|步骤";
export const PHASE_WORDS =
  "phase|stage|milestone|part|pr|commit|fase|etapa|étape|этап|фаза|フェーズ|阶段|단계";
const LABELLED = new RegExp(
  `^(${STEP_WORDS}|${PHASE_WORDS})([ #-]*\\d+(?:[.-]\\d+)*[a-z]?| [a-z](?=[:.]| [-–—]))(?![\\w'’])(.*)`,
  "isu",
);
/** Such as `3.`, `3.1` and `US-003`, but not the number in "404 page". */
const NUMBERED =
  /^()(\d+(?:\.\d+)+[a-z]?|\d+[a-z]?(?=[.):] )|[A-Z]{1,5}-?\d{2,}[a-z]?(?=[:\]]| [[-]))(?!\w)(.*)/s;
const ITEM = /^(\s*)(?:[-*+]|(\d+[.)]))\s+\[([xX]|[^\p{L}\d]?)\](?![(:[])\\?(?:\*(?=\s))?\s*(\S.*)$/su;
const PARALLEL = /\s*(\[P\]|\(P\))/;

export interface Part {
  kind: "file" | "heading" | "item";
  /** Of its first line, from 1. */
  line: number;
  /** A heading's level, or an item's indentation. */
  depth: number;
  /** Its first line, without the Markdown that makes it a heading or an item. */
  written: string;
  /** The word before its number, in lower case. */
  label?: string;
  number?: string;
  title: string;
  isTicked?: boolean;
  isParallel?: boolean;
  /** Its own, without those of its children. */
  lines: Line[];
  parent?: Part;
  children: Part[];
}

export function readOutline(lines: Line[]): Part {
  const file: Part = { kind: "file", line: 1, depth: 0, written: "", title: "", lines: [], children: [] };
  const hasOneTitle = lines.filter(({ heading }) => heading?.depth === 1).length === 1;
  let [last, section, owner] = [file, file, file];
  for (const [at, line] of lines.entries()) {
    const part = partOn(line);
    if (part && hasOneTitle && line.heading?.depth === 1 && last === file) file.title = part.title;
    else if (part) {
      part.parent = [last, ...ancestorsOf(last)].find((other) => canHold(other, part))!;
      part.parent.children.push(part);
      last = owner = part;
      if (part.kind === "heading") section = part;
    } else if (!line.isLiteral && /^\S/.test(line.text) && !lines[at - 1]?.text.trim()) {
      // As in Markdown, a paragraph that is not indented ends a list.
      owner = section;
    }
    owner.lines.push(line);
  }
  return file;
}

function partOn({ text, number: line, heading, isLiteral }: Line): Part | undefined {
  const own = { line, lines: [], children: [] };
  if (heading) return { ...own, ...readTitle(heading.text), kind: "heading", depth: heading.depth };
  const [, indent = "", ordinal = "", mark = "", rest] = !isLiteral && ITEM.exec(text) || [];
  if (!rest) return undefined;
  const title = readTitle(rest);
  return {
    ...own,
    ...title,
    number: title.number ?? (ordinal.slice(0, -1) || undefined),
    kind: "item",
    depth: indent.replaceAll("\t", "    ").length,
    isTicked: /[x✓✔✅]/iu.test(mark) || /^~~.+~~$/.test(title.written),
  };
}

export function readTitle(text: string): Pick<Part, "written" | "label" | "number" | "title" | "isParallel"> {
  const written = text.replace(/\s+/g, " ").trim();
  const plain = written.replace(PARALLEL, "").replace(/(\*\*|~~)(.+?)\1/g, "$2").trim();
  const bare = plain.replace(/^(\[[ xX]\]|[^\p{L}\p{Nd}])+/u, "");
  const [, word = "", digits, rest = ""] = LABELLED.exec(bare) ?? NUMBERED.exec(bare) ?? [];
  const title = digits ? rest.replace(/^[\s.:：)\]✅–—-]+/u, "") : plain;
  // In "T001" the letter is a part of the id.
  const number = digits && (word.length === 1 ? word + digits : digits.replace(/^[ #-]+/, ""));
  return {
    written,
    label: word.toLowerCase(),
    number,
    title: title || plain,
    isParallel: PARALLEL.test(written),
  };
}

/** Item 2.1 is a child of item 2 even if it is not indented. */
function canHold(parent: Part, child: Part): boolean {
  if (parent.kind !== "item") return child.kind === "item" || parent.depth < child.depth;
  const isSubnumber = !!parent.number && !!child.number?.startsWith(`${parent.number}.`);
  return child.kind === "item" && (child.depth >= parent.depth + 2 || isSubnumber);
}

/** The nearest first. */
export function ancestorsOf({ parent }: Part): Part[] {
  return parent ? [parent, ...ancestorsOf(parent)] : [];
}

/** The part and all below it, in the file's order, without the branches that begin with one of `except`. */
export function partsOf(part: Part, except?: Set<Part>): Part[] {
  return [part, ...part.children.flatMap((child) => except?.has(child) ? [] : partsOf(child, except))];
}

export function linesOf(parts: Part[]): Line[] {
  return parts.flatMap(({ lines }) => lines).sort((one, other) => one.number - other.number);
}
