import * as v from "valibot";
import { validate } from "../bus/validate.ts";
import type { McpLimits } from "../clients/client.ts";
import type { Session } from "../connect/session.ts";
import type { Undo } from "./cancellations.ts";

export interface ToolContext {
  session: Session;
  limits: McpLimits;
  /** Aborts when the client cancels the call or goes away. */
  signal: AbortSignal;
  /** Registers how to undo a claim or a read if the client drops the reply. */
  ifUnseen(undo: Undo): void;
  /** The attempt of each claim made through this server, by task id. */
  claims: Map<string, number>;
}

/** One text, several, or a value to send as JSON. */
export type ToolReply = string | { texts: string[] } | object;

export interface Tool<Entries extends v.ObjectEntries = v.ObjectEntries> {
  description: string;
  /** The tool changes nothing but the caller's presence, which every call updates. */
  readOnly?: true;
  /** The tool can cancel a claim and its work in progress. */
  destructive?: true;
  /** A second call with the same arguments has no further effect. */
  idempotent?: true;
  /** Leaves the tool, or these parameters, out of the tool list, which costs every session tokens. They still work. */
  unlisted?: true | string[];
  /** Other names for parameters. */
  aliases?: Record<string, string[]>;
  /** The tool's own names for the operation's inputs. The operation checks the values. */
  parameters: Entries;
  run(context: ToolContext, input: v.InferOutput<v.ObjectSchema<Entries, undefined>>): Promise<ToolReply>;
}

export function tool<Entries extends v.ObjectEntries>(definition: Tool<Entries>): Tool {
  return definition as unknown as Tool;
}

const about = <Schema extends v.GenericSchema>(schema: Schema, note?: string): Schema =>
  note ? v.pipe(schema, v.description(note)) as unknown as Schema : schema;

export const text = (note?: string) => about(v.string("must be text"), note);
export const number = (note?: string) => about(v.number("must be a number"), note);
export const maybeText = (note?: string) => v.optional(text(note));
export const maybeNumber = (note?: string) => v.optional(number(note));
export const maybeFlag = (note?: string) => v.optional(about(v.boolean("must be true or false"), note));
export const maybeList = (note?: string) =>
  v.optional(about(v.array(text(), "must be a list of texts"), note));

// For these, zero is a value of its own. Elsewhere models send it for "not given".
const ZERO_COUNTS = ["priority", "cost_usd", "since_seq", "timeout_seconds"];

/** Takes the arguments as models send them: extra ones, blanks for optional ones, and numbers in quotes. */
export function readArguments({ parameters, aliases = {} }: Tool, sent: Record<string, unknown> = {}) {
  const given = { ...sent };
  for (const [name, others] of Object.entries(aliases)) {
    for (const other of others) given[name] ??= sent[other];
  }
  const input: Record<string, unknown> = {};
  for (const [name, schema] of Object.entries(parameters)) {
    const optional = "wrapped" in schema;
    const value = loosened(given[name], (optional ? schema.wrapped as v.GenericSchema : schema).type);
    const isZero = given[name] === 0 || value === 0;
    const isBlank = value === null || given[name] === "" || (isZero && !ZERO_COUNTS.includes(name));
    if (value !== undefined && !(optional && isBlank)) input[name] = value;
  }
  return validate(v.object(parameters), input);
}

function loosened(value: unknown, type: string): unknown {
  if (typeof value === "number" && type === "string") return String(value);
  if (typeof value !== "string") return value;
  if (type === "number" && /^-?\d+(\.\d+)?$/.test(value)) return Number(value);
  if (type === "boolean" && /^(true|false)$/.test(value)) return value === "true";
  if (type === "array") return value.split(/[\s,"[\]]+/).filter(Boolean);
  return value;
}
