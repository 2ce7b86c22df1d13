// Which parts of a Markdown file are its tasks: the leaves of a checklist, or a series of numbered headings.
import { quoted } from "../../base/words.ts";
import { ancestorsOf, linesOf, type Part, partsOf, STEP_WORDS } from "./outline.ts";
import type { Site } from "./reader.ts";

const STEP = new RegExp(`^(${STEP_WORDS})$`);
/** Titles of sections that list work. */
const WORK = /implement|\b(steps|tasks|to-?dos?|changes|plan|work|backlog)\b/i;
/** Titles of sections that say how work is judged, or what is not to be done. */
const NOT_WORK =
  /criteria|definition of done|^(manual )?(verification|validation|testing|review|completeness)( checklist)?$|out of scope|non-goals|^(alternatives|rollback)/i;
const ORDER =
  /^(add|create|update|implement|write|build|fix|remove|move|refactor|wire|extract|set up|replace) /i;
/** Titles that are common among the numbered chapters of a document. */
const CHAPTER =
  /^(overview|purpose|introduction|background|context|problem|current state|(executive )?summary|goals?|objectives?|scope|risks|references|open questions|architecture)\b/i;

export interface Shape {
  name: "checklist" | "numbered headings";
  leaves: Part[];
}

export function shapeOf(file: Part, site: Site): Shape | undefined {
  const parts = partsOf(file);
  const items = parts.filter(({ kind }) => kind === "item");
  const checklist = (chosen: Part[]): Shape => (
    { name: "checklist", leaves: chosen.filter(({ children }) => children.length === 0) }
  );
  const headings = numberedHeadings(parts, site);
  const isInStep = (item: Part) => ancestorsOf(item).some((part) => headings.includes(part) && isStep(part));

  // Beside a numbered checklist, the boxes of other sections are about the plan.
  const numbered = items.filter((item) => item.number && !(item.label && isStep(item) && isInStep(item)));
  const sections = new Set(numbered.map(sectionOf));
  const listed = items.filter((item) => sections.has(sectionOf(item)));
  if (numbered.length > 1 && listed.length * 2 > items.length) return checklist(listed);

  const toDos = items.filter((item) => /^to-?dos$/i.test(sectionOf(item).title) && !isInStep(item));
  if (toDos.length > 0 && toDos.length === items.length) return checklist(toDos);

  const work = items.filter((item) => ancestorsOf(item).every((part) => part.number || !isAboutWork(part)));
  if (headings.length > 1 && (headings.some(isStep) || !areLists(headings))) {
    return { name: "numbered headings", leaves: headings };
  }
  if (shareOfItems([file]) >= 0.5) return checklist(shareOfItems([file]) >= 0.8 ? items : work);
  const named = work.filter((item) =>
    ancestorsOf(item).some((part) => part.kind === "heading" && (part.label || WORK.test(part.title)))
  );
  if (named.length * 2 > work.length) return checklist(named);
  if (items.length === 0) return undefined;
  throw site.refuse(
    items[0]!.line,
    "it is not clear whether these checkboxes are the plan's tasks",
    'put the tasks below a heading "## Tasks".',
  );
}

/** Headings with a word such as "Phase" count before those with a bare number, which any document may have. */
function numberedHeadings(parts: Part[], { refuse }: Site): Part[] {
  const all = parts.filter((part) =>
    part.kind === "heading" && part.number &&
    !ancestorsOf(part).some((above) => !above.number && isAboutWork(above))
  );
  const outermost = (some: Part[]) =>
    some.filter((part) => !ancestorsOf(part).some((above) => some.includes(above)));
  const labelled = outermost(all.filter(({ label }) => label));
  const series = labelled.length > 1 ? labelled : outermost(all).filter(({ parent }) => listsWork(parent!));
  const [first] = series;
  const other = series.find(({ parent, label }) => parent !== first!.parent && label !== first!.label);
  if (!other) return series.flatMap(leavesOf);
  throw refuse(
    other.line,
    `the tasks could begin with ${quoted(first!.written)} on line ${first!.line}, or with ${
      quoted(other.written)
    }`,
    "take the numbers off the headings that are not tasks.",
  );
}

/** Whether a section's numbered headings are things to do, and not the chapters of a document. */
function listsWork({ title, children }: Part): boolean {
  const titles = children.filter(({ number }) => number).map((child) => child.title);
  const orders = titles.filter((each) => ORDER.test(each));
  return !titles.some((each) => CHAPTER.test(each)) &&
    (WORK.test(title) || orders.length * 2 >= titles.length);
}

function leavesOf(heading: Part): Part[] {
  const inner = heading.children.flatMap((child) => child.number ? child : child.children.filter(isStep))
    .filter(({ kind }) => kind === "heading");
  return isStep(heading) || inner.length === 0 ? [heading] : inner.flatMap(leavesOf);
}

/** Whether the headings only divide a checklist. A task has text, or sections, of its own beside its boxes. */
function areLists(headings: Part[]): boolean {
  const withProse = headings.filter((heading) =>
    heading.children.some((child) => child.kind === "heading" && child.children.length === 0) ||
    (!heading.label && shareOfItems([heading]) < 1)
  );
  return shareOfItems(headings) >= 0.7 && withProse.length * 2 <= headings.length;
}

/** How much of the parts' text is in checklist items, from 0 to 1. */
function shareOfItems(tops: Part[]): number {
  const parts = tops.flatMap((top) => partsOf(top));
  const count = (some: Part[]) =>
    linesOf(some).filter(({ text, heading }) => !heading && /\p{L}/u.test(text)).length;
  return count(parts.filter(({ kind }) => kind === "item")) / (count(parts) || 1);
}

function isStep({ label = "" }: Part): boolean {
  return STEP.test(label);
}

function isAboutWork({ kind, title }: Part): boolean {
  return kind === "heading" && NOT_WORK.test(title);
}

export function sectionOf(part: Part): Part {
  return ancestorsOf(part).find(({ kind }) => kind !== "item")!;
}
