// JSON as people write it: with comments and trailing commas, and with mistakes that need a line number.
import type { ParseError } from "jsonc-parser";
import { BusError } from "../base/errors.ts";
import { isCommentKey, type JsonPath } from "./json.ts";
import { findNodeAtLocation, parse, parseTree, printParseErrorCode, visit } from "./jsonc.vendor.ts";
import { SINGLE_BACKSLASH } from "./roster-schema.ts";

export function parseLeniently(text: string, path: string): unknown {
  const errors: ParseError[] = [];
  const value = parse(text, errors, { allowTrailingComma: true });
  const [error] = errors;
  const fault = error
    ? {
      offset: error.offset,
      problem: syntaxProblem(printParseErrorCode(error.error), text.slice(error.offset)),
    }
    : repeatedKey(text);
  if (!fault) return value;
  throw new BusError("roster", `${path}:${lineAndColumn(text, fault.offset)}: ${fault.problem}.`);
}

/** `line:column` of the value at `path`, or of the nearest thing around it that exists. */
export function placeInJson(text: string, path: JsonPath): string {
  const root = parseTree(text, [], { allowTrailingComma: true })!;
  for (let depth = path.length;; depth--) {
    const node = findNodeAtLocation(root, path.slice(0, depth));
    if (node) return lineAndColumn(text, node.offset);
  }
}

function repeatedKey(text: string): { offset: number; problem: string } | undefined {
  const open: Set<string>[] = [];
  let fault: { offset: number; problem: string } | undefined;
  visit(text, {
    onObjectBegin: () => void open.push(new Set()),
    onObjectEnd: () => void open.pop(),
    onObjectProperty(key, offset) {
      const keys = open.at(-1)!;
      if (keys.has(key) && !isCommentKey(key)) {
        fault ??= {
          offset,
          problem: `the key ${JSON.stringify(key)} is given twice in one object; keep one`,
        };
      }
      keys.add(key);
    },
  }, { allowTrailingComma: true });
  return fault;
}

function syntaxProblem(code: string, rest: string): string {
  if (code === "InvalidEscapeCharacter" || code === "InvalidUnicode") return `this ${SINGLE_BACKSLASH}`;
  if (/^['‘’“”]/.test(rest)) return 'JSON needs plain double quotes (") around keys and texts';
  if (code === "CommaExpected") return "a comma is missing before this";
  if (rest.trim() === "") return 'the file ends too early; close every bracket, or start from {"agents": []}';
  return `this is not valid JSON (${code.replace(/\B[A-Z]/g, " $&").toLowerCase()}); correct it`;
}

function lineAndColumn(text: string, offset: number): string {
  const lines = text.slice(0, offset).split(/\r\n|\r|\n/);
  return `${lines.length}:${lines.at(-1)!.length + 1}`;
}
