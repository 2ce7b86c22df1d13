// Laying text out for a terminal. Every text passes through `paint`, so none can act as a control sequence.
import { styleText } from "node:util";
import widthOf from "string-width";
import { printable } from "../../base/printable.ts";
import { isTerminal, STDOUT, writeExactly } from "../output.ts";

const GAP = 2;
const NARROWEST_COLUMN = 8;
const WIDEST_SCREEN = 140;
const GRAPHEMES = new Intl.Segmenter();

type Style = "bold" | "dim" | "red" | "green" | "yellow" | "blue" | "cyan";
export type Span = string | [text: string, style: Style | undefined];
export type Line = Span[];

/** What a view needs besides its data. `program` is how suggested commands begin. */
export interface Canvas {
  now: number;
  width: number;
  program: string;
}

export interface Column {
  title: string;
  right?: boolean;
  /** Truncate this column if the table is too wide, widest first. */
  shrinks?: boolean;
  /** This column takes the remaining width. */
  fills?: boolean;
}

const WORDS_BY_STYLE: [Style, string[]][] = [
  ["green", ["done", "ok", "alive", "listening", "publish", "merged"]],
  ["cyan", ["claimed", "running", "claim", "working", "verifying", "reviewing", "merging"]],
  ["blue", ["queued", "push"]],
  ["yellow", ["blocked", "idle", "expire", "paused", "limited", "unreachable"]],
  // The kinds of concern that are no failure.
  ["yellow", ["unserved", "breaker", "budget", "silent", "roster", "renamed"]],
  ["red", [
    "failed",
    "dead",
    "timeout",
    "lost",
    "not_started",
    "signed_out",
    "stalled",
    "needs_you",
    "stuck",
  ]],
  ["dim", ["waiting", "cancelled", "asleep", "unknown", "stopped"]],
];

/** A state, outcome or event in its colour. */
export function tinted(word: string, text = word): Span {
  return [text, WORDS_BY_STYLE.find(([, words]) => words.includes(word))?.[0]];
}

export function screenWidth(): number {
  return isTerminal(STDOUT) ? Math.min(process.stdout.columns || 80, WIDEST_SCREEN) : WIDEST_SCREEN;
}

export function canvasFor(program: string): Canvas {
  return { now: Date.now(), width: screenWidth(), program };
}

/** Prints lines, unstyled if output is not a terminal. */
export function draw(lines: Line[]): void {
  const shown = isTerminal(STDOUT) ? lines : lines.map((line) => line.map(textOf));
  writeExactly(STDOUT, shown.map((line) => `${paint(line)}\n`).join(""));
}

export function paint(line: Line): string {
  // Not left to styleText, which on Node 22 takes an empty NO_COLOR for a set one.
  const coloured = !process.env.NO_COLOR && process.env.TERM !== "dumb";
  return line.map((span) => {
    const [text, style] = [textOf(span), styleOf(span)];
    return style && coloured && text ? styleText(style, text, { validateStream: false }) : text;
  }).join("").trimEnd();
}

export function lineWidth(line: Line): number {
  return line.reduce((sum, span) => sum + widthOf(textOf(span)), 0);
}

/** The heading, then one line a row. */
export function table(columns: Column[], rows: Span[][], width: number): Line[] {
  const all = [columns.map(({ title }): Span => [title, "dim"]), ...rows];
  const wanted = columns.map((_, at) => all.reduce((most, row) => Math.max(most, lineWidth([row[at]!])), 0));
  const widths = wanted.map((size, at) => columns[at]!.fills ? Math.min(size, 2 * NARROWEST_COLUMN) : size);
  let spare = width - GAP * (columns.length - 1) - widths.reduce((sum, size) => sum + size);
  for (; spare < 0; spare++) {
    const yielding = widths.map((size, at) => columns[at]!.shrinks || columns[at]!.fills ? size : 0);
    const widest = Math.max(...yielding);
    if (widest <= NARROWEST_COLUMN) break;
    widths[yielding.indexOf(widest)]!--;
  }
  const filling = columns.findIndex((column) => column.fills);
  if (filling >= 0 && spare > 0) widths[filling] = Math.min(wanted[filling]!, widths[filling]! + spare);
  return all.map((row) =>
    row.flatMap((cell, at) => [" ".repeat(at && GAP), ...fit(cell, widths[at]!, columns[at]!.right)])
  );
}

/** Cut or padded to exactly `width`. */
export function fit(span: Span, width: number, right = false): Line {
  const whole = textOf(span);
  const text = widthOf(whole) <= width ? whole : `${head(whole, width - 1)}…`;
  const padding = " ".repeat(Math.max(width - widthOf(text), 0));
  return right ? [padding, [text, styleOf(span)]] : [[text, styleOf(span)], padding];
}

/** A paragraph that follows `lead` and hangs under its end. */
export function wrap(lead: Line, span: Span, width: number): Line[] {
  const indent = lineWidth(lead);
  const room = Math.max(width - indent, NARROWEST_COLUMN);
  const pieces: string[] = [];
  let rest = textOf(span);
  for (let piece = head(rest, room); piece !== rest; piece = head(rest, room)) {
    const space = rest.lastIndexOf(" ", piece.length);
    const atSpace = space > room / 3;
    pieces.push(atSpace ? rest.slice(0, space) : piece);
    rest = rest.slice(atSpace ? space + 1 : piece.length);
  }
  const leadOf = (at: number) => at === 0 ? lead : [" ".repeat(indent)];
  return [...pieces, rest].map((piece, at) => [...leadOf(at), [piece, styleOf(span)]]);
}

function textOf(span: Span): string {
  return printable(typeof span === "string" ? span : span[0]).replace(/[\n\t]/g, "  ");
}

function styleOf(span: Span): Style | undefined {
  return typeof span === "string" ? undefined : span[1];
}

/** As many whole characters from the start as fit in `width`. */
function head(text: string, width: number): string {
  for (const { segment, index } of GRAPHEMES.segment(text)) {
    if ((width -= widthOf(segment)) < 0) return text.slice(0, index);
  }
  return text;
}
