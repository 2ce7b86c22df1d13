// Splits a plan's Markdown into its tasks and the text around them.
import { quoted } from "../../base/words.ts";
import type { Line } from "./lines.ts";
import { planError } from "./settings.ts";
import { meantTaskId, taskIn } from "./task-heading.ts";

export interface Section {
  id: string;
  title: string;
  /** Of its heading, from 1. */
  line: number;
  depth: number;
  body: Line[];
  /** Its heading's box is ticked, or else it has boxes and all are. */
  isDone: boolean;
}

/** A file whose tasks begin at a deeper level, below phases, is one of numbered headings. */
export function isOwnDialect(lines: Line[]): boolean {
  const first = lines.find(({ heading }) => heading && heading.depth > 1 && taskIn(heading.text));
  return !!first?.heading && first.heading.depth < 4;
}

/** `outside` has the runs of lines before, between and after the tasks. */
export function readSections(lines: Line[], path: string): { sections: Section[]; outside: Line[][] } {
  const found = [];
  const outside: Line[][] = [[]];
  let open;
  for (let at = 0; at < lines.length; at++) {
    const { heading, number } = lines[at]!;
    const task = (heading?.depth === 2 || heading?.depth === 3) && taskIn(heading.text);
    if (task) {
      found.push(open = { ...task, line: number, depth: heading.depth, body: [] as Line[] });
      outside.push([]);
      at += heading.length - 1;
      continue;
    }
    if (open && heading && heading.depth <= open.depth) open = undefined;
    (open?.body ?? outside.at(-1)!).push(lines[at]!);
  }
  const sections = found.map(({ isTicked, ...section }): Section => {
    const boxes = section.body.flatMap((line) => boxOn(line) ?? []);
    return { ...section, isDone: isTicked ?? (boxes.length > 0 && boxes.every(Boolean)) };
  });
  refuseLostTasks(sections, outside.flat(), path);
  return { sections, outside };
}

/** Whether the line's checkbox is ticked, if it has one. */
export function boxOn({ text, isLiteral }: Line): boolean | undefined {
  const mark = /^[\s>]*(?:[-*+]|\d+[.)]|#+)?\s?\s?\[(\D?)\](?![(:[])/.exec(text)?.[1];
  return isLiteral || mark === undefined ? undefined : mark.toLowerCase() === "x";
}

/** Refuses a line that looks like a task and would not run as one. */
function refuseLostTasks(sections: Section[], outside: Line[], path: string): void {
  const ids = new Set(sections.map(({ id }) => id.toLowerCase()));
  const title = outside.find(({ heading, number }) =>
    heading?.depth === 1 && number < (sections[0]?.line ?? Infinity)
  );
  const check = (line: Line, owner?: Section) => {
    const id = line.isLiteral ? undefined : line.heading ? idInHeading(line, owner) : idInText(line.text);
    if (id === undefined || (line === title && !/\d/.test(id))) return;
    // A step is a part of something else, unless it stands beside the tasks.
    const isStep = /^\W*(step|subtask)/i.test(line.heading?.text ?? "");
    if (isStep && (owner || !sections.some(({ depth }) => depth === line.heading!.depth))) return;
    // A list of the tasks, or a remark on one, names an id that is in use.
    if (ids.has(id.toLowerCase()) && (!line.heading || (owner && line.heading.depth > 3))) return;
    throw planError(
      `${path}:${line.number}`,
      `${quoted(line.text.trim())} looks like a task, but would not run as one`,
      `write a heading of level 2 or 3, "## Task ${
        id || "ID"
      }: TITLE", or reword it. "## [x] Task" marks one as done.`,
    );
  };
  for (const line of outside) check(line);
  for (const section of sections) for (const line of section.body) check(line, section);
}

/** Within task 2, "Task 2.1" is a part of it. */
function idInHeading({ heading }: Line, owner?: Section): string | undefined {
  const id = meantTaskId(heading!.text);
  if (!owner || id === undefined) return id;
  const isPart = id.startsWith(owner.id) && !/^\d/.test(id.slice(owner.id.length));
  return isPart ? undefined : id;
}

/** For a heading that Markdown does not take for one, and for a numbered task in a list or a paragraph. */
function idInText(text: string): string | undefined {
  if (/^\s*>/.test(text) || !/^(\P{L}|\[x\]|<h\d>){0,20}task/iu.test(text)) return undefined;
  const id = meantTaskId(text);
  const isHeadingLike = /^\s*(([-*+]\s+)?\\?#|<h\d>|\*\*[^*]+\*\*\s*$)/i.test(text);
  const isNumbered = /\btask #?\d+(\s\([^)]*\))?\**([:：]|\s[-–—]\s)/i.test(text.slice(0, 80));
  return id && (isHeadingLike || (isNumbered && /^\d+$/.test(id))) ? id : undefined;
}
