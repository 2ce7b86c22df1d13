// jsonc-parser's own `modify` deletes the comments before a removed key and reformats its neighbours.
import { findNodeAtLocation, type Node, parseTree } from "jsonc-parser";
import type { JsonPath } from "../../project/json.ts";
import { parseJsonFile } from "../../project/json-file.ts";
import { type Format, lineEndOf } from "./format.ts";

const BLANKS_AND_COMMENTS = /^(?:\s|\/\/.*|\/\*[^]*?\*\/)*/;

export const jsonFormat: Format = { parse, set, remove };

function parse(text: string, path: string): unknown {
  return isBlank(text) ? {} : parseJsonFile(text, path);
}

function set(given: string, at: JsonPath, value: unknown): string {
  const lineEnd = lineEndOf(given);
  const text = isBlank(given) ? `${given.trim() && given.trimEnd() + lineEnd}{}${lineEnd}` : given;
  const node = nodeAt(text, at);
  if (node) return splice(text, node.offset, endOf(node), render(text, value, indentAt(text, node.offset)));
  const [parentPath, step] = [at.slice(0, -1), at.at(-1)!];
  const parent = nodeAt(text, parentPath);
  if (parent && parent.type !== "null") return append(text, parent, step, value);
  return set(text, parentPath, typeof step === "number" ? [value] : { [step]: value });
}

function remove(text: string, at: JsonPath): string {
  const node = nodeAt(text, at);
  if (!node) return text;
  const edited = cut(text, node.parent!.type === "property" ? node.parent! : node);
  const parent = nodeAt(edited, at.slice(0, -1))!;
  if (edited.slice(parent.offset + 1, endOf(parent) - 1).trim() !== "") return edited;
  return at.length > 1 ? remove(edited, at.slice(0, -1)) : splice(edited, parent.offset, endOf(parent), "{}");
}

function nodeAt(text: string, at: JsonPath): Node | undefined {
  return findNodeAtLocation(parseTree(text, [], { allowTrailingComma: true })!, at);
}

function append(text: string, parent: Node, step: string | number, value: unknown): string {
  const last = parent.children?.at(-1);
  const lineEnd = lineEndOf(text);
  const outer = indentAt(text, parent.offset);
  const indent = last && /\n/.test(text.slice(parent.offset, last.offset))
    ? indentAt(text, last.offset)
    : outer + indentUnit(text);
  const member = (typeof step === "string" ? `${JSON.stringify(step)}: ` : "") + render(text, value, indent);
  const close = endOf(parent) - 1;
  const contentEnd = text.slice(0, close).trimEnd().length;
  const hasTrailingComma = last && commaAfter(text, last) !== undefined;
  const closing = text.slice(contentEnd, close).includes("\n") ? "" : lineEnd + outer;
  const added = lineEnd + indent + member + (hasTrailingComma ? "," : "") + closing;
  const edited = splice(text, contentEnd, closing ? close : contentEnd, added);
  return last && !hasTrailingComma ? splice(edited, endOf(last), endOf(last), ",") : edited;
}

/** Takes out a member and one comma. Its line goes too if nothing else is on it. */
function cut(text: string, member: Node): string {
  const siblings = member.parent!.children!;
  const previous = siblings[siblings.indexOf(member) - 1];
  const ownComma = commaAfter(text, member);
  const rest = ownComma === undefined ? text : splice(text, ownComma, ownComma + 1, "");
  const endsLine = /^[ \t]*\r?\n/.test(rest.slice(endOf(member)));
  const start = endsLine ? rest.slice(0, member.offset).trimEnd().length : member.offset;
  const edited = splice(rest, start, endOf(member), "");
  const strayComma = ownComma === undefined && previous ? commaAfter(text, previous) : undefined;
  return strayComma === undefined ? edited : splice(edited, strayComma, strayComma + 1, "");
}

function commaAfter(text: string, node: Node): number | undefined {
  const next = endOf(node) + BLANKS_AND_COMMENTS.exec(text.slice(endOf(node)))![0].length;
  return text[next] === "," ? next : undefined;
}

function isBlank(text: string): boolean {
  return BLANKS_AND_COMMENTS.exec(text)![0].length === text.length;
}

function render(text: string, value: unknown, indent: string): string {
  return JSON.stringify(value, null, indentUnit(text)).replaceAll("\n", lineEndOf(text) + indent);
}

function indentUnit(text: string): string {
  return /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
}

function indentAt(text: string, offset: number): string {
  return /^[ \t]*/.exec(text.slice(text.lastIndexOf("\n", offset) + 1))![0];
}

function endOf(node: Node): number {
  return node.offset + node.length;
}

function splice(text: string, start: number, end: number, replacement: string): string {
  return text.slice(0, start) + replacement + text.slice(end);
}
