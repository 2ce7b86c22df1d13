// smol-toml keeps no comments, so it only finds the statements here, and those are edited as text.
import * as toml from "smol-toml";
import { messageOf, orUndefined, ProblemError } from "../../base/errors.ts";
import { isObject, type JsonPath, valueAt } from "../../project/json.ts";
import { type Format, lineEndOf } from "./format.ts";

/** A table's header, a key with its value, or a line with neither, which has no path. */
interface Statement {
  text: string;
  path?: string[];
  isHeader?: boolean;
}

export const tomlFormat: Format = { parse, set, remove };

const read = (text: string) => toml.parse(text, { integersAsBigInt: "asNeeded" });
const parses = (text: string) => orUndefined(() => read(text));

function parse(text: string, path: string): unknown {
  try {
    return read(text);
  } catch (error) {
    const place = ["line", "column"].map((key) => valueAt(error, [key]) ?? 1).join(":");
    throw new ProblemError("invalid", { cause: `${path}:${place}: ${messageOf(error).split("\n")[0]}` });
  }
}

/** A statement ends at the first line end where it is valid TOML by itself. */
function statementsOf(text: string): Statement[] {
  const statements: Statement[] = [];
  let [pending, table]: [string, string[]] = ["", []];
  for (const line of text.split(/(?<=\n)/)) {
    const parsed = parses(pending += line);
    if (!parsed) continue;
    const isHeader = /^\s*\[/.test(pending);
    if (isHeader) table = keyPath(parsed);
    const key = isHeader || Object.keys(parsed).length === 0 ? undefined : keyOf(pending);
    statements.push({ text: pending, isHeader, path: isHeader ? table : key && [...table, ...key] });
    pending = "";
  }
  return statements;
}

function keyOf(statement: string): string[] {
  const keys = [...statement.matchAll(/=/g)].map(({ index }) => parses(`${statement.slice(0, index)}=0`));
  return keyPath(keys.find(Boolean));
}

function commentOf(statement: string): string {
  const found = [...statement.matchAll(/[ \t]*#/g)].find(({ index }) => parses(statement.slice(0, index)));
  return found ? statement.slice(found.index).trimEnd() : "";
}

function set(text: string, at: JsonPath, value: unknown): string {
  const lineEnd = lineEndOf(text);
  const statements = statementsOf(text === "" || text.endsWith("\n") ? text : text + lineEnd);
  const [table, key] = [at.slice(0, -1), at.at(-1)!];
  const header = statements.findIndex(({ path, isHeader }) => isHeader && isAt(path, table));
  if (isObject(value) || header < 0) {
    // An entry written inline or with dotted keys becomes a table of its own.
    const [path, content] = isObject(value)
      ? [at, value]
      : [table, { ...valueAt(read(text), table) as object, [key]: value }];
    const nested = path.reduceRight<object>((inner, step) => ({ [step]: inner }), content);
    const kept = remove(statements.map(({ text }) => text).join(""), path);
    return (kept && kept + lineEnd) + toml.stringify(nested).replaceAll("\n", lineEnd);
  }
  const line = toml.stringify({ [key]: value }).trimEnd();
  const old = statements.find(({ path }) => isAt(path, at));
  if (old) old.text = line + commentOf(old.text) + lineEnd;
  else {
    const last = statements.findLastIndex(({ path, isHeader }) =>
      !isHeader && isAt(path?.slice(0, -1), table)
    );
    statements.splice(Math.max(header, last) + 1, 0, { text: line + lineEnd });
  }
  return statements.map(({ text }) => text).join("");
}

function remove(text: string, at: JsonPath): string {
  const statements = statementsOf(text);
  const goes = (statement?: Statement) => isAt(statement?.path?.slice(0, at.length), at);
  const leadsToOne = (index: number) => statements[index + 1]?.isHeader && goes(statements[index + 1]);
  return statements
    .filter((statement, index) => !goes(statement) && !(statement.text.trim() === "" && leadsToOne(index)))
    .map(({ text }) => text).join("");
}

/** The keys that lead to the one value of a single parsed statement. */
function keyPath(parsed: unknown): string[] {
  const [key] = isObject(parsed) ? Object.keys(parsed) : [];
  return key === undefined ? [] : [key, ...keyPath(valueAt(parsed, [key]))];
}

function isAt(path: string[] | undefined, at: JsonPath): boolean {
  return path?.length === at.length && path.every((step, index) => step === at[index]);
}
