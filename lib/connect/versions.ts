// Calls between a member and a hub of different versions. A schema drops the keys that it does not know, so a
// member names whatever it uses beyond the first release, and the hub refuses the call if it lacks any of that.
// Both sides read their own schemas, so a new operation, input or claim needs nothing here.
import * as v from "valibot";
import { BusError } from "../base/errors.ts";
import { listSome } from "../base/words.ts";
import { type Caller, callerClaims } from "../bus/caller.ts";
import { CALLS, definitionOf, isWait } from "./calls.ts";
import { RELEASED_CLAIMS, RELEASED_INPUTS } from "./released-calls.ts";

/** Later claims that an older hub may drop without harm. */
const DROPPABLE_CLAIMS = [
  "roster.launch.maxParallel",
  "roster.launch.afterSeconds",
  "roster.launch.digests",
  "rosterDigests",
  "rosterEditedAt",
  "rosterWorkspace",
  "maxRuns",
];
const CLAIM = "caller.";

/** The later inputs and claims that a call sets, as dotted paths. Undefined if every hub can take the call. */
export function unreleasedParts(name: string, caller: Caller, input: unknown): string[] | undefined {
  // The hub answers a name that is no operation here either.
  if (!isKnown(name)) return undefined;
  const isReleased = Object.hasOwn(RELEASED_INPUTS, name);
  // All the inputs of a later operation are named, since the hubs that have it may differ in them.
  const inputs = keysBeyond(
    isReleased ? RELEASED_INPUTS[name]!.split(" ") : [],
    definitionOf(name).input,
    input,
  );
  const claims = keysBeyond([...RELEASED_CLAIMS, ...DROPPABLE_CLAIMS], callerClaims, caller);
  const parts = [...inputs, ...claims.map((path) => CLAIM + path)];
  return isReleased && parts.length === 0 ? undefined : parts;
}

/** The hub's side: throws `unsupported` unless this build has the operation and each of these parts. */
export function requireKnown(name: string, needs: string[]): void {
  if (!isKnown(name)) throw hubTooOld(name, needs);
  const unknown = needs.filter((path) =>
    path.startsWith(CLAIM)
      ? !hasPath(callerClaims, path.slice(CLAIM.length))
      : !hasPath(definitionOf(name).input, path)
  );
  if (unknown.length > 0) throw hubTooOld(name, unknown);
}

export function hubTooOld(name: string, parts: string[]): BusError {
  const asked = parts.length > 0 && Object.hasOwn(RELEASED_INPUTS, name)
    ? `${name} with ${listSome(parts)}`
    : name;
  return new BusError(
    "unsupported",
    `the hub's iab is too old for ${asked}. Nothing was changed. Upgrade iab on the hub, and restart it.`,
  );
}

function isKnown(name: string): boolean {
  return isWait(name) || Object.hasOwn(CALLS, name);
}

/** The paths outside `known` at which `value` has something other than the schema's default. */
function keysBeyond(known: string[], schema: v.GenericSchema, value: unknown, prefix = ""): string[] {
  if (Array.isArray(value)) {
    return [...new Set(value.flatMap((item) => keysBeyond(known, schema, item, prefix)))];
  }
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(entriesOf(schema)).flatMap(([key, entry]) => {
    const given = (value as Record<string, unknown>)[key];
    if (given === undefined) return [];
    const path = prefix + key;
    const isNew = !known.includes(path);
    if (isNew && JSON.stringify(given) === JSON.stringify(v.getDefault(entry))) return [];
    return [...isNew ? [path] : [], ...keysBeyond(known, entry, given, `${path}.`)];
  });
}

function hasPath(schema: v.GenericSchema, path: string): boolean {
  for (const key of path.split(".")) {
    const entries = entriesOf(schema);
    if (!Object.hasOwn(entries, key)) return false;
    schema = entries[key]!;
  }
  return true;
}

/** The keys of an object's schema, seen through `optional`, `array` and `union`. Any other schema has none. */
function entriesOf(schema: v.GenericSchema): Record<string, v.GenericSchema> {
  const { entries, wrapped, item, options = [] } = schema as {
    entries?: Record<string, v.GenericSchema>;
    wrapped?: v.GenericSchema;
    item?: v.GenericSchema;
    options?: v.GenericSchema[];
  };
  const inner = wrapped ?? item;
  return entries ?? (inner ? entriesOf(inner) : Object.assign({}, ...options.map(entriesOf)));
}
