// Reads a plan that is a checklist or a series of numbered headings.
import { nameFrom } from "../names.ts";
import { type Line, textOf } from "./lines.ts";
import { sectionOf, shapeOf } from "./outline-shape.ts";
import { ancestorsOf, linesOf, type Part, partsOf, PHASE_WORDS, readOutline, STEP_WORDS } from "./outline.ts";
import type { Reading, Site, WrittenTask } from "./reader.ts";
import { listedNames, NOTHING } from "./task-keys.ts";

const DONE_HEADING = /[✅✔☑✓]|\[[xX]\]|^~~|[([–—-] ?([Dd]one|[Cc]ompleted?|DONE|COMPLETED?)\W*$/u;
const DONE_STATUS = /^\W*status[*: ]+(✅|(done|completed?)\b)/imu;
const DEPENDS =
  /\b(?:depends on|blocked by|(?:depends|dependenc(?:y|ies)|requires|^after)(?=[*_]*:))[*_:]*([^()\n]*)/gim;
const LABEL = new RegExp(`(?<!\\p{L})(${STEP_WORDS}|${PHASE_WORDS})s? `, "giu");

/** The parts that make one task: a leaf alone, or with `--groups` a parent and its leaves. */
type Unit = [head: Part, leaves: Part[]];

export function readOutlineTasks(lines: Line[], site: Site): Reading | undefined {
  const { path, warn, refuse } = site;
  const file = readOutline(lines);
  const { name, leaves = [] } = shapeOf(file, site) ?? {};
  if (!name || leaves.length === 0) return undefined;
  const key = lines.find(({ text, isLiteral }) =>
    !isLiteral && /^(agents?|reviewers?|verify): *\S/.test(text)
  );
  if (key) {
    throw refuse(
      key.number,
      "this looks like a key, but would not be obeyed here",
      'write it directly below a heading "## Task ID: TITLE", or reword it.',
    );
  }
  const withTasks = new Set(leaves.flatMap((leaf) => [leaf, ...ancestorsOf(leaf)]));
  const groups = [...Map.groupBy(leaves, groupOf)];
  const units = site.groups ? groups : leaves.map((leaf): Unit => [leaf, [leaf]]);
  const ids = idsOf(units.map(([head]) => head));
  const afters = orderOf(units, ids, site);
  const tasks = units.map((unit, at): WrittenTask => ({
    id: ids[at]!,
    title: unit[0].title,
    text: textOfUnit(unit, withTasks),
    place: `${path}:${unit[0].line}`,
    after: afters[at]!,
    isDone: unit[1].every(isDone),
    keys: {},
  }));
  const unasked = partsOf(file, new Set(leaves)).find((part) =>
    part.isTicked === false && !withTasks.has(part)
  );
  if (unasked) warn(`${path}:${unasked.line}: this checkbox is in no task, so nobody is asked to do it.`);
  const openGroups = groups.filter(([, members]) => !members.every(isDone)).length;
  return { shape: name, tasks, shared: textOf(linesOf(partsOf(file, withTasks))).trim(), openGroups };
}

/** Its outermost parent item, or else the phase or the section that it is in. */
function groupOf(leaf: Part): Part {
  const above = ancestorsOf(leaf).slice(0, -1);
  const hasParents = sectionOf(leaf).children.some(({ kind, children }) =>
    kind === "item" && children.length > 0
  );
  if (leaf.kind === "item" && hasParents) return above.findLast(({ kind }) => kind === "item") ?? leaf;
  return above.findLast(({ number }) => number) ?? (leaf.kind === "item" ? above[0] : leaf) ?? leaf;
}

/** Without numbers, ids come from the titles, so that they stay the same when an item is put in between. */
function idsOf(heads: Part[]): string[] {
  const numbers = heads.flatMap(({ number }) => number ?? []);
  const restarts = new Set(numbers).size < numbers.length;
  const counts = new Map<string, number>();
  return heads.map((head) => {
    const outer = restarts ? ancestorsOf(head).find(({ number }) => number)?.number : undefined;
    if (head.number) return outer ? `${outer}.${head.number}` : head.number;
    const words = nameFrom(head.title.toLowerCase()).split(/-+/).slice(0, 4).join("-");
    const count = counts.set(words, (counts.get(words) ?? 0) + 1).get(words)!;
    return count > 1 ? `${words}.${count}` : words;
  });
}

/** Tasks run in the file's order. Neighbours with `[P]` run side by side, and what follows waits for them all. */
function orderOf(units: Unit[], ids: string[], { refuse }: Site): string[][] {
  let [before, wave]: string[][] = [[], []];
  return units.map(([head, [leaf]], at) => {
    const previous = units[at - 1]?.[0];
    if (!(head.isParallel && previous?.isParallel && previous.parent === head.parent)) {
      [before, wave] = [wave, []];
    }
    wave!.push(ids[at]!);
    const names = head === leaf ? dependenciesOf(head) : [];
    const stated = names.filter((name) => ids.includes(name) && name !== ids[at]);
    const later = stated.find((id) => ids.indexOf(id) > at);
    if (later) {
      throw refuse(head.line, `this task depends on ${later}, which comes after it`, "move it below.");
    }
    return [...new Set([...before!, ...stated])];
  });
}

/** The words after each "depends on". A step's "Phase 1" is not step 1. */
function dependenciesOf(task: Part): string[] {
  const prose = textOf(task.lines.filter(({ isLiteral }) => !isLiteral));
  return [...prose.matchAll(DEPENDS)].flatMap(([, value]) => {
    const labels = [...value!.matchAll(LABEL)].map(([, label]) => label!.toLowerCase());
    if (labels.some((label) => label !== task.label && label !== "task")) return [];
    const names = listedNames(value!.replace(LABEL, "").replaceAll("_", ""));
    // In a sentence, a bare number is more likely a count.
    return labels.length > 0 || names.every((name) => /\d/.test(name) || NOTHING.test(name))
      ? names
      : names.filter((name) => /^\p{L}.*\d/u.test(name));
  });
}

function isDone(leaf: Part): boolean {
  if (leaf.kind === "item") return !!leaf.isTicked;
  const isMarked = ({ kind, written, lines }: Part) =>
    (kind === "heading" && DONE_HEADING.test(written)) ||
    DONE_STATUS.test(textOf(lines.filter((line) => !line.isLiteral)));
  const boxes = partsOf(leaf).flatMap(({ isTicked }) => isTicked ?? []);
  if (isMarked(leaf) || boxes.length > 0) return isMarked(leaf) || boxes.every(Boolean);
  return ancestorsOf(leaf).some((above) => above.number && isMarked(above));
}

/** Its own lines, and then those of its parents and sections that are in no task. */
function textOfUnit([head, leaves]: Unit, withTasks: Set<Part>): string {
  const above = ancestorsOf(head);
  const own = new Set(
    leaves.flatMap((leaf) => [leaf, ...ancestorsOf(leaf)]).filter((part) => !above.includes(part)),
  );
  const textIn = (parts: Part[]) =>
    textOf(
      linesOf(parts.flatMap((part) => partsOf(part, withTasks))).filter(({ number }) => number !== head.line),
    )
      .replace(/^\s*\n/, "").trimEnd();
  const context = textIn(above.slice(0, -1));
  return [
    textIn([...own]),
    leaves.length > 1 && leaves.some(isDone) ? "What is marked as done above needs no more work." : "",
    context && `This task is a part of what follows. Do as much of that as this task needs.\n\n${context}`,
  ].filter(Boolean).join("\n\n");
}
