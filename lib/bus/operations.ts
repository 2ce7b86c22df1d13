// The types of the calls by which each front end, and the hub, reaches the bus. Plans and reports add their own
// calls to these interfaces, and `connect/calls.ts` joins the definitions.
import type { InferInput } from "valibot";
import type * as busCalls from "./operation-table.ts";

type BusCalls = typeof busCalls;

/** Each operation and wait, by the name under which it is called. */
export interface Calls extends BusCalls {}
/** The replies to which sentences are added. Any other reply is the operation's output as it is. */
export interface Replies extends Record<never, never> {}
/** The return types of a table of functions that add text to replies. */
export type Worded<Table extends Record<string, (...given: never[]) => unknown>> = {
  [Name in keyof Table]: ReturnType<Table[Name]>;
};

type Outputs = { [Name in CallName]: Awaited<ReturnType<Calls[Name]["run"]>> };
type AllReplies = { [Name in CallName]: Name extends keyof Replies ? Replies[Name] : Outputs[Name] };

export type CallName = keyof Calls;
export type InputOf<Name extends CallName> = InferInput<Calls[Name]["input"]>;
export type OutputOf<Name extends CallName> = Outputs[Name];
export type ReplyOf<Name extends CallName> = AllReplies[Name];
