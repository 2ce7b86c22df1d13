import * as v from "valibot";
import { BUDGET_PERIODS, WAKE_KINDS } from "./roster-values.ts";

/** For each key of the roster that decides what is run, a digest of its value. */
const digests = v.optional(v.record(v.string(), v.string()));

export const launchRules = v.object({
  host: v.optional(v.string()),
  wakeOn: v.array(v.picklist(WAKE_KINDS)),
  maxWakesPerHour: v.number(),
  graceSeconds: v.number(),
  afterSeconds: v.optional(v.number()),
  timeoutSeconds: v.number(),
  costPerRunUsd: v.optional(v.number()),
  /** How many runs it may have at once, of which at most one is an ordinary launch. */
  maxParallel: v.optional(v.number()),
  digests,
});

/** One roster entry's own facts. The rules apply what an instance inherits. */
export const rosterFacts = v.object({
  name: v.string(),
  capUsd: v.optional(v.number()),
  period: v.optional(v.picklist(BUDGET_PERIODS)),
  fallback: v.optional(v.string()),
  launch: v.optional(launchRules),
  /** What is wrong with the entry. Only its name is known then. */
  problem: v.optional(v.string()),
});

/** What a caller says of itself. A hub checks this shape, and adds what it has verified. */
export const callerClaims = v.object({
  /** The caller's identity as given, before it gains a workspace. */
  agent: v.optional(v.string()),
  workspace: v.optional(v.string()),
  /** The workspace was set on purpose rather than taken from a folder's name. */
  workspaceIsExplicit: v.optional(v.boolean()),
  projectDir: v.optional(v.string()),
  run: v.optional(v.string()),
  /** How suggested commands begin, such as `npx iab`. */
  program: v.string(),
  roster: v.array(rosterFacts),
  /** When the roster's file last changed, in milliseconds since 1970. */
  rosterEditedAt: v.optional(v.number()),
  /** Of the keys beside `agents`. */
  rosterDigests: digests,
  /** The roster's own `workspace`. Its entries already carry it in their names. */
  rosterWorkspace: v.optional(v.string()),
  maxRuns: v.optional(v.number()),
  /** The same on every try of one call, so that the call has one effect. */
  request: v.optional(v.pipe(v.string(), v.regex(/^[\w-]{1,64}$/))),
});
