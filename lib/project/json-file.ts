// Reads JSON files. Those that people write may have comments and trailing commas, and a mistake gets its line number.
import { readFileSync } from "node:fs";
import {
  findNodeAtLocation,
  parse,
  type ParseError,
  parseTree,
  printParseErrorCode,
  visit,
} from "jsonc-parser";
import * as v from "valibot";
import { BusError, messageOf, type Problem, ProblemError } from "../base/errors.ts";
import { isCommentKey, type JsonPath } from "./json.ts";
import { BACKSLASH_PROBLEM } from "./roster-schema.ts";

type Fault = Problem & { offset: number };

/**
 * Parses a file's text, and refuses a repeated key. If it is cut short, the error suggests `emptyFile` as a
 * new start.
 */
export function parseJsonFile(text: string, path: string, emptyFile?: string): unknown {
  const errors: ParseError[] = [];
  const value = parse(text, errors, { allowTrailingComma: true });
  const [error] = errors;
  const fault = error
    ? {
      offset: error.offset,
      ...syntaxProblem(printParseErrorCode(error.error), text.slice(error.offset), emptyFile),
    }
    : repeatedKey(text);
  if (!fault) return value;
  throw new ProblemError("roster", {
    cause: `${path}:${positionsIn(text)(fault.offset)}: ${fault.cause}`,
    fix: fault.fix,
  });
}

/** Returns a function that gives the `line:column` of the value at a path, or of the nearest one around it. */
export function placesInJson(text: string): (path: JsonPath) => string {
  const root = parseTree(text, [], { allowTrailingComma: true })!;
  const lineAndColumn = positionsIn(text);
  return (path) => {
    for (let depth = path.length;; depth--) {
      const node = findNodeAtLocation(root, path.slice(0, depth));
      if (node) return lineAndColumn(node.offset);
    }
  };
}

function repeatedKey(text: string): Fault | undefined {
  const open: Set<string>[] = [];
  let fault: Fault | undefined;
  visit(text, {
    onObjectBegin: () => void open.push(new Set()),
    onObjectEnd: () => void open.pop(),
    onObjectProperty(key, offset) {
      const keys = open.at(-1)!;
      if (keys.has(key) && !isCommentKey(key)) {
        fault ??= {
          offset,
          cause: `the key ${JSON.stringify(key)} is given twice in one object`,
          fix: "keep one.",
        };
      }
      keys.add(key);
    },
  }, { allowTrailingComma: true });
  return fault;
}

function syntaxProblem(code: string, rest: string, emptyFile?: string): Problem {
  if (code === "InvalidEscapeCharacter" || code === "InvalidUnicode") {
    return { cause: `this ${BACKSLASH_PROBLEM.cause}`, fix: `${BACKSLASH_PROBLEM.fix}.` };
  }
  if (/^['‘’“”]/.test(rest)) return { cause: 'JSON needs plain double quotes (") around keys and texts' };
  if (code === "CommaExpected") return { cause: "a comma is missing before this" };
  if (rest.trim() === "") {
    const otherwise = emptyFile ? `, or start from ${emptyFile}` : "";
    return { cause: "the file ends too early", fix: `close every bracket${otherwise}.` };
  }
  return {
    cause: `this is not valid JSON (${code.replace(/\B[A-Z]/g, " $&").toLowerCase()})`,
    fix: "correct it.",
  };
}

function positionsIn(text: string): (offset: number) => string {
  const lineStarts = [0, ...Array.from(text.matchAll(/\r\n|\r|\n/g), (end) => end.index + end[0].length)];
  return (offset) => {
    let [line, beyond] = [0, lineStarts.length];
    while (beyond - line > 1) {
      const middle = (line + beyond) >> 1;
      if (lineStarts[middle]! <= offset) line = middle;
      else beyond = middle;
    }
    return `${line + 1}:${offset - lineStarts[line]! + 1}`;
  };
}

/** Reads a JSON file that iab itself wrote, in the command `madeBy`. */
export function readSavedFile<Schema extends v.GenericSchema>(path: string, schema: Schema, madeBy: string) {
  try {
    return v.parse(schema, JSON.parse(readFileSync(path, "utf8")));
  } catch (error) {
    // A parser's message may quote the file, which holds secrets.
    const isDamaged = error instanceof SyntaxError || v.isValiError(error);
    const cause = isDamaged ? "is damaged" : `cannot be read (${messageOf(error)})`;
    throw new BusError("storage", `${path} ${cause}. Restore it, or remove it and repeat: iab ${madeBy}`);
  }
}
